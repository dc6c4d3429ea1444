//! Checks a CSV file's bytes on their way to the parser.
//!
//! The parser accepts any quoting, so a stray quote would silently swallow the rows after it. Nor
//! does it bound a row, or count lines reliably across CRLF and blank lines.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::LARGEST_ROW_MIB;

#[derive(Clone, Copy)]
pub enum Damage {
    UnclosedQuote,
    TextAfterQuote,
    RowTooLarge,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    RowStart,
    CellStart,
    Bare,
    Quoted,
    /// Just after a quote in a quoted cell: its end, or half of a doubled quote.
    QuoteSeen,
}

/// A reader that checks quoting and row sizes, and records the line on which each row starts.
pub struct Guard<R> {
    source: R,
    delimiter: u8,
    has_quoting: bool,
    state: State,
    previous: u8,
    line: u64,
    row_bytes: usize,
    /// The first line of each row that the parser has been given and has not yet returned.
    pub row_lines: VecDeque<u64>,
    /// The first problem found. Reading returns the valid bytes before it, and then fails.
    pub damage: Option<Damage>,
}

impl<R: Read> Guard<R> {
    pub fn new(source: R, delimiter: u8, has_quoting: bool) -> Self {
        Self {
            source,
            delimiter,
            has_quoting,
            state: State::RowStart,
            previous: 0,
            line: 1,
            row_bytes: 0,
            row_lines: VecDeque::new(),
            damage: None,
        }
    }

    fn step(&mut self, byte: u8) -> Result<(), Damage> {
        let ends_line = matches!(byte, b'\n' | b'\r');
        if self.state == State::RowStart && !ends_line {
            self.row_lines.push_back(self.line);
            self.row_bytes = 0;
        }
        self.line += u64::from(ends_line && (self.previous, byte) != (b'\r', b'\n'));
        self.previous = byte;
        self.state = match (self.state, byte) {
            (State::Quoted, b'"') => State::QuoteSeen,
            (State::Quoted, _) => State::Quoted,
            (State::RowStart | State::CellStart | State::QuoteSeen, b'"') if self.has_quoting => {
                State::Quoted
            }
            _ if ends_line => State::RowStart,
            _ if byte == self.delimiter => State::CellStart,
            (State::QuoteSeen, _) => return Err(Damage::TextAfterQuote),
            _ => State::Bare,
        };
        self.row_bytes += usize::from(self.state != State::RowStart);
        if self.row_bytes > LARGEST_ROW_MIB << 20 {
            return Err(Damage::RowTooLarge);
        }
        Ok(())
    }
}

impl<R: Read> Read for Guard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut sound = 0;
        if self.damage.is_none() {
            let length = self.source.read(buffer)?;
            if length == 0 && self.state == State::Quoted {
                self.damage = Some(Damage::UnclosedQuote);
            }
            while sound < length && self.damage.is_none() {
                self.damage = self.step(buffer[sound]).err();
                sound += usize::from(self.damage.is_none());
            }
        }
        match (sound, self.damage) {
            (0, Some(_)) => Err(io::ErrorKind::InvalidData.into()),
            _ => Ok(sound),
        }
    }
}
