//! Templates with filters, loops and conditions, which `minijinja` fills. They reach neither files
//! nor the environment, and their work is bounded.

use std::sync::{Arc, LazyLock};

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value as Filled};
use regex::Regex;
use serde_json::Value;

use super::template::{Flaw, Placeholders, TURN_NAMES};
use crate::evidence::{as_text, list_in, shortened};

/// The work that one case may take. A unit is one instruction or 64 bytes of data.
const FUEL: u64 = 1_000_000;
/// The most bytes and levels of one value that is written out.
const LARGEST_VALUE: usize = 32 << 20;
const DEEPEST_VALUE: usize = 110;
/// The most words and signs in a template's tags.
const MOST_TOKENS: usize = 2_000;
const NAME: &str = "template";

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\{%[-+]?\s*(for|if|set|with|filter|raw|include|import|from|extends|macro)\b")
});
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'"#));
/// Matches what a plain placeholder may hold, whose keys may have spaces.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *input(\.[\w. -]*\w)? *$"));
/// Matches signs of an operation in what would otherwise be a plain placeholder.
static OPERATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[ -]input\.| if | is | - \d"));
/// Matches an expression that is about the input, or that operates on some other name.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|[^\w.])input\b\s*($|[^\s:\w]|[a-z]+\s)|^[-+]?\s*[A-Za-z_][\w.]*\s*[\[|(~]")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// A template in Jinja's syntax, whose variables are `input` and those of a conversation.
#[derive(Clone)]
pub struct Jinja {
    pub source: String,
    pub reads_input: bool,
    environment: Arc<Environment<'static>>,
}

impl Jinja {
    /// Whether `text` uses more of Jinja than plain placeholders. Other braces, such as those of an
    /// example in JSON, are ordinary text.
    pub fn is_needed_for(text: &str) -> bool {
        let is_expression = |inside: &str| match PLAIN.is_match(inside) {
            true => OPERATION.is_match(inside.trim()),
            false => EXPRESSION.is_match(&QUOTED.replace_all(inside, "''")),
        };
        let mut insides = text.split("{{").skip(1).filter_map(|rest| rest.split_once("}}"));
        (text.contains("{%") && STATEMENT.is_match(text))
            || insides.any(|(inside, _)| is_expression(inside.trim_start_matches('{')))
    }

    pub fn parse(source: &str, placeholders: Placeholders) -> Result<Self, Flaw> {
        refuse_deep_nesting(source)?;
        let mut environment = environment(placeholders);
        environment.add_template_owned(NAME, source.to_owned()).map_err(|error| {
            let fix = "correct it, or put text that is not a template between `{% raw %}` and `{% endraw %}`";
            (format!("the template cannot be read: {}", explain(&error, source)), fix.into())
        })?;
        let names =
            environment.get_template(NAME).expect("it was added").undeclared_variables(false);
        let is_known = |name: &str| {
            name == "input"
                || TURN_NAMES.contains(&name)
                || environment.globals().any(|(known, _)| known == name)
        };
        if let Some(name) = names.iter().filter(|name| !is_known(name)).min() {
            let problem = format!("`{name}` is not a part of the case's input");
            return Err((
                problem,
                format!(
                    "write `input.{name}`, or `input[\"a (b)\"]` for a key that is not one word"
                ),
            ));
        }
        // The list of names leaves out one that is only sliced.
        let reads_input = ["input", "message", "session"].iter().any(|name| source.contains(name));
        Ok(Self { source: source.into(), reads_input, environment: environment.into() })
    }

    pub fn text(&self, variables: &Value) -> Result<String, String> {
        (self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(from_json(variables))))
        .map_err(|error| explain(&error, &self.source))
    }

    /// Fills it in. If it is one expression alone, the value keeps its JSON type.
    pub fn value(&self, variables: &Value) -> Result<Value, String> {
        let inside = self.source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let source = inside.filter(|inside| !inside.contains("{{")).unwrap_or_default();
        let Ok(expression) = self.environment.compile_expression(source) else {
            return self.text(variables).map(Value::from);
        };
        match expression.eval(from_json(variables)) {
            Ok(value) if value.is_undefined() => {
                Err(format!("its input has no `{}`", source.trim()))
            }
            value => {
                value.and_then(|value| to_json(&value)).map_err(|error| explain(&error, source))
            }
        }
    }
}

/// `minijinja` recurses as deep as an expression or a value nests, so both must be bounded. Without
/// `namespace` and `recursive`, the number of tokens bounds them.
fn refuse_deep_nesting(source: &str) -> Result<(), Flaw> {
    let tokens = tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok);
    let mut is_key = false;
    for (count, (token, _)) in tokens.enumerate() {
        let problem = match token {
            _ if count == MOST_TOKENS => {
                format!("the template's tags hold over {MOST_TOKENS} words and signs")
            }
            Token::Ident(word @ ("namespace" | "recursive")) if !is_key => {
                format!("a template cannot use `{word}`")
            }
            _ => {
                is_key = matches!(token, Token::Dot);
                continue;
            }
        };
        return Err((problem, "use a plain loop, or prepare the text in the dataset".into()));
    }
    Ok(())
}

