//! Extracts the answer from an output and the reference from a case, for checks of values.

use std::borrow::Cow;

use fancy_regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::BuiltInCheck;
use super::config::Definition;
use super::references::misspelling;
use super::regex::{TOO_MUCH_BACKTRACKING, compile};
use crate::datasets::is_table;
use crate::evidence::{
    Artifact, BadInput, Case, FieldPath, Judgment, JudgmentStatus, as_text, final_answer, json_in,
    normalized_json, shortened,
};
use crate::files::{Key, Keys};
use crate::project::Section;

/// Where the answer is in the output, and where its reference is.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Fields {
    /// Where the answer is in the output. The default is all of it.
    pub field: Option<FieldPath>,
    /// Whether to read a text answer as JSON first.
    #[serde(default)]
    pub parse_json: bool,
    /// A regex whose first group is the answer.
    pub extract: Option<String>,
    /// Which match of `extract` and `expected_extract` counts. The default is the last.
    pub extract_match: Option<ExtractMatch>,
    /// Where the reference is in the case's `expected`.
    pub expected_field: Option<FieldPath>,
    /// A regex whose first group is the reference.
    pub expected_extract: Option<String>,
    /// The reference for every case.
    pub value: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExtractMatch {
    First,
    Last,
}

/// Which sides of a comparison are text only because they come from a table's cell or a pattern.
#[derive(Clone, Copy, Default)]
pub struct Untyped {
    pub answer: bool,
    pub reference: bool,
}

impl Fields {
    /// The keys of a check that compares the answer with a reference.
    pub fn keys() -> Keys {
        Keys::of::<Self>()
    }

    /// The keys of a check that needs no reference.
    pub fn answer_keys() -> Keys {
        Self::keys().only(&["field", "parse_json", "extract", "extract_match"])
    }

    pub fn read(section: Section) -> Result<Self, BadInput> {
        let fields: Self = section.read()?;
        let is_in_case = fields.expected_field.is_some() || fields.expected_extract.is_some();
        if fields.value.is_some() && is_in_case {
            let problem = "the reference is also taken from the case";
            return Err(section.error("value", problem, "keep one of the two"));
        }
        let is_null = section.has("value") && fields.value.is_none();
        section.require("value", !is_null, "the reference").map(|()| fields)
    }

    /// Returns these settings as JSON, for the criterion's digest and its stored `label`.
    pub fn identity(&self) -> Value {
        let mut identity = json!({
            "field": self.field,
            "parse_json": self.parse_json,
            "extract": self.extract,
            "expected_field": self.expected_field,
            "expected_extract": self.expected_extract,
            "value": self.value,
        });
        let has_pattern = self.extract.is_some() || self.expected_extract.is_some();
        if has_pattern && self.extract_match != Some(ExtractMatch::First) {
            identity["extract_match"] = json!("last");
        }
        identity
    }

    pub fn untyped(&self, section: Section) -> Untyped {
        let (dataset, recorded) = (Key::of("dataset"), Key::of("system").child("recorded"));
        let text = |key: Key| section.document.get(&key).and_then(|value| value.as_str());
        let cases = text(dataset.child("path")).or(text(dataset));
        let answers = section.document.get(&recorded).and(text(recorded.child("path")).or(cases));
        Untyped {
            answer: self.extract.is_some() || (answers.is_some_and(is_table) && !self.parse_json),
            reference: self.expected_extract.is_some()
                || (cases.is_some_and(is_table) && self.value.is_none()),
        }
    }

    /// Returns an evaluator's identity, made of these settings and its `own`.
    pub fn identity_with(&self, own: Value) -> Value {
        json!({"value": [self.identity(), own]})
    }

    /// Defines an evaluator that applies `check` to the values that these settings find.
    pub fn define(
        &self,
        section: Section,
        own_identity: Value,
        check: impl ValueCheck + 'static,
    ) -> Result<Definition, BadInput> {
        let check = FieldCheck::new(self, Box::new(check), &section.place())?;
        let evaluators =
            section.document.get(&Key::of("evaluators")).and_then(|list| list.as_sequence());
        let paths = evaluators
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.get("expected_field").or(entry.get("field"))?.as_str());
        let known_keys = paths.flat_map(|path| path.split('.')).map(Into::into).collect();
        Ok(Definition::built_in(
            self.identity_with(own_identity),
            FieldCheck { known_keys, ..check },
        ))
    }
}

