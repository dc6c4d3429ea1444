//! Removes secrets from what a server sends back. It is only a backstop: a server can disguise an
//! echo if it tries, and it has the secret anyway.

use std::cmp::Reverse;

use memchr::memmem::find_iter;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::evidence::shortened;

const MARK: &str = "[secret]";
/// The length of the shortest secret that is redacted. A shorter value is not a key, and replacing
/// it would damage answers.
const SHORTEST: usize = 8;

/// Replaces each secret with `[secret]`, in its plain, JSON-escaped and URL-encoded forms.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let spellings = |secret: &str| {
            let json = serde_json::json!(secret).to_string();
            let json = &json[1..json.len() - 1];
            [
                secret.into(),
                json.into(),
                json.replace('/', "\\/"),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
                utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
            ]
        };
        let mut forms: Vec<String> =
            secrets.filter(|secret| secret.len() >= SHORTEST).flat_map(spellings).collect();
        // Longest first, since one secret may be the start of another.
        forms.sort_by_key(|form| (Reverse(form.len()), form.clone()));
        forms.dedup();
        Self(forms)
    }

    /// Rejects an answer from which a secret was redacted, since what is left could pass a check
    /// that the real answer fails.
    pub fn reject_if_redacted(
        &self,
        answer: serde_json::Value,
    ) -> Result<serde_json::Value, String> {
        match !self.0.is_empty() && answer.to_string().contains(MARK) {
            true => Err(format!(
                "its answer holds a secret, so it cannot be stored or judged: {}",
                shortened(&answer.to_string(), 300)
            )),
            false => Ok(answer),
        }
    }

    pub fn bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for form in &self.0 {
            let (mut clean, mut copied) = (Vec::new(), 0);
            for start in find_iter(&bytes, form) {
                clean.extend_from_slice(&bytes[copied..start]);
                clean.extend_from_slice(MARK.as_bytes());
                copied = start + form.len();
            }
            if copied > 0 {
                clean.extend_from_slice(&bytes[copied..]);
                bytes = clean;
            }
        }
        bytes
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.into())).into_owned()
    }

    /// Redacts a response's body. JSON can spell any letter as a `\u` escape, so JSON with such
    /// escapes is also serialised afresh and redacted again.
    pub fn body(&self, body: Vec<u8>) -> Vec<u8> {
        let body = self.bytes(body);
        if self.0.is_empty() || find_iter(&body, "\\u").next().is_none() {
            return body;
        }
        let Ok(json) = serde_json::from_slice::<serde_json::Value>(&body) else { return body };
        let plain = json.to_string().into_bytes();
        let clean = self.bytes(plain.clone());
        if clean == plain { body } else { clean }
    }
}
