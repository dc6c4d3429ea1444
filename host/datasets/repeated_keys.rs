//! Finds a key that a JSON object has twice. The parser would silently keep the last value alone.

use memchr::memchr2;

use super::Dataset;
use crate::evidence::{BadInput, shortened};

/// Refuses the row at `line` if an object in its `json`, which must be valid, repeats a key.
pub fn refuse(dataset: &Dataset, line: u64, json: &str) -> Result<(), BadInput> {
    repeated_key(json).map_or(Ok(()), |key| {
        let problem = format!("an object in this row has the key `{}` twice", shortened(key, 60));
        Err(dataset.error(line, problem, "keep one of the two"))
    })
}

fn repeated_key(json: &str) -> Option<&str> {
    // The keys of the open objects, and where those of each object start among them.
    let (mut keys, mut starts) = (Vec::new(), Vec::new());
    let (bytes, mut at, mut last_string) = (json.as_bytes(), 0, "");
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' => starts.push(keys.len()),
            b':' => keys.push(last_string),
            b'}' => {
                let start = starts.pop()?;
                keys[start..].sort_unstable();
                if let Some(pair) = keys[start..].windows(2).find(|pair| pair[0] == pair[1]) {
                    return Some(pair[0]);
                }
                keys.truncate(start);
            }
            b'"' => {
                let start = at;
                loop {
                    at += memchr2(b'"', b'\\', &bytes[at..])? + 1;
                    match bytes[at - 1] {
                        b'"' => break,
                        _ => at += 1,
                    }
                }
                last_string = &json[start..at - 1];
            }
            _ => {}
        }
    }
    None
}
