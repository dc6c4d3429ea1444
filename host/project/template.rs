//! Text with placeholders for a case's input and for secrets. It is parsed once and filled once, so
//! braces in a case stay plain text.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::jinja::Jinja;
use crate::evidence::{FieldPath, as_text, list_in};

/// The characters to escape in a URL: all but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Text with `{{input}}` and `${NAME}` placeholders.
#[derive(Clone)]
pub struct Template {
    parts: Vec<Part>,
    placeholders: Placeholders,
}

#[derive(Clone)]
enum Part {
    Text(String),
    /// `{{input}}` or `{{input.path}}`. Its keys may hold spaces and hyphens, and its numbers keep
    /// their digits, neither of which Jinja allows for.
    Input(Option<FieldPath>),
    /// `{{messages}}`, `{{message}}` or `{{session}}`, in a conversation.
    Turn(FieldPath),
    Jinja(Jinja),
    /// `${NAME}`.
    Variable(String),
}

/// Which placeholders a text may have, and how their values are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Placeholders {
    Input,
    /// The input, escaped for a URL.
    InUrl,
    /// The input, unless it is a list of chat messages, which would lose its roles.
    InPrompt,
    Variables,
    Both,
}

impl Placeholders {
    /// The text that stands for a value of the input.
    pub(super) fn write(self, value: &Value) -> Result<String, String> {
        let text = as_text(value);
        match self {
            // Even when escaped, these would navigate the URL's path.
            Self::InUrl if matches!(&*text, "." | "..") => {
                Err(format!("`{text}` cannot be put in a URL"))
            }
            Self::InUrl => Ok(utf8_percent_encode(&text, ESCAPED).to_string()),
            Self::InPrompt if is_chat(value) || is_chat(&value["messages"]) => Err(
                "`prompt` would send its chat messages as one text; put them in `system.messages` \
                 to keep their roles, or add `| tojson` if JSON text is meant"
                    .into(),
            ),
            _ => Ok(text.into()),
        }
    }
}

fn is_chat(value: &Value) -> bool {
    let is_message = |item: &Value| {
        item["role"].is_string() && item.get("content").or(item.get("tool_calls")).is_some()
    };
    let are_messages = |items: &[Value]| !items.is_empty() && items.iter().all(is_message);
    match value {
        Value::String(cell) => {
            cell.contains("role") && list_in(cell).is_some_and(|it| are_messages(&it))
        }
        _ => value.as_array().is_some_and(|items| are_messages(items)),
    }
}

/// The names that a template has in a conversation, besides `input`.
pub(super) const TURN_NAMES: [&str; 3] = ["messages", "message", "session"];

/// What templates are filled from, given what the system is sent.
pub fn template_variables(mut sent: Value, is_conversation: bool) -> Value {
    if !is_conversation {
        return Value::from_iter([("input", sent)]);
    }
    let last = sent["messages"].as_array().and_then(|messages| messages.last());
    sent["message"] = last.map(|message| message["content"].clone()).unwrap_or_default();
    sent
}

/// A parse error: the problem and its fix.
pub type Flaw = (String, String);

impl Template {
    pub fn parse(mut text: &str, placeholders: Placeholders) -> Result<Self, Flaw> {
        let mut template = Self { parts: Vec::new(), placeholders };
        // Secrets are kept out of Jinja, whose filters could disguise them.
        while matches!(placeholders, Placeholders::Variables | Placeholders::Both)
            && let Some((before, name, rest)) = first_enclosed(text, "${", "}")
        {
            template.add(before)?;
            template.parts.push(Part::Variable(name.into()));
            text = rest;
        }
        template.add(text)?;
        if placeholders == Placeholders::Variables && template.reads_input() {
            let problem = "only an `http` system can put a case's input here";
            return Err((problem.into(), "remove the placeholder".into()));
        }
        Ok(template)
    }

    /// Adds the parts of a text that has no variables.
    fn add(&mut self, mut text: &str) -> Result<(), Flaw> {
        if Jinja::is_needed_for(text) {
            self.parts.push(Part::Jinja(Jinja::parse(text, self.placeholders)?));
            return Ok(());
        }
        let plain = |text: &str| (!text.is_empty()).then(|| Part::Text(text.into()));
        while let Some((before, name, rest)) = first_enclosed(text, "{{", "}}") {
            self.parts.extend(plain(before).into_iter().chain([input_part(name)?]));
            text = rest;
        }
        self.parts.extend(plain(text));
        Ok(())
    }

    /// The template's parts, for cache keys.
    pub fn identity(&self) -> Value {
        let part = |part: &Part| match part {
            Part::Text(text) => json!({"Text": text}),
            Part::Input(path) => json!({"Input": path}),
            Part::Turn(path) => json!({"Turn": path}),
            Part::Jinja(jinja) => json!({"Jinja": jinja.source}),
            Part::Variable(name) => json!({"Variable": name}),
        };
        self.parts.iter().map(part).collect()
    }