/// A built-in check of one value of the answer, usually against a reference.
pub trait ValueCheck: Send + Sync {
    /// Whether a case with this reference is judged. Otherwise it is excluded.
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some()
    }

    /// Returns the problem with a reference, if this check cannot use it.
    fn validate_reference(&self, _reference: &Value) -> Option<String> {
        None
    }

    fn may_be_slow(&self) -> bool {
        false
    }

    /// Whether it looks for leaks, and so must see the answer's reasoning and every match of
    /// `extract`.
    fn looks_for_leaks(&self) -> bool {
        false
    }

    /// Returns the judgment for an output from which no answer can be extracted.
    fn worst(&self) -> Judgment {
        JudgmentStatus::Failed.into()
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment;
}

/// A built-in check that extracts the answer and the reference, and gives them to a [`ValueCheck`].
pub struct FieldCheck {
    extractor: FieldExtractor,
    check: Box<dyn ValueCheck>,
    /// The keys that the project's evaluators read, none of which is a typo for another.
    known_keys: Vec<String>,
}

/// Extracts answers and references as [`Fields`] says, with its patterns compiled.
pub struct FieldExtractor {
    fields: Fields,
    extract: Option<Regex>,
    expected_extract: Option<Regex>,
    looks_for_leaks: bool,
}

/// Why there is no value to check.
pub enum LookupError {
    /// The pattern gave up on the text, which says nothing about the answer's quality.
    Unreadable(String),
    /// The output lacks the `field`.
    NoField(String),
    /// The value has the wrong form: it is not JSON, its JSON lacks the `field`, or the pattern
    /// finds nothing in it.
    Wrong(String),
}

impl FieldCheck {
    pub fn new(fields: &Fields, check: Box<dyn ValueCheck>, place: &str) -> Result<Self, BadInput> {
        let looks_for_leaks = check.looks_for_leaks();
        Ok(Self {
            extractor: FieldExtractor { looks_for_leaks, ..FieldExtractor::new(fields, place)? },
            check,
            known_keys: Vec::new(),
        })
    }
}

impl BuiltInCheck for FieldCheck {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        let reference = self.extractor.reference(case).ok()?;
        (!self.check.applies(reference.as_deref())).then_some("no_expected")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        match self.extractor.reference(case) {
            Ok(None) => {
                let Fields { field, expected_field, .. } = &self.extractor.fields;
                let path = expected_field.as_ref().or(field.as_ref());
                misspelling(
                    case,
                    &path.filter(|_| !self.check.applies(None))?.to_string(),
                    &self.known_keys,
                )
            }
            Ok(reference) => self.check.validate_reference(
                &*reference.filter(|reference| self.check.applies(Some(reference)))?,
            ),
            Err(
                LookupError::Unreadable(flaw)
                | LookupError::NoField(flaw)
                | LookupError::Wrong(flaw),
            ) => Some(flaw),
        }
    }

    fn may_be_slow(&self) -> bool {
        self.check.may_be_slow() || self.extractor.extract.is_some()
    }

    fn looks_for_leaks(&self) -> bool {
        self.extractor.looks_for_leaks
    }

    fn reads_a_part(&self) -> bool {
        let Fields { field, parse_json, extract, .. } = &self.extractor.fields;
        field.is_some() || *parse_json || extract.is_some()
    }

    fn judge(&self, case: &Case, output: &Value, _artifacts: &[Artifact]) -> Judgment {
        let reference = self.extractor.reference(case).ok().flatten().unwrap_or_default();
        match self.extractor.answer(output) {
            Ok(answer) => self.check.judge(&answer, &reference),
            Err(error) => error.into_judgment(self.check.worst()),
        }
    }
}

impl LookupError {
    /// The judgment of an output with this problem. `worst` is that of a wrong answer.
    pub fn into_judgment(self, worst: Judgment) -> Judgment {
        match self {
            Self::Unreadable(why) => JudgmentStatus::JudgeError.because(why),
            Self::NoField(why) => {
                Judgment { lacks_field: true, ..JudgmentStatus::JudgeError.because(why) }
            }
            Self::Wrong(why) => Judgment { detail: Some(why), ..worst },
        }
    }
}

impl FieldExtractor {
    pub fn new(fields: &Fields, place: &str) -> Result<Self, BadInput> {
        let compiled = |key, pattern: &Option<String>| {
            pattern.as_ref().map(|pattern| compile(key, pattern, place)).transpose()
        };
        Ok(Self {
            extract: compiled("extract", &fields.extract)?,
            expected_extract: compiled("expected_extract", &fields.expected_extract)?,
            fields: fields.clone(),
            looks_for_leaks: false,
        })
    }

