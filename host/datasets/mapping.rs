//! The `dataset` key: a path, and which of the file's columns make up a case.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::case::{EPISODE_KEYS, Flaw};
use crate::evidence::{BadInput, find_member, suggest};
use crate::files::{Document, Key, NamedPath, any_of, schema_of};

pub struct DatasetConfig {
    pub path: NamedPath,
    pub mapping: Option<Mapping>,
    pub sheet: Option<String>,
    pub(super) episode_keys: Vec<&'static str>,
}

/// For each key of a case, where its value comes from.
#[derive(Clone)]
pub struct Mapping(Vec<(&'static str, Source)>);

/// A row's own keys with these names are kept unless the mapping overrides them. Ignoring a
/// `group_id` would make intervals too narrow.
const KEPT: [&str; 3] = ["id", "group_id", "time_order"];

#[derive(Clone)]
enum Source {
    Column(String),
    Object(Vec<(String, Source)>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a path, or a map with `path` and `input`")]
struct RawDataset {
    path: String,
    /// For a workbook, the sheet to read. The default is the one that has the columns.
    sheet: Option<String>,
    /// A column, or a map from keys to columns.
    #[schemars(with = "Option<serde_json::Value>")]
    input: Option<IgnoredAny>,
    /// A column, or a map from keys to columns.
    #[schemars(with = "Option<serde_json::Value>")]
    expected: Option<IgnoredAny>,
    /// For a conversation, the column that lists the user's messages.
    turns: Option<String>,
    /// For a conversation, the column that says what the simulated user is told.
    user: Option<String>,
    /// For an environment: a column, or a map from keys to columns.
    #[schemars(with = "Option<serde_json::Value>")]
    initial_state: Option<IgnoredAny>,
    /// A column. The default is `id`, and without that rows are numbered from 1.
    id: Option<String>,
    /// A column. Cases of one group count as one draw.
    group_id: Option<String>,
    /// Columns to slice and select by.
    metadata: Option<Vec<String>>,
}

impl DatasetConfig {
    pub fn schema() -> Value {
        any_of([schema_of::<String>(), schema_of::<RawDataset>()])
    }

    pub fn read(document: &Document) -> Result<Self, BadInput> {
        let key = Key::of("dataset");
        let user_of =
            |name: &str| if name == "initial_state" { "environment" } else { "conversation" };
        let (episode_keys, unused): (Vec<_>, Vec<_>) = EPISODE_KEYS
            .into_iter()
            .partition(|name| document.get(&Key::of(user_of(name))).is_some());
        if let Some(name) = unused.iter().find(|name| document.get(&key.child(name)).is_some()) {
            return Err(document.error(
                &key.child(name),
                format!("the project has no `{}`", user_of(name)),
                "add one, or remove this key",
            ));
        }
        if let Some(path) = document.get(&key).and_then(|value| value.as_str()) {
            let path = NamedPath::new(document, &key, path.into())?;
            return Ok(Self { path, mapping: None, sheet: None, episode_keys });
        }
        let written: RawDataset = document.read(&key)?;
        let source = |name| Source::read(document, &key.child(name));
        let own_name = |column: String| (column.clone(), Source::Column(column));
        let metadata = written.metadata.map(|names| names.into_iter().map(own_name).collect());
        let sources: Vec<_> = [
            ("input", written.input.map(|_| source("input")).transpose()?),
            ("expected", written.expected.map(|_| source("expected")).transpose()?),
            ("turns", written.turns.map(Source::Column)),
            ("user", written.user.map(Source::Column)),
            ("initial_state", written.initial_state.map(|_| source("initial_state")).transpose()?),
            ("id", written.id.map(Source::Column)),
            ("group_id", written.group_id.map(Source::Column)),
            ("metadata", metadata.map(Source::Object)),
        ]
        .into_iter()
        .filter_map(|(name, source)| Some((name, source?)))
        .collect();
        let has_input =
            sources.iter().any(|(name, _)| *name == "input" || EPISODE_KEYS.contains(name));
        if !has_input && !sources.is_empty() {
            let fix = "add `input: COLUMN`, or `input: {KEY: COLUMN}` for an object";
            return Err(document.error(&key, "the mapping has no `input`", fix));
        }
        if written.sheet.is_some() && !super::format_of(&written.path).0.starts_with("xls") {
            return Err(document.error(
                &key.child("sheet"),
                "only a workbook has sheets",
                "remove the key",
            ));
        }
        Ok(Self {
            sheet: written.sheet,
            path: NamedPath::new(document, &key.child("path"), written.path)?,
            mapping: has_input.then_some(Mapping(sources)),
            episode_keys,
        })
    }
}

/// The key under which `of_columns` keeps the columns that a table may lack.
const OPTIONAL: &str = "optional";

impl Mapping {
    pub fn of_columns(needed: &[&str], optional: &[&str]) -> Self {
        let all = |names: &[&str]| {
            Source::Object(
                names.iter().map(|name| (String::new(), Source::Column((*name).into()))).collect(),
            )
        };
        Self(vec![("input", all(needed)), (OPTIONAL, all(optional))])
    }

    /// The mapping as JSON, for the dataset's digest: each key with its source, in order.
    pub fn identity(&self) -> Value {
        self.0.iter().map(|(key, source)| json!([key, source.identity()])).collect()
    }

    /// The columns that a table's header must have.
    pub fn needed_columns(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(key, _)| *key != OPTIONAL)
            .flat_map(|(_, source)| source.columns())
            .collect()
    }

    pub fn columns(&self) -> Vec<&str> {
        self.0.iter().flat_map(|(_, source)| source.columns()).chain(self.kept()).collect()
    }

    fn kept(&self) -> impl Iterator<Item = &str> {
        KEPT.into_iter()
            .filter(|name| self.0.iter().all(|(key, _)| key != name && *key != OPTIONAL))
    }

    /// Maps a row to the fields of a case. A row without an `id` gets its `number`.
    pub fn apply(&self, row: &Map<String, Value>, number: u64) -> Result<Map<String, Value>, Flaw> {
        let mut fields = Map::from_iter([("id".into(), number.into())]);
        fields.extend(self.kept().filter_map(|key| Some((key.into(), row.get(key)?.clone()))));
        for (key, source) in &self.0 {
            // A case may lack these, but nothing else that is mapped.
            let is_optional = matches!(*key, "expected" | "metadata" | "turns" | "user");
            let absent =
                source.columns().into_iter().find(|column| find_member(row, column).is_none());
            if let Some(column) = absent.filter(|_| !is_optional) {
                let known: Vec<&str> = row.keys().map(String::as_str).collect();
                let problem = format!("this row has no `{column}`, which `dataset.{key}` names");
                return Err((problem, suggest(column, &known)));
            }
            fields.insert((*key).into(), source.value(row).unwrap_or_default());
        }
        Ok(fields)
    }

    /// Whether only `expected` or an episode's keys read this column, so that a blank cell means no value.
    pub fn is_only_reference(&self, column: &str) -> bool {
        let mut readers =
            self.0.iter().filter(|(_, source)| source.columns().contains(&column)).peekable();
        readers.peek().is_some()
            && readers.all(|(key, _)| *key == "expected" || EPISODE_KEYS.contains(key))
    }
}

impl Source {
    fn read(document: &Document, key: &Key) -> Result<Self, BadInput> {
        let Some(members) = document.get(key).and_then(|value| value.as_mapping()) else {
            return document.read(key).map(Self::Column);
        };
        let names: Option<Vec<&str>> = members.keys().map(|name| name.as_str()).collect();
        let names = names.unwrap_or_default();
        document.require(key, !names.is_empty(), "a column, or `{KEY: COLUMN}` with text keys")?;
        let member = |name: &str| Ok((name.into(), Self::read(document, &key.child(name))?));
        names.into_iter().map(member).collect::<Result<_, _>>().map(Self::Object)
    }

    fn identity(&self) -> Value {
        match self {
            Self::Column(name) => json!(name),
            Self::Object(members) => {
                members.iter().map(|(key, member)| json!([key, member.identity()])).collect()
            }
        }
    }

    fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Object(members) => {
                members.iter().flat_map(|(_, member)| member.columns()).collect()
            }
        }
    }

    fn value(&self, row: &Map<String, Value>) -> Option<Value> {
        match self {
            Self::Column(name) => find_member(row, name).cloned(),
            Self::Object(members) => {
                let present: Map<_, _> = (members.iter())
                    .filter_map(|(key, member)| Some((key.clone(), member.value(row)?)))
                    .collect();
                (!present.is_empty()).then(|| present.into())
            }
        }
    }
}