    /// A template of the text `before`, followed by the variable `name`.
    pub fn of_variable(before: &str, name: &str) -> Self {
        let parts = vec![Part::Text(before.into()), Part::Variable(name.into())];
        Self { parts, placeholders: Placeholders::Variables }
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub fn reads_input(&self) -> bool {
        self.parts.iter().any(|part| {
            matches!(
                part,
                Part::Input(_) | Part::Turn(_) | Part::Jinja(Jinja { reads_input: true, .. })
            )
        })
    }

    /// Whether it holds what the user says in a conversation.
    pub fn reads_messages(&self) -> bool {
        self.parts.iter().any(|part| match part {
            Part::Turn(path) => path.to_string().starts_with("message"),
            Part::Jinja(jinja) => jinja.source.contains("message"),
            _ => false,
        })
    }

    /// Fills in the placeholders from [`template_variables`]. An error says what is wrong with the input.
    pub fn fill(
        &self,
        values: &Value,
        variable: impl Fn(&str) -> String,
    ) -> Result<String, String> {
        let piece = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Variable(name) => Ok(variable(name)),
            Part::Input(path) => self.placeholders.write(look_up(values, path.as_ref())?),
            Part::Turn(path) => self.placeholders.write(look_up_turn(values, path)?),
            Part::Jinja(jinja) => jinja.text(values),
        };
        self.parts.iter().map(piece).collect()
    }

    /// Fills in the input, and leaves out any variables.
    pub fn text(&self, values: &Value) -> Result<String, String> {
        self.fill(values, |_| String::new())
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

    /// Whether `test` holds for any of its strings.
    pub fn any(&self, test: fn(&Template) -> bool) -> bool {
        match self {
            Self::Text(template) => test(template),
            Self::List(items) => items.iter().any(|item| item.any(test)),
            Self::Map(members) => members.iter().any(|(_, member)| member.any(test)),
            Self::Plain(_) => false,
        }
    }

    pub fn fill(&self, values: &Value) -> Result<Value, String> {
        match self {
            Self::Text(template) => match &template.parts[..] {
                [Part::Jinja(jinja)] => jinja.value(values),
                [Part::Input(path)] => look_up(values, path.as_ref()).cloned(),
                [Part::Turn(path)] => look_up_turn(values, path).cloned(),
                _ => template.text(values).map(Value::from),
            },
            Self::List(items) => items.iter().map(|item| item.fill(values)).collect(),
            Self::Map(members) => (members.iter())
                .map(|(key, member)| Ok((Cow::from(key), member.fill(values)?)))
                .collect(),
            Self::Plain(value) => Ok(value.clone()),
        }
    }
}

/// Finds the first name between `open` and `close`. Returns the text before it, the name and the
/// rest.
fn first_enclosed<'a>(
    text: &'a str,
    open: &str,
    close: &str,
) -> Option<(&'a str, &'a str, &'a str)> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-. ".contains(letter);
    text.match_indices(['{', '$']).find_map(|(start, _)| {
        let inside = text[start..].strip_prefix(open)?;
        let (name, rest) = inside.split_at(inside.find(|letter| !is_in_name(letter))?);
        Some((&text[..start], name.trim(), rest.strip_prefix(close)?))
            .filter(|found| !found.1.is_empty())
    })
}

fn input_part(name: &str) -> Result<Part, Flaw> {
    if name == "input" {
        return Ok(Part::Input(None));
    } else if TURN_NAMES.contains(&name.split('.').next().unwrap_or_default())
        && let Ok(path) = FieldPath::try_from(name.to_owned())
    {
        return Ok(Part::Turn(path));
    }
    let path =
        name.strip_prefix("input.").and_then(|path| FieldPath::try_from(path.to_owned()).ok());
    path.map(|path| Part::Input(Some(path))).ok_or_else(|| {
        let problem = format!("`{{{{{name}}}}}` is not a part of the case's input");
        (problem, format!("write `{{{{input.{name}}}}}`, or `{{{{input}}}}` for all of it"))
    })
}

fn look_up<'a>(variables: &'a Value, path: Option<&FieldPath>) -> Result<&'a Value, String> {
    let input = &variables["input"];
    let Some(path) = path else { return Ok(input) };
    path.find(input).ok_or_else(|| format!("its input has no `{path}`"))
}

fn look_up_turn<'a>(variables: &'a Value, path: &FieldPath) -> Result<&'a Value, String> {
    path.find(variables).ok_or_else(|| match variables.get("session") {
Some(_) => format!("the conversation has no `{path}`"),
None => format!("`{{{{{path}}}}}` needs a `conversation`; for a part of the input, write `{{{{input.{path}}}}}`"),
})
}
