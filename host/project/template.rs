//! Text with placeholders for a case's input and for secrets. It is parsed once and filled once, so
//! braces in a case stay plain text.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::evidence::{FieldPath, as_text};

/// Text with `{{input}}` and `${NAME}` placeholders.
#[derive(Clone)]
pub struct Template(Vec<Part>);

#[derive(Clone)]
enum Part {
    Text(String),
    /// `{{input}}` or `{{input.path}}`.
    Input(Option<FieldPath>),
    /// `${NAME}`.
    Variable(String),
}

/// Which placeholders a text may have. Those of another kind are left as plain text.
#[derive(Clone, Copy, PartialEq)]
pub enum Placeholders {
    Input,
    Variables,
    Both,
}

/// A parse error: the problem and its fix.
pub type Flaw = (String, String);

impl Template {
    pub fn parse(mut text: &str, placeholders: Placeholders) -> Result<Self, Flaw> {
        let (mut parts, mut plain) = (Vec::new(), String::new());
        while let Some(letter) = text.chars().next() {
            let input =
                enclosed(text, "{{", "}}").filter(|_| placeholders != Placeholders::Variables);
            let variable =
                enclosed(text, "${", "}").filter(|_| placeholders != Placeholders::Input);
            let (part, rest) = match (input, variable) {
                (Some((name, rest)), _) => (input_part(name)?, rest),
                (_, Some((name, rest))) => (Part::Variable(name.into()), rest),
                _ => {
                    plain.push(letter);
                    text = &text[letter.len_utf8()..];
                    continue;
                }
            };
            parts.extend((!plain.is_empty()).then(|| Part::Text(std::mem::take(&mut plain))));
            parts.push(part);
            text = rest;
        }
        parts.extend((!plain.is_empty()).then_some(Part::Text(plain)));
        Ok(Self(parts))
    }

    /// The template's parts, for cache keys.
    pub fn identity(&self) -> Value {
        let part = |part: &Part| match part {
            Part::Text(text) => json!({"Text": text}),
            Part::Input(path) => json!({"Input": path}),
            Part::Variable(name) => json!({"Variable": name}),
        };
        self.0.iter().map(part).collect()
    }

    /// A template of the text `before`, followed by the variable `name`.
    pub fn of_variable(before: &str, name: &str) -> Self {
        Self(vec![Part::Text(before.into()), Part::Variable(name.into())])
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub fn reads_input(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Input(_)))
    }

    /// Fills in the placeholders, applying `escape` to each value taken from the input. An error
    /// says what the input lacks.
    pub fn fill(
        &self,
        input: &Value,
        variable: impl Fn(&str) -> String,
        escape: impl Fn(&str) -> Result<String, String>,
    ) -> Result<String, String> {
        let piece = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Variable(name) => Ok(variable(name)),
            Part::Input(path) => escape(&as_text(look_up(input, path.as_ref())?)),
        };
        self.0.iter().map(piece).collect()
    }

    /// Fills in a template that has no variables, without escaping.
    pub fn text(&self, input: &Value) -> Result<String, String> {
        self.fill(input, |_| String::new(), |text| Ok(text.into()))
    }
}

/// JSON whose strings are templates. If a string is only a placeholder, the value keeps its JSON
/// type.
#[derive(Clone)]
pub enum JsonTemplate {
    Text(Template),
    List(Vec<JsonTemplate>),
    Map(Vec<(String, JsonTemplate)>),
    Plain(Value),
}

impl JsonTemplate {
    pub fn parse(value: &Value) -> Result<Self, Flaw> {
        Ok(match value {
            Value::String(text) => Self::Text(Template::parse(text, Placeholders::Input)?),
            Value::Array(items) => {
                Self::List(items.iter().map(Self::parse).collect::<Result<_, _>>()?)
            }
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| Ok((key.clone(), Self::parse(value)?));
                Self::Map(members.iter().map(member).collect::<Result<_, Flaw>>()?)
            }
            plain => Self::Plain(plain.clone()),
        })
    }

    /// The template's parts, for cache keys. Members keep their order, which can change an answer.
    pub fn identity(&self) -> Value {
        match self {
            Self::Text(template) => json!({"Text": template.identity()}),
            Self::List(items) => json!({"List": Vec::from_iter(items.iter().map(Self::identity))}),
            Self::Map(members) => {
                let members = members.iter().map(|(key, member)| (key, member.identity()));
                json!({"Map": Vec::from_iter(members)})
            }
            Self::Plain(value) => json!({"Plain": value}),
        }
    }

    pub fn reads_input(&self) -> bool {
        match self {
            Self::Text(template) => template.reads_input(),
            Self::List(items) => items.iter().any(Self::reads_input),
            Self::Map(members) => members.iter().any(|(_, member)| member.reads_input()),
            Self::Plain(_) => false,
        }
    }

    pub fn fill(&self, input: &Value) -> Result<Value, String> {
        match self {
            Self::Text(template) => match &template.0[..] {
                [Part::Input(path)] => look_up(input, path.as_ref()).cloned(),
                _ => template.text(input).map(Value::from),
            },
            Self::List(items) => items.iter().map(|item| item.fill(input)).collect(),
            Self::Map(members) => (members.iter())
                .map(|(key, member)| Ok((Cow::from(key), member.fill(input)?)))
                .collect(),
            Self::Plain(value) => Ok(value.clone()),
        }
    }
}

/// If `text` starts with a name between `open` and `close`, returns the name and the rest.
fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let inside = text.strip_prefix(open)?;
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-. ".contains(letter);
    let (name, rest) = inside.split_at(inside.find(|letter| !is_in_name(letter))?);
    Some((name.trim(), rest.strip_prefix(close)?)).filter(|(name, _)| !name.is_empty())
}

fn input_part(name: &str) -> Result<Part, Flaw> {
    if name == "input" {
        return Ok(Part::Input(None));
    }
    let path =
        name.strip_prefix("input.").and_then(|path| FieldPath::try_from(path.to_owned()).ok());
    path.map(|path| Part::Input(Some(path))).ok_or_else(|| {
        let problem = format!("`{{{{{name}}}}}` is not a part of the case's input");
        (problem, format!("write `{{{{input.{name}}}}}`, or `{{{{input}}}}` for all of it"))
    })
}

fn look_up<'a>(input: &'a Value, path: Option<&FieldPath>) -> Result<&'a Value, String> {
    let Some(path) = path else { return Ok(input) };
    path.find(input).ok_or_else(|| format!("its input has no `{path}`"))
}