fn environment(placeholders: Placeholders) -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("its delimiters are the usual ones"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(50);
    environment.set_debug(true);
    environment.remove_global("debug");
    environment.set_formatter(move |out, _, value| {
        let text = placeholders.write(&to_json(value)?).map_err(invalid)?;
        Ok(out.write_str(&text)?)
    });
    // The built-in filter escapes for HTML, and writes an undefined value as null.
    environment.add_filter("tojson", |value: &Filled, indent: Option<u8>, options: Kwargs| {
        let (json, indent) = (to_json(value)?, indent.or(options.get("indent")?));
        options.assert_all_used()?;
        Ok::<_, Error>(if indent.is_some() { format!("{json:#}") } else { json.to_string() })
    });
    // The built-in filter leaves out an undefined item, which would hide a typo in `map`.
    environment.add_filter("join", |items: &Filled, separator: Option<&str>| {
        let Value::Array(items) =
            to_json(&items.try_iter()?.take(FUEL as usize).collect::<Vec<_>>().into())?
        else {
            return Err(invalid("it is not a list"));
        };
        let separator = separator.unwrap_or_default();
        match items.len().saturating_mul(separator.len()) > LARGEST_VALUE {
            true => Err(ErrorKind::OutOfFuel.into()),
            false => Ok(items.iter().map(as_text).collect::<Vec<_>>().join(separator)),
        }
    });
    if placeholders == Placeholders::InUrl {
        // Every value is escaped as it is written.
        environment.add_filter("urlencode", |text: String| text);
    }
    environment
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem.into())
}

fn explain(error: &Error, source: &str) -> String {
    let part = error.range().and_then(|range| source.get(range)).map(|part| shortened(part, 60));
    let line = error.line().filter(|_| source.contains('\n'));
    let place = line.map(|line| format!(", on line {line} of the template")).unwrap_or_default();
    match (error.kind(), part) {
        (ErrorKind::OutOfFuel, _) => "the template takes too much work to fill".into(),
        (ErrorKind::UndefinedError, Some(part)) => {
            format!("a value in `{part}` is not defined{place} (`is defined` tests for one)")
        }
        (kind, part) => {
            let problem = error.detail().map_or(kind.to_string(), Into::into);
            format!(
                "{problem}{}{place}",
                part.map(|part| format!(", at `{part}`")).unwrap_or_default()
            )
        }
    }
}

/// Converts a value without serde, through which a number of any precision would become a map.
fn from_json(value: &Value) -> Filled {
    match value {
        Value::Null => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => (number.as_i128().map(Filled::from))
            .or(number.as_f64().map(Filled::from))
            .unwrap_or_else(|| number.to_string().into()),
        Value::String(text) => match list_in(text) {
            Some(items) => Filled::from_object(ListAsText {
                items: items.iter().map(from_json).collect(),
                text: text.clone(),
            }),
            None => text.as_str().into(),
        },
        Value::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Value::Object(members) => Filled::from_pairs(
            members.iter().map(|(key, member)| (key.as_str(), from_json(member))),
        ),
    }
}

/// A list that is written as text, as in a table's cell. It is written out as that text, and is a
/// list in a loop or under an index, where its characters would be of no use.
#[derive(Debug)]
struct ListAsText {
    text: String,
    items: Vec<Filled>,
}

impl Object for ListAsText {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Filled) -> Option<Filled> {
        self.items.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items.len())
    }

    fn render(self: &Arc<Self>, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

fn to_json(value: &Filled) -> Result<Value, Error> {
    fn convert(value: &Filled, room: &mut usize, depth: usize) -> Result<Value, Error> {
        // A list that holds another twice costs little fuel, and doubles when it is written out.
        let text =
            value.as_str().or(value.downcast_object_ref::<ListAsText>().map(|it| it.text.as_str()));
        *room = (room.checked_sub(text.map_or(0, str::len) + size_of::<Value>()))
            .filter(|_| depth < DEEPEST_VALUE)
            .ok_or(ErrorKind::OutOfFuel)?;
        let mut inner = |value: &Filled| convert(value, room, depth + 1);
        match value.kind() {
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::None => Ok(Value::Null),
            ValueKind::Bool => Ok(value.is_true().into()),
            _ if text.is_some() => Ok(text.into()),
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| inner(&item)).collect()
            }
            ValueKind::Map => (value.try_iter()?)
                .map(|key| Ok((key.to_string(), inner(&value.get_item(&key)?)?)))
                .collect(),
            _ => (value.to_string().parse().map(Value::Number))
                .map_err(|_| invalid(format!("{value} cannot be written as JSON"))),
        }
    }
    convert(value, &mut { LARGEST_VALUE }, 0)
}
