//! Fits the JSON schema of a reply to what providers accept.

use serde_json::Value;

/// The keywords that hold schemas by name, and those that hold a schema or a list of them.
const BY_NAME: [&str; 3] = ["properties", "$defs", "definitions"];
const IN_PLACE: [&str; 5] = ["items", "prefixItems", "anyOf", "allOf", "oneOf"];

/// Returns `schema` with further properties forbidden in each object that lists its own and does
/// not say otherwise. Providers enforce only such a schema, and a reply that fits it fits the
/// original too.
pub fn closed(schema: &Value) -> Value {
    let mut schema = schema.clone();
    each_object(&mut schema, &mut |object| {
        if object.get("properties").is_some() && object.get("additionalProperties").is_none() {
            object["additionalProperties"] = false.into();
        }
    });
    schema
}

/// Returns the schema to send to OpenAI, and whether its strict mode accepts it: every object must
/// be closed, and must require all its properties.
pub fn strict_if_possible(schema: &Value) -> (Value, bool) {
    let (mut closed, mut is_strict) = (closed(schema), true);
    each_object(&mut closed, &mut |object| {
        let required = object["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut names = object["properties"].as_object().into_iter().flat_map(|it| it.keys());
        is_strict &= object["additionalProperties"] == false
            && names.all(|name| required.iter().any(|required| required == name));
    });
    (if is_strict { closed } else { schema.clone() }, is_strict)
}

/// Visits each schema of an object in `schema`.
fn each_object(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if let Value::Array(schemas) = schema {
        return schemas.iter_mut().for_each(|schema| each_object(schema, visit));
    } else if schema["type"] == "object" || schema["properties"].is_object() {
        visit(schema);
    }
    for (keyword, inside) in schema.as_object_mut().into_iter().flatten() {
        match inside {
            Value::Object(schemas) if BY_NAME.contains(&keyword.as_str()) => {
                schemas.values_mut().for_each(|schema| each_object(schema, visit))
            }
            _ if IN_PLACE.contains(&keyword.as_str()) => each_object(inside, visit),
            _ => {}
        }
    }
}
