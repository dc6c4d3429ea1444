//! Box tables, and text that is wrapped to fit a terminal.
//!
//! comfy-table is not used because it breaks a cell at one delimiter only. At 80 columns that gives
//! `INSUFFICIENT_EVIDENC` and `E`, and separates a count from its noun.

use unicode_width::UnicodeWidthStr;

use crate::evidence::printable;

const NARROWEST_COLUMN: usize = 8;

/// A table of text with box-drawing borders.
pub struct Table<const COLUMNS: usize> {
    /// The rows, starting with the header.
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(header: [&str; COLUMNS]) -> Self {
        Self { rows: vec![header.map(String::from)] }
    }

    pub fn row(&mut self, cells: [&str; COLUMNS]) {
        self.rows.push(cells.map(printable));
    }

    /// The lines of the table. Cells wrap if it would be wider than `limit`.
    pub fn lines(&self, limit: Option<usize>) -> Vec<String> {
        let widths = self.widths(limit.unwrap_or(usize::MAX));
        let rule = |left: &str, line: &str, cross: &str, right: &str| {
            format!("{left}{}{right}", widths.map(|width| line.repeat(width + 2)).join(cross))
        };
        let mut lines = vec![rule("┏", "━", "┳", "┓")];
        lines.extend(row_lines(&self.rows[0], widths, "┃"));
        lines.push(rule("┡", "━", "╇", "┩"));
        lines.extend(self.rows[1..].iter().flat_map(|row| row_lines(row, widths, "│")));
        lines.push(rule("└", "─", "┴", "┘"));
        lines
    }

    fn widths(&self, limit: usize) -> [usize; COLUMNS] {
        let mut widths = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        let borders = 3 * COLUMNS + 1;
        while widths.iter().sum::<usize>() + borders > limit {
            match widths.iter_mut().max() {
                Some(widest) if *widest > NARROWEST_COLUMN => *widest -= 1,
                _ => break,
            }
        }
        widths
    }
}

fn row_lines<const COLUMNS: usize>(
    row: &[String; COLUMNS],
    widths: [usize; COLUMNS],
    bar: &str,
) -> Vec<String> {
    let cells: Vec<Vec<&str>> =
        row.iter().zip(widths).map(|(cell, width)| wrap(cell, width, &["·", " _-"])).collect();
    let height = cells.iter().map(Vec::len).max().unwrap_or(0);
    let line = |index: usize| {
        let parts = cells.iter().zip(widths).map(|(cell, width)| {
            let text = cell.get(index).copied().unwrap_or_default();
            format!(" {text}{} {bar}", " ".repeat(width.saturating_sub(text.width())))
        });
        format!("{bar}{}", parts.collect::<String>())
    };
    (0..height).map(line).collect()
}

/// Wraps each line that is wider than `limit`, and indents the continuation. Tables are left as
/// they are.
pub fn folded(text: &str, limit: Option<usize>) -> String {
    let fold = |line: &str| {
        let words = line.trim_start();
        let Some(limit) = limit.filter(|limit| line.width() > *limit) else {
            return format!("{line}\n");
        };
        if line.starts_with(['┏', '┃', '┡', '│', '└']) {
            return format!("{line}\n");
        }
        let indent = &line[..line.len() - words.len()];
        let parts =
            wrap(words, limit.saturating_sub(indent.len() + 4).max(NARROWEST_COLUMN), &[" "]);
        format!("{indent}{}\n", parts.join(&format!("\n{indent}    ")))
    };
    text.lines().map(fold).collect()
}

/// Wraps text to `width`. `breaks` lists sets of characters to break after, in order of preference.
/// If none occurs, it breaks anywhere.
fn wrap<'a>(mut text: &'a str, width: usize, breaks: &[&str]) -> Vec<&'a str> {
    let mut lines = Vec::new();
    while text.width() > width {
        let ends = text.char_indices().map(|(at, letter)| at + letter.len_utf8());
        let Some(fitting) = ends.take_while(|&end| text[..end].width() <= width).last() else {
            break;
        };
        let head = &text[..fitting];
        let after = |marks: &&str| head.rmatch_indices(|letter| marks.contains(letter)).next();
        let end = breaks.iter().find_map(after).map_or(fitting, |(at, mark)| at + mark.len());
        lines.push(text[..end].trim_end());
        text = text[end..].trim_start();
    }
    lines.push(text);
    lines
}
