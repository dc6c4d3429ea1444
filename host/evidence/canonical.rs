//! The JSON text that digests are taken of. It matches the Python Oloproof's, so that one dataset
//! has one `suite_digest` in both tools. It is not RFC 8785: integers keep every digit, and `1`
//! differs from `1.0`.

use serde::Serialize;
use serde_json::{Number, Value};

pub fn canonical(value: &Value) -> Vec<u8> {
    let mut text = Vec::new();
    write_value(value, &mut text);
    text
}

/// The canonical JSON of an object with these members.
pub fn canonical_object<'a>(members: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Vec<u8> {
    let mut text = Vec::with_capacity(256);
    write_object(members, &mut text);
    text
}

/// Whether a number was written without a fraction or an exponent.
pub fn is_integer(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

fn write_value(value: &Value, text: &mut Vec<u8>) {
    match value {
        Value::Number(number) => text.extend(number_text(number).bytes()),
        Value::Array(items) => {
            text.push(b'[');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(b','));
                write_value(item, text);
            }
            text.push(b']');
        }
        Value::Object(members) => {
            write_object(members.iter().map(|(key, member)| (key.as_str(), member)), text)
        }
        Value::Null | Value::Bool(_) | Value::String(_) => write_plain(value, text),
    }
}

fn write_object<'a>(members: impl IntoIterator<Item = (&'a str, &'a Value)>, text: &mut Vec<u8>) {
    let mut members = Vec::from_iter(members);
    members.sort_unstable_by_key(|(key, _)| *key);
    text.push(b'{');
    for (index, (key, member)) in members.into_iter().enumerate() {
        text.extend((index > 0).then_some(b','));
        write_plain(&key, text);
        text.push(b':');
        write_value(member, text);
    }
    text.push(b'}');
}

fn write_plain(value: &impl Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(text, value).expect("a vector takes any bytes");
}

fn number_text(number: &Number) -> String {
    if number.as_str() == "-0" {
        return "0".into();
    }
    let Some(float) = number.as_f64().filter(|_| !is_integer(number)) else {
        return number.to_string();
    };
    // Debug switches to an exponent where Python does: from 1e16 up, and below 1e-4.
    let shortest = format!("{float:?}");
    match shortest.split_once('e') {
        Some((digits, power)) => match power.strip_prefix('-') {
            Some(power) => format!("{digits}e-{power:0>2}"),
            None => format!("{digits}e+{power:0>2}"),
        },
        None => shortest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_written_as_python_writes_them() {
        for (written, expected) in [
            ("[1, 1.0, 1E2, -0.0, -0]", "[1,1.0,100.0,-0.0,0]"),
            ("[1e15, 1e16, 1.5e300]", "[1000000000000000.0,1e+16,1.5e+300]"),
            ("[0.0001, 0.00001, 1.5e-7]", "[0.0001,1e-05,1.5e-07]"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            (r#"{"é": 1, "b": [], "a": {}}"#, r#"{"a":{},"b":[],"é":1}"#),
            (r#""\u001f\u007f\n\/\u2603""#, "\"\\u001f\u{7f}\\n/☃\""),
        ] {
            assert_eq!(canonical(&serde_json::from_str(written).unwrap()), expected.as_bytes());
        }
    }
}
