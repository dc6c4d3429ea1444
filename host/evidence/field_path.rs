//! Dotted paths into JSON values.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A dotted path into a JSON value, such as `amounts.0.cents`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct FieldPath(String);

impl FieldPath {
    /// The value at this path. A null that is present is a value.
    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.steps().try_fold(root, |value, step| step.find(value))
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        self.0.split('.').map(Step)
    }
}

/// One step of a path: a key, or an index into a list.
pub struct Step<'a>(&'a str);

impl Step<'_> {
    pub fn find<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match value {
            Value::Array(items) => items.get(self.0.parse::<usize>().ok()?),
            _ => value.get(self.0),
        }
    }
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        if path.split('.').any(str::is_empty) {
            return Err(format!(
                "invalid value: {path:?}, expected a dotted path such as `items.0.label`"
            ));
        }
        Ok(Self(path))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// The member with this name or, if there is none, the value at this dotted path.
pub fn find_member<'a>(members: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    members.get(name).or_else(|| {
        let (first, rest) = name.split_once('.')?;
        FieldPath::try_from(rest.to_owned()).ok()?.find(members.get(first)?)
    })
}
