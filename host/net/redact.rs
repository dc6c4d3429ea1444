//! Removes secrets from what a server sends back. It is only a backstop: a server can disguise an
//! echo if it tries, and it has the secret anyway.

use std::cmp::Reverse;

use memchr::memmem::find_iter;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::pieces;
use crate::evidence::{Attempt, TransportError, shortened};

const MARK: &str = "[secret]";
/// The length of the shortest secret that is redacted. A shorter value would be found by chance.
const SHORTEST: usize = 6;
/// The same for pieces that are not a stream. The ids in a list may well spell `12345678`.
const SHORTEST_IN_A_LIST: usize = 12;
/// The length of the longest secret that may be an ordinary word or number.
const LONGEST_WORD: usize = 10;

/// Replaces each secret with `[secret]`, in its plain, JSON-escaped and URL-encoded forms.
#[derive(Default)]
pub struct Redactor {
    /// The spellings of all the secrets, longest first, since one may be the start of another.
    all: Vec<String>,
    /// Those that an answer would not hold by chance, as it could hold `password`.
    distinctive: Vec<String>,
}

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
        let mut all: Vec<String> =
            secrets.filter(|secret| secret.len() >= SHORTEST).flat_map(spellings).collect();
        all.sort_by_key(|form| (Reverse(form.len()), form.clone()));
        all.dedup();
        Self { distinctive: all.iter().filter(|form| !is_ordinary(form)).cloned().collect(), all }
    }

    /// Redacts an error or a log.
    pub fn text(&self, text: &str) -> String {
        self.all.iter().fold(text.into(), |text: String, form| text.replace(form, MARK))
    }

    /// Redacts a header.
    pub fn bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        replace(&self.all, &mut bytes);
        bytes
    }

    /// Redacts a program's output, and returns whether it held a secret. It refuses one whose pieces
    /// spell a secret, since no piece shows what to take out.
    pub fn output(&self, output: &mut Vec<u8>) -> Result<bool, String> {
        self.response(output, false).map_err(|error| format!("it {error}"))
    }

    /// Whether a value that may be an answer holds a secret.
    pub fn finds_secret_in(&self, value: &Value) -> bool {
        !self.distinctive.is_empty()
            && replace_in_body(&self.distinctive, &mut value.to_string().into_bytes())
    }

    /// Like [`output`](Self::output), for a response. A guest may be a stranger's, so it gets no
    /// ordinary word either.
    pub fn response(&self, body: &mut Vec<u8>, is_for_guest: bool) -> Result<bool, TransportError> {
        let forms = if is_for_guest { &self.all } else { &self.distinctive };
        let is_redacted = replace_in_body(forms, body);
        if self.finds_pieces_in(body) {
            Err(TransportError::SecretInPieces)
        } else {
            Ok(is_redacted)
        }
    }

    fn finds_pieces_in(&self, body: &[u8]) -> bool {
        if self.distinctive.is_empty() {
            return false;
        }
        let body = String::from_utf8_lossy(body);
        let shortest = if pieces::is_stream(&body) { SHORTEST } else { SHORTEST_IN_A_LIST };
        let forms = Vec::from_iter(self.distinctive.iter().filter(|form| form.len() >= shortest));
        pieces::joined(&body).any(|text| forms.iter().any(|form| text.contains(*form)))
    }
}

/// Replaces `forms` in a body, and returns whether it held any. JSON can spell
/// any letter as a `\u` escape, so JSON with such escapes is also serialised afresh and redacted
/// again.
fn replace_in_body(forms: &[String], body: &mut Vec<u8>) -> bool {
    let is_redacted = replace(forms, body);
    if !forms.is_empty()
        && find_iter(body, "\\u").next().is_some()
        && let Ok(json) = serde_json::from_slice::<Value>(body)
        && let mut plain = json.to_string().into_bytes()
        && replace(forms, &mut plain)
    {
        *body = plain;
        return true;
    }
    is_redacted
}

fn replace(forms: &[String], bytes: &mut Vec<u8>) -> bool {
    let mut is_redacted = false;
    for form in forms {
        let (mut clean, mut copied) = (Vec::new(), 0);
        for start in find_iter(bytes, form) {
            clean.extend_from_slice(&bytes[copied..start]);
            clean.extend_from_slice(MARK.as_bytes());
            copied = start + form.len();
        }
        if copied > 0 {
            clean.extend_from_slice(&bytes[copied..]);
            (*bytes, is_redacted) = (clean, true);
        }
    }
    is_redacted
}

/// Whether a secret looks like an ordinary word or a small number.
fn is_ordinary(secret: &str) -> bool {
    let (first, rest) = secret.split_at(secret.ceil_char_boundary(1));
    let is_word = first.chars().all(char::is_alphabetic)
        && rest.chars().all(|letter| letter.is_lowercase() || letter == '-')
        && rest.contains(['a', 'e', 'i', 'o', 'u']);
    (is_word && secret.len() <= LONGEST_WORD)
        || (secret.len() < 8 && secret.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Rejects an answer if a secret was taken from it or from an artifact, since what is left could pass a
/// check that the real one fails. `is_redacted` is about the whole reply that they came from.
pub fn reject_if_redacted(attempt: Attempt, is_redacted: bool) -> Attempt {
    let Some(answer) = attempt.answer.as_ref().ok().filter(|_| is_redacted) else { return attempt };
    let artifacts = attempt.artifacts.iter().map(|artifact| ("artifact", &artifact.payload));
    let found = [("answer", answer)].into_iter().chain(artifacts).find_map(|(what, value)| {
        let text = Some(value.to_string()).filter(|text| text.contains(MARK))?;
        Some(format!(
            "its {what} holds a secret, so it cannot be stored or judged: {}",
            shortened(&text, 300)
        ))
    });
    attempt.and_then(|answer| found.map_or(Ok(answer), Err))
}
