//! Joins the pieces of text in a stream or a list of tokens, as a reader of it might.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use crate::evidence::stream_events;

/// The deepest nesting that is followed, which bounds the memory for a body of brackets.
const DEEPEST: usize = 256;
/// The deepest object whose `index` counts, since each one goes over all the pieces in it.
const DEEPEST_INDEX: usize = 8;
/// The most pieces that wait for an `index`, and the most texts. They bound the memory.
const MOST_HELD: usize = 1 << 16;
/// Later positions in a list count as this one, so that a long list does not make as many texts.
const LAST_POSITION: usize = 32;

/// Returns the texts that `body` spells. Each is the strings at one place in its JSON or its
/// server-sent events, in order.
pub fn joined(body: &str) -> impl Iterator<Item = String> + use<> {
    let mut texts = Texts::default();
    for event in stream_events(&body.replace("\r\n", "\n")) {
        let kind = texts.below(ROOT, event.name.unwrap_or("message"));
        texts.add(texts.below(kind, ()), &event.data);
        texts.add_json(&event.data, kind);
    }
    let other_lines = body.split_inclusive('\n').filter(|line| !line.starts_with("data:"));
    texts.add_json(&String::from_iter(other_lines), ROOT);
    texts.0.into_values()
}

/// Whether `body` is several events or lines of JSON, which are meant to be joined.
pub fn is_stream(body: &str) -> bool {
    body.lines()
        .filter(|line| line.starts_with("data:") || line.starts_with(['{', '[']))
        .nth(1)
        .is_some()
}

/// A hash of the steps that lead to a value, since those may be long.
type Place = u64;

const ROOT: Place = 0;

/// A value's place, in each of the ways that pieces may belong together.
#[derive(Clone, Copy)]
struct Places {
    /// Covers only the keys on the way, for a server that numbers every piece.
    by_keys: Place,
    /// Also covers the event's name, positions in lists and `index` fields, which tell apart what a
    /// stream sends in turns.
    exact: Place,
    /// As `exact`, without the position in the outermost list, for a stream that is sent as one list.
    along_list: Place,
}

/// A list or an object whose end has not been reached.
struct Open {
    places: Places,
    /// Whether it is inside a list.
    is_in_list: bool,
    /// Which of its values is being read.
    step: Step,
    /// A hash of its `index` field, which may come after the strings that it tells apart.
    index: Option<u64>,
    /// The number of pieces that came before it.
    first_piece: usize,
}

enum Step {
    Position(usize),
    /// A hash of the key, once that has been read.
    Key(Option<u64>),
}

#[derive(Default)]
struct Texts(HashMap<Place, String>);

impl Texts {
    /// Adds the strings in any number of JSON values. It follows only quotes, brackets and commas. A
    /// parser would stop at what lists of tokens often hold: `-Infinity`, and half of an emoji.
    fn add_json(&mut self, mut json: &str, kind: Place) {
        let root = Places { by_keys: ROOT, exact: kind, along_list: kind };
        let (mut open, mut pieces) = (Vec::<Open>::new(), Vec::<(Places, &str)>::new());
        while let Some(start) = json.bytes().position(|byte| b"\"[]{},".contains(&byte)) {
            let length =
                if json[start..].starts_with('"') { string_length(&json[start..]) } else { 1 };
            let token;
            (token, json) = json[start..].split_at(length);
            match (token, open.last_mut()) {
                ("[" | "{", _) => {
                    let parent = open.last();
                    let child = Open {
                        places: parent.map_or(root, |parent| self.inside(parent)),
                        is_in_list: parent.is_some_and(|parent| {
                            parent.is_in_list || matches!(parent.step, Step::Position(_))
                        }),
                        step: if token == "[" { Step::Position(0) } else { Step::Key(None) },
                        index: None,
                        first_piece: pieces.len(),
                    };
                    open.truncate(DEEPEST);
                    open.push(child);
                }
                ("]" | "}", _) => {
                    if let Some(Open { index: Some(index), first_piece, .. }) = open.pop()
                        && open.len() < DEEPEST_INDEX
                    {
                        for (places, _) in &mut pieces[first_piece..] {
                            places.exact = self.below(places.exact, index);
                            places.along_list = self.below(places.along_list, index);
                        }
                    }
                }
                (",", Some(Open { step: Step::Position(position), .. })) => *position += 1,
                (",", Some(Open { step: Step::Key(key), .. })) => *key = None,
                (",", None) => {}
                (_, Some(Open { step: Step::Key(key @ None), index, .. })) => {
                    *key = Some(self.below(ROOT, token));
                    if token == "\"index\"" {
                        let value = json.trim_start_matches([':', ' ']);
                        let digits = value.split(|letter: char| !letter.is_ascii_digit()).next();
                        *index = Some(self.below(ROOT, digits));
                    }
                }
                (_, parent) => {
                    pieces.push((parent.map_or(root, |parent| self.inside(parent)), token))
                }
            }
            if open.is_empty() || pieces.len() == MOST_HELD {
                pieces.drain(..).for_each(|(places, quoted)| self.add_string(places, quoted));
                open.iter_mut().for_each(|open| open.first_piece = 0);
            }
        }
        pieces.into_iter().for_each(|(places, quoted)| self.add_string(places, quoted));
    }

    fn add_string(&mut self, Places { by_keys, exact, along_list }: Places, quoted: &str) {
        let piece = unquoted(quoted);
        self.add(by_keys, &piece);
        if exact != by_keys {
            self.add(exact, &piece);
        }
        if along_list != by_keys && along_list != exact {
            self.add(along_list, &piece);
        }
    }

    /// The places of the value that is being read in `parent`.
    fn inside(&self, parent: &Open) -> Places {
        let Places { by_keys, exact, along_list } = parent.places;
        match parent.step {
            Step::Key(key) => Places {
                by_keys: self.below(by_keys, key),
                exact: self.below(exact, key),
                along_list: self.below(along_list, key),
            },
            Step::Position(position) => {
                let below = |place| self.below(place, position.min(LAST_POSITION));
                let along_list = if parent.is_in_list { below(along_list) } else { along_list };
                Places { by_keys, exact: below(exact), along_list }
            }
        }
    }

    fn add(&mut self, place: Place, piece: &str) {
        let has_room = self.0.len() < MOST_HELD || self.0.contains_key(&place);
        self.0.entry(if has_room { place } else { ROOT }).or_default().push_str(piece);
    }

    fn below(&self, place: Place, step: impl Hash) -> Place {
        self.0.hasher().hash_one((place, step))
    }
}

/// The length of the string that `json` starts with, quotes included. A stray quote reaches only to
/// the end of its line.
fn string_length(json: &str) -> usize {
    let mut is_escaped = false;
    let is_last = |byte| {
        let is_last = byte == b'\n' || (byte == b'"' && !is_escaped);
        is_escaped = byte == b'\\' && !is_escaped;
        is_last
    };
    json.bytes().skip(1).position(is_last).map_or(json.len(), |last| last + 2)
}

/// The text of a JSON string. One that is not valid keeps its escapes.
fn unquoted(quoted: &str) -> Cow<'_, str> {
    let unescaped = quoted.contains('\\').then(|| serde_json::from_str(quoted).ok()).flatten();
    unescaped.map_or(quoted.trim_matches('"').into(), Cow::Owned)
}
