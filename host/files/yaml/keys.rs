//! The keys of a map, taken from the types that read it. The check for unknown keys and the JSON
//! Schema both come from here, so they cannot disagree.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// The keys that a map allows, with the schema of each and which of them are required.
#[derive(Clone, Default)]
pub struct Keys {
    schemas: Map<String, Value>,
    required: Vec<Value>,
}

impl Keys {
    pub fn of<T: JsonSchema>() -> Self {
        let mut schema = schema_of::<T>();
        Self {
            schemas: serde_json::from_value(schema["properties"].take()).unwrap_or_default(),
            required: serde_json::from_value(schema["required"].take()).unwrap_or_default(),
        }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.schemas.extend(other.schemas);
        self.required.extend(other.required);
        self
    }

    pub fn only(self, names: &[&str]) -> Self {
        self.keeping(|name| names.contains(&name))
    }

    pub fn without(self, names: &[&str]) -> Self {
        self.keeping(|name| !names.contains(&name))
    }

    fn keeping(mut self, is_kept: impl Fn(&str) -> bool) -> Self {
        self.schemas.retain(|name, _| is_kept(name));
        self.required.retain(|name| name.as_str().is_some_and(&is_kept));
        self
    }

    pub fn requiring(mut self, names: &[&str]) -> Self {
        self.required = names.iter().map(|name| json!(name)).collect();
        self
    }

    /// Sets the schema of a key that another type reads. The key keeps its description.
    pub fn with(mut self, name: &str, mut schema: Value) -> Self {
        if let Some(words) = self.schemas.get(name).and_then(|old| old.get("description")) {
            schema["description"] = words.clone();
        }
        self.schemas.insert(name.into(), schema);
        self
    }

    /// Adds an optional key whose value is a `T`.
    pub fn with_type<T: JsonSchema>(self, name: &str) -> Self {
        self.with(name, schema_of::<T>())
    }

    pub fn names(&self) -> Vec<&str> {
        self.schemas.keys().map(String::as_str).collect()
    }

    pub fn schema(self) -> Value {
        json!({
            "type": "object",
            "properties": self.schemas,
            "required": self.required,
            "additionalProperties": false,
        })
    }
}

/// The JSON Schema of `T`, with no references, so that it can be embedded anywhere.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

pub fn any_of(schemas: impl IntoIterator<Item = Value>) -> Value {
    json!({"anyOf": Vec::from_iter(schemas)})
}

pub fn list_of(schema: Value) -> Value {
    json!({"type": "array", "items": schema})
}