    pub fn answer<'a>(&self, output: &'a Value) -> Result<Cow<'a, Value>, LookupError> {
        self.extracted("extract", self.extract.as_ref(), normalized_json(self.field_of(output)?))
    }

    /// Like [`Self::answer`], for source code, whose strings must stay exactly as they are written.
    pub fn code(&self, output: &Value) -> Result<String, LookupError> {
        let code = self.extracted("extract", self.extract.as_ref(), self.field_of(output)?)?;
        code.as_str()
            .map(Into::into)
            .ok_or_else(|| LookupError::Wrong(format!("{} is not text", brief(&code))))
    }

    fn field_of<'a>(&self, output: &'a Value) -> Result<Cow<'a, Value>, LookupError> {
        let lacks = |what| {
            format!(
                "{what} has no `{}`",
                self.fields.field.as_ref().map(ToString::to_string).unwrap_or_default()
            )
        };
        let steps = || self.fields.field.iter().flat_map(|field| field.steps());
        let (mut found, mut walked) = (output, 0);
        for step in steps() {
            if self.fields.parse_json && found.is_string() {
                break;
            }
            found = step.find(found).ok_or_else(|| LookupError::NoField(lacks("the output")))?;
            walked += 1;
        }
        let keeps_reasoning = self.looks_for_leaks && !self.fields.parse_json;
        let found = if keeps_reasoning { Cow::Borrowed(found) } else { final_answer(found) };
        let answer = match found.as_str().filter(|_| self.fields.parse_json) {
            None => found,
            Some(text) => {
                let parsed = json_in(text)
                    .ok_or_else(|| LookupError::Wrong(format!("{} is not JSON", brief(&found))))?;
                let inner = steps().skip(walked).try_fold(&parsed, |value, step| step.find(value));
                Cow::Owned(inner.ok_or_else(|| LookupError::Wrong(lacks("its JSON")))?.clone())
            }
        };
        Ok(answer)
    }

    pub fn reference<'a>(&'a self, case: &'a Case) -> Result<Option<Cow<'a, Value>>, LookupError> {
        let Fields { field, expected_field, value, .. } = &self.fields;
        let in_case = || {
            let expected = case.expected.as_ref()?;
            let same_field = field.as_ref().filter(|_| expected.is_object());
            expected_field
                .as_ref()
                .or(same_field)
                .map_or(Some(expected), |field| field.find(expected))
        };
        let written = value.as_ref().or_else(in_case).map(Cow::Borrowed).map(normalized_json);
        written
            .map(|written| {
                self.extracted("expected_extract", self.expected_extract.as_ref(), written)
            })
            .transpose()
    }

    /// Applies `pattern`, if any. Returns the first group that took part in the match, or else the
    /// whole match.
    fn extracted<'a>(
        &self,
        key: &str,
        pattern: Option<&Regex>,
        value: Cow<'a, Value>,
    ) -> Result<Cow<'a, Value>, LookupError> {
        let Some(pattern) = pattern else { return Ok(value) };
        let (text, mut found) = (as_text(&value), Vec::new());
        for groups in pattern.captures_iter(&*text) {
            let groups =
                groups.map_err(|_| LookupError::Unreadable(TOO_MUCH_BACKTRACKING.into()))?;
            let is_empty = groups.get(0).is_some_and(|whole| whole.range().is_empty());
            // A pattern such as `(.*)` also matches the nothing at the end of the text.
            if found.is_empty() || !is_empty {
                found.extend(
                    groups
                        .iter()
                        .skip(1)
                        .flatten()
                        .next()
                        .or(groups.get(0))
                        .map(|group| group.as_str()),
                );
            }
            if self.fields.extract_match == Some(ExtractMatch::First) {
                break;
            }
        }
        match found[..] {
            [] => Err(LookupError::Wrong(format!("`{key}` finds nothing in {}", brief(&value)))),
            [_, _, ..] if self.looks_for_leaks && self.fields.extract_match.is_none() => {
                Ok(Cow::Owned(json!(found)))
            }
            [.., last] => Ok(Cow::Owned(last.into())),
        }
    }
}

/// Returns a value's JSON text, shortened for a message.
pub fn brief(value: &Value) -> String {
    shortened(&value.to_string(), 120)
}

/// The keys and strings inside a list or an object. In its JSON text, escapes would disguise them.
pub fn inner_strings(value: &Value) -> Vec<&str> {
    fn with_own(value: &Value) -> Vec<&str> {
        value.as_str().map_or_else(|| inner_strings(value), |text| vec![text])
    }
    match value {
        Value::Array(items) => items.iter().flat_map(with_own).collect(),
        Value::Object(members) => {
            members.keys().map(String::as_str).chain(members.values().flat_map(with_own)).collect()
        }
        _ => Vec::new(),
    }
}
