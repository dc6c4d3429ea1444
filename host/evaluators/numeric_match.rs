//! Passes when the answer is a number near enough to the reference.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, ValueCheck, brief};
use crate::evidence::{BadInput, Judgment, as_text};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind =
    Kind { name: "numeric_match", keys: || Fields::keys().and(Keys::of::<Tolerance>()), read };

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Tolerance {
    tolerance: f64,
    relative_tolerance: f64,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let check @ Tolerance { tolerance, relative_tolerance } = section.read()?;
    section.require("tolerance", tolerance >= 0.0, "a number from 0")?;
    let is_share = (0.0..1.0).contains(&relative_tolerance);
    section.require("relative_tolerance", is_share, "a share below 1, such as 0.01 for 1%")?;
    let identity = json!({"tolerance": tolerance, "relative_tolerance": relative_tolerance});
    Fields::read(section)?.define(section, json!({"numeric_match": identity}), check)
}

impl Tolerance {
    fn allows(&self, answer: &Value, reference: &Value) -> bool {
        number_in(answer).zip(number_in(reference)).is_some_and(|(got, wanted)| {
            let allowed = self.tolerance.max(self.relative_tolerance * wanted.abs());
            // A float cannot tell large whole numbers apart.
            let [whole_got, whole_wanted] =
                [answer, reference].map(|value| digits_of(value).parse::<i128>().ok());
            match whole_got.zip(whole_wanted) {
                Some((got, wanted)) => got.abs_diff(wanted) as f64 <= allowed,
                None if allowed == 0.0 => got == wanted,
                // As decimals, 1.1 is within 0.1 of 1. In floats it is a little further.
                None => {
                    (got - wanted).abs()
                        <= allowed + 2.0 * f64::EPSILON * got.abs().max(wanted.abs())
                }
            }
        })
    }
}

impl ValueCheck for Tolerance {
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| !reference.is_null())
    }

    fn validate_reference(&self, reference: &Value) -> Option<String> {
        number_in(reference)
            .is_none()
            .then(|| format!("its reference {} is not a number", brief(reference)))
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        Judgment::passes_if(self.allows(answer, reference), || {
            format!("expected {}, got {}", brief(reference), brief(answer))
        })
    }
}

pub fn is_same_number(left: &Value, right: &Value) -> bool {
    Tolerance::default().allows(left, right)
}

/// Returns the finite number that a value holds, either as a number or as text.
pub fn number_in(value: &Value) -> Option<f64> {
    digits_of(value).parse().ok().filter(|number: &f64| number.is_finite())
}

/// Returns a number's text for parsing. Commas are removed only if they separate thousands: `1,5`
/// may be one and a half, and is not 15.
fn digits_of(value: &Value) -> String {
    let text = undecorated(&as_text(value));
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(',');
    let parts_thousands = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
        && !fraction.contains(',');
    if parts_thousands { text.replace(',', "") } else { text }
}

/// Removes what people and models write around a number: Markdown, LaTeX, a currency sign and the
/// punctuation after it. Full-width digits and dashes become their ASCII forms.
fn undecorated(text: &str) -> String {
    const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
    let ascii = |letter| match letter {
        '−' | '–' => '-',
        '\u{ff01}'..='\u{ff5e}' => char::from((letter as u32 - 0xfee0) as u8),
        _ => letter,
    };
    let text: String = text.chars().map(ascii).collect();
    let mut text = text.as_str();
    let is_mark = |letter: char| {
        letter.is_whitespace() || matches!(letter, '*' | '`') || CURRENCIES.contains(&letter)
    };
    loop {
        text = text
            .trim_start_matches(is_mark)
            .trim_end_matches(|letter| is_mark(letter) || matches!(letter, '.' | ',' | ';' | '。'));
        let wrappers = [(r"\boxed{", "}"), (r"\(", r"\)"), (r"\[", r"\]"), (r"\$", "")];
        match wrappers.iter().find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))
        {
            Some(inner) => text = inner,
            None => break,
        }
    }
    let text = text.replace("{,}", ",");
    text.strip_prefix('-')
        .map_or(text.clone(), |rest| format!("-{}", rest.trim_start_matches(CURRENCIES)))
}
