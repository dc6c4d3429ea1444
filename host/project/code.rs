//! Reads the keys that say where a guest's code is.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::remote::{self, Remote};
use crate::evidence::BadInput;
use crate::files::{Document, Key, Keys, NamedPath, any_of, schema_of};

/// A guest's code: a local component, a component to download, or a function.
#[derive(Clone)]
pub enum Code {
    Component {
        file: NamedPath,
        source: Option<NamedPath>,
    },
    Remote {
        named: NamedPath,
        remote: Box<Remote>,
    },
    /// A Python function. `callable` is written `module:function`.
    Python {
        callable: NamedPath,
        python_path: Vec<NamedPath>,
        native: bool,
    },
    /// A JavaScript or TypeScript function. `callable` is written `file:export`.
    JavaScript {
        callable: NamedPath,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RawCode {
    /// A WebAssembly component: a path, or its address and digest.
    #[schemars(with = "Option<serde_json::Value>")]
    component: Option<IgnoredAny>,
    /// The folder that `oloproof build` compiles into `component`.
    source: Option<String>,
    /// A function, as `module:function` for Python, or as `src/bot.ts:answer`.
    callable: Option<String>,
    /// Folders of pure-Python dependencies.
    python_path: Vec<String>,
    /// Whether to run the function outside the sandbox.
    native: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RawRemote {
    url: String,
    sha256: String,
    #[serde(default)]
    private: bool,
}

pub(super) fn keys() -> Keys {
    let component = any_of([schema_of::<String>(), schema_of::<RawRemote>()]);
    Keys::of::<RawCode>().with("component", component)
}

impl Code {
    /// The path, URL or callable that errors about the code point at.
    pub fn named(&self) -> &NamedPath {
        match self {
            Self::Component { file: named, .. }
            | Self::Remote { named, .. }
            | Self::JavaScript { callable: named }
            | Self::Python { callable: named, .. } => named,
        }
    }

    pub fn is_native(&self) -> bool {
        matches!(self, Self::Python { native: true, .. })
    }

    pub(super) fn read(document: &Document, key: &Key) -> Result<Self, BadInput> {
        let RawCode { component, source, callable, python_path, native } = document.read(key)?;
        let named = |name, path| NamedPath::new(document, &key.child(name), path);
        let misfit = |name: &str, partner: &str| {
            let problem = format!("`{name}` goes with {partner}");
            Err(document.error(&key.child(name), problem, "remove the key"))
        };
        let component_key = key.child("component");
        let is_remote = document.get(&component_key).is_some_and(|value| value.is_mapping());
        match (component, callable) {
            (Some(_), None) if !python_path.is_empty() => misfit("python_path", "`callable`"),
            (Some(_), None) if native => misfit("native", "`callable`"),
            (Some(_), None) if !is_remote => {
                match Self::of_component(named("component", document.read(&component_key)?)?)? {
                    Self::Component { file, .. } => Ok(Self::Component {
                        file,
                        source: source.map(|path| named("source", path)).transpose()?,
                    }),
                    _ if source.is_some() => misfit("source", "a `component` that is a path"),
                    remote => Ok(remote),
                }
            }
            (Some(_), None) | (None, Some(_)) if source.is_some() => {
                misfit("source", "a `component` that is a path")
            }
            (Some(_), None) => {
                let RawRemote { url, sha256, private } = document.read(&component_key)?;
                let url = document.url(&component_key.child("url"), &url)?;
                let sha256 = remote::sha256(&sha256).ok_or_else(|| {
                    let fix = "write the 64 digits that `sha256sum` prints for the file";
                    document.error(
                        &component_key.child("sha256"),
                        "this is not a SHA-256 digest",
                        fix,
                    )
                })?;
                Ok(Self::of_url(url, sha256, private, document.place(&component_key)))
            }
            (None, Some(callable)) if is_script(&callable) => {
                match (native, python_path.is_empty()) {
                    (true, _) => Err(document.error(
                        &key.child("native"),
                        "this key is for Python",
                        "use `command`, such as `[node, eval.mjs]`",
                    )),
                    (_, false) => misfit("python_path", "a `callable` in Python"),
                    _ => Ok(Self::JavaScript { callable: named("callable", callable)? }),
                }
            }
            (None, Some(callable)) => {
                let wanted = "`module:function`, such as `app:answer` for `answer` in app.py";
                document.require(&key.child("callable"), is_callable(&callable), wanted)?;
                let python_path =
                    NamedPath::list(document, &key.child("python_path"), &python_path)?;
                Ok(Self::Python { callable: named("callable", callable)?, python_path, native })
            }
            _ => Err(document.error(
                key,
                "it takes exactly one of `component` and `callable`",
                "write `callable: app:answer` for Python, or `component: FILE.wasm`",
            )),
        }
    }
}

fn is_callable(text: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
    };
    text.split_once(':').is_some_and(|(module, function)| {
        !module.ends_with(".py") && module.split('.').chain(function.split('.')).all(is_name)
    })
}

/// Whether a callable names an export of a JavaScript or TypeScript file.
fn is_script(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(file, export)| {
        let extension = file.rsplit_once('.').unwrap_or_default().1;
        ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"].contains(&extension)
            && !export.is_empty()
            && export.chars().all(|letter| letter.is_alphanumeric() || "_$".contains(letter))
    })
}
