//! Paths to the values of a YAML document, and the lines that they are written on.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_path_to_error::Segment;
use serde_yaml::Value;

/// The path from the top of a document to a value, such as `rules[0].min`.
#[derive(Clone, Default)]
pub struct Key(Vec<Step>);

#[derive(Clone, PartialEq)]
enum Step {
    Name(String),
    Index(usize),
}

impl Key {
    pub fn of(name: &str) -> Self {
        Self::default().child(name)
    }

    pub fn child(&self, name: &str) -> Self {
        self.then([Step::Name(name.into())])
    }

    pub fn item(&self, index: usize) -> Self {
        self.then([Step::Index(index)])
    }

    pub(super) fn extended(&self, path: &serde_path_to_error::Path) -> Self {
        self.then(path.iter().map_while(|segment| match segment {
            Segment::Map { key } => Some(Step::Name(key.clone())),
            Segment::Seq { index } => Some(Step::Index(*index)),
            Segment::Enum { .. } | Segment::Unknown => None,
        }))
    }

    fn then(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self(self.0.iter().cloned().chain(steps).collect())
    }

    pub(super) fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Name(name) => value.get(name),
            Step::Index(index) => value.get(index),
        })
    }

    /// Like [`Self::find`], but adds the maps and the key that are not there.
    pub(super) fn make<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| {
            if value.is_null() {
                *value = Value::Mapping(Default::default());
            }
            match step {
                Step::Name(name) => {
                    Some(value.as_mapping_mut()?.entry(name.as_str().into()).or_insert(Value::Null))
                }
                Step::Index(index) => value.get_mut(index),
            }
        })
    }

    /// This key with `to` in place of its beginning, if it begins with `from`.
    pub(super) fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        Some(to.then(self.0.strip_prefix(&from.0[..])?.iter().cloned()))
    }

    /// The line of this key or, if it is not written, of the nearest one above it.
    ///
    /// The parser tells positions only in errors, so this parses again and fails on purpose there.
    pub(super) fn line_in(&self, text: &str) -> Option<usize> {
        (1..=self.0.len()).rev().find_map(|length| {
            let document = serde_yaml::Deserializer::from_str(text);
            let arrival = Seek(&self.0[..length]).deserialize(document).err()?;
            Some(arrival.location()?.line())
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Name(name) if at == 0 => write!(out, "{name}"),
            Step::Name(name) => write!(out, ".{name}"),
            Step::Index(index) => write!(out, "[{index}]"),
        })
    }
}

/// A visitor that follows the steps, and fails on purpose where they end or meet a scalar.
struct Seek<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some((Step::Index(index), rest)) = self.0.split_first() else {
            return Err(A::Error::custom("arrived"));
        };
        for _ in 0..*index {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek(rest))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Some((Step::Name(name), rest)) = self.0.split_first() else {
            return Err(A::Error::custom("arrived"));
        };
        let is_last = rest.is_empty();
        while let Some(matches) = entries.next_key_seed(SeekName { name, is_last })? {
            if matches {
                entries.next_value_seed(Seek(rest))?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// A visitor that compares a map's key with `name`. At the last step it fails on the key itself,
/// since a nested value starts on a later line.
struct SeekName<'a> {
    name: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for SeekName<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<bool, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekName<'_> {
    type Value = bool;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<bool, E> {
        if key == self.name && self.is_last {
            return Err(E::custom("arrived"));
        }
        Ok(key == self.name)
    }
}
