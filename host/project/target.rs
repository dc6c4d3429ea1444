//! The origins that a project wants to reach, and the settings of its requests to each.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::template::{Placeholders, Template};
use crate::evidence::BadInput;
use crate::files::{Document, Key, Keys, schema_of};

/// The headers that a project may not set, since the client derives them from the request.
const MANAGED_HEADERS: [&str; 4] = ["host", "content-length", "transfer-encoding", "connection"];

/// An origin, and what the host adds to each request to it.
#[derive(Clone)]
pub struct Target {
    /// The origin, such as `https://api.example.com`.
    pub origin: String,
    /// The headers to add, by their names in lower case.
    pub headers: BTreeMap<String, Template>,
    pub params: BTreeMap<String, Template>,
    /// Whether the host name may resolve to a private address.
    pub private: bool,
    pub requests_per_minute: Option<f64>,
    /// If its address and its key's variable are a provider's defaults: the variables that would lead the
    /// provider's SDK elsewhere.
    pub address_variables: Vec<String>,
    /// Where it is written, for errors.
    pub place: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RawTarget {
    /// Added to each request. `${NAME}` is a variable of the environment or of `.env`.
    headers: BTreeMap<String, String>,
    /// Added to each request's query.
    params: BTreeMap<String, String>,
    /// Whether its name may lead to a private address.
    private: bool,
    /// The pace of requests to this endpoint.
    requests_per_minute: Option<f64>,
}

pub(super) fn grant_keys() -> Keys {
    Target::keys().with("origin", schema_of::<String>()).requiring(&["origin"])
}

impl Target {
    pub fn keys() -> Keys {
        Keys::of::<RawTarget>()
    }

    /// A target for the origin of `url`, with no headers, parameters or rate limit.
    pub fn bare(url: &Url, place: String) -> Self {
        Self {
            origin: url.origin().ascii_serialization(),
            headers: BTreeMap::new(),
            params: BTreeMap::new(),
            private: false,
            requests_per_minute: None,
            address_variables: Vec::new(),
            place,
        }
    }

    /// Reads the settings at `key` for the origin of `url`. `placeholders` are those that
    /// `headers` and `params` may have. Other keys are ignored, and are the caller's to check.
    pub fn read(
        document: &Document,
        key: &Key,
        url: &Url,
        placeholders: Placeholders,
    ) -> Result<Self, BadInput> {
        let written: RawTarget = document.read(key)?;
        let mut target = Self::bare(url, document.place(key));
        (target.private, target.requests_per_minute) =
            (written.private, written.requests_per_minute);
        let is_a_pace = written.requests_per_minute.is_none_or(|pace| pace >= 0.01);
        document.require(&key.child("requests_per_minute"), is_a_pace, "a number from 0.01")?;
        for (name, value) in &written.headers {
            let (key, name) = (key.child("headers").child(name), name.to_lowercase());
            // The value is not quoted back: someone may have pasted a key into it.
            if HeaderName::try_from(&name).is_err() || HeaderValue::try_from(value).is_err() {
                let fix = "write a name without spaces, and a value on one line";
                return Err(document.error(&key, "this is not an HTTP header", fix));
            }
            if MANAGED_HEADERS.contains(&name.as_str()) {
                return Err(document.error(&key, "this header is set for you", "remove it"));
            }
            target.headers.insert(name, document.template(&key, value, placeholders)?);
        }
        for (name, value) in &written.params {
            let template =
                document.template(&key.child("params").child(name), value, placeholders)?;
            target.params.insert(name.clone(), template);
        }
        Ok(target)
    }

    /// Reads an entry of `network`: an origin, or a map with an `origin` key.
    pub fn read_grant(document: &Document, key: &Key) -> Result<Self, BadInput> {
        let is_map = document.get(key).is_some_and(|value| value.is_mapping());
        let origin_key = if is_map { key.child("origin") } else { key.clone() };
        if is_map {
            document.refuse_unknown(key, &grant_keys().names())?;
        }
        let url = document.url(&origin_key, &document.read::<String>(&origin_key)?)?;
        let origin = url.origin().ascii_serialization();
        let is_origin = url.path() == "/" && url.query().is_none() && !origin.contains('*');
        document.require(
            &origin_key,
            is_origin,
            "one whole origin, with no path or `*`, such as `https://api.example.com`",
        )?;
        match is_map {
            true => Self::read(document, key, &url, Placeholders::Variables),
            false => Ok(Self::bare(&url, document.place(key))),
        }
    }

    /// The settings that can change a reply, for cache keys. Variables count by name, not by value.
    pub fn identity(&self) -> Value {
        let each = |templates: &BTreeMap<String, Template>| -> Value {
            templates.iter().map(|(name, template)| (name, template.identity())).collect()
        };
        json!({"origin": self.origin, "headers": each(&self.headers), "params": each(&self.params)})
    }

    /// The names of the variables that its headers and parameters use.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.headers.values().chain(self.params.values()).flat_map(Template::variables)
    }

    /// The lines that the consent prompt shows for this target.
    pub fn requests(&self) -> Vec<String> {
        let private = if self.private { ", even at a private address" } else { "" };
        let secrets = self.variables().map(|name| format!("send ${name} to {}", self.origin));
        [format!("connect to {}{private}", self.origin)].into_iter().chain(secrets).collect()
    }
}

impl Document {
    pub fn template(
        &self,
        key: &Key,
        text: &str,
        placeholders: Placeholders,
    ) -> Result<Template, BadInput> {
        Template::parse(text, placeholders).map_err(|(problem, fix)| self.error(key, problem, fix))
    }

    /// Parses an HTTP or HTTPS URL. An error does not quote the text, which may hold a password.
    pub fn url(&self, key: &Key, text: &str) -> Result<Url, BadInput> {
        let refuse = |problem: &str, fix| Err(self.error(key, problem, fix));
        match Url::parse(text) {
            _ if text.contains("${") => {
                refuse("a URL takes no variables", "put a secret in `headers` or `params`")
            }
            Ok(url) if !url.username().is_empty() || url.password().is_some() => refuse(
                "a URL must not hold a user name or password",
                "send them with `headers: {Authorization: \"Basic ${NAME}\"}`",
            ),
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => refuse(
                "this is not a web address",
                "write one that starts with https:// or http://",
            ),
        }
    }
}
