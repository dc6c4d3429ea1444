//! Files that are part of a case's input, such as images and PDFs.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

/// The key of an object that stands for a file.
pub const FILE_KEY: &str = "$file";
/// How the `path` of every such file starts. The digest of its contents and its name follow.
pub const CASE_FOLDER: &str = "/case/";
const OTHER_TYPE: &str = "application/octet-stream";

static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("/case/([0-9a-f]{64})/").expect("it is valid"));

/// A file of a case, as the case's JSON names it once the dataset has been read.
pub struct InputFile<'a> {
    /// The whole object.
    pub json: &'a Value,
    pub digest: &'a str,
    pub name: &'a str,
}

impl<'a> InputFile<'a> {
    /// The object for a file that the dataset calls `written`.
    pub fn describe(written: &str, digest: &str, name: &str) -> Value {
        json!({FILE_KEY: written, "path": format!("{CASE_FOLDER}{digest}/{name}")})
    }

    pub fn of(json: &'a Value) -> Option<Self> {
        let path = json.get(FILE_KEY).and(json["path"].as_str())?;
        let found = FOLDER.captures(path).filter(|found| found.get_match().start() == 0)?;
        let name =
            Some(&path[found.get_match().end()..]).filter(|name| !name.contains(['/', '\\']))?;
        Some(Self { json, digest: found.get(1)?.as_str(), name })
    }

    pub fn all_in(json: &'a Value) -> Vec<Self> {
        match (Self::of(json), json) {
            (Some(file), _) => vec![file],
            (_, Value::Array(items)) => items.iter().flat_map(Self::all_in).collect(),
            (_, Value::Object(members)) => members.values().flat_map(Self::all_in).collect(),
            _ => Vec::new(),
        }
    }

    /// The digests of the files that a text of JSON names.
    pub fn digests_in(text: &str) -> std::collections::BTreeSet<&str> {
        let text = if text.contains(FILE_KEY) { text } else { return Default::default() };
        FOLDER.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str())).collect()
    }

    /// Why it cannot be sent to a model, if it cannot.
    pub fn flaw_for_a_model(&self) -> Option<String> {
        (self.media_type() == OTHER_TYPE).then(|| {
            format!(
                "a model can be sent only PNG, JPEG, GIF, WebP and PDF files, and `{}` is none",
                self.name
            )
        })
    }

    pub fn media_type(&self) -> &'static str {
        match self.name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "gif" => "image/gif",
            "webp" => "image/webp",
            "pdf" => "application/pdf",
            _ => OTHER_TYPE,
        }
    }
}

/// An image or a PDF that goes into a message, in the place of the text that names it.
#[derive(Clone)]
pub struct Attachment {
    pub placeholder: String,
    pub name: String,
    pub media_type: &'static str,
    pub base64: String,
}

/// A part of a message.
pub enum Part<'a> {
    Text(&'a str),
    File(&'a Attachment),
}

impl Attachment {
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// Splits a message at the files that it names. Returns `None` if it names none.
    pub fn split<'a>(mut text: &'a str, files: &'a [Self]) -> Option<Vec<Part<'a>>> {
        let mut parts = Vec::new();
        while let Some((at, file)) = files
            .iter()
            .filter_map(|it| Some((text.find(&it.placeholder)?, it)))
            .min_by_key(|it| it.0)
        {
            parts.extend([Part::Text(&text[..at]), Part::File(file)]);
            text = &text[at + file.placeholder.len()..];
        }
        parts.last()?;
        parts.push(Part::Text(text));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        Some(parts)
    }
}
