//! The JSON text that digests are taken of. It matches the Python Oloproof's, so that one dataset
//! has one `suite_digest` in both tools. It is not RFC 8785: integers keep every digit, and `1`
//! differs from `1.0`.

use serde_json::{Number, Value};

pub fn canonical(value: &Value) -> String {
    let mut text = String::new();
    write_value(value, &mut text);
    text
}

/// Whether a number was written without a fraction or an exponent.
pub fn is_integer(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

fn write_value(value: &Value, text: &mut String) {
    match value {
        Value::Number(number) => *text += &number_text(number),
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                *text += if index == 0 { "" } else { "," };
                write_value(item, text);
            }
            text.push(']');
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            text.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                *text += if index == 0 { "" } else { "," };
                *text += &Value::from(key.as_str()).to_string();
                text.push(':');
                write_value(member, text);
            }
            text.push('}');
        }
        Value::Null | Value::Bool(_) | Value::String(_) => *text += &value.to_string(),
    }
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
            assert_eq!(canonical(&serde_json::from_str(written).unwrap()), expected);
        }
    }
}
