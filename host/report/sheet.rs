//! A sheet of answers for a person to label. The judge's verdicts are left out, so as not to sway them.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use csv::{QuoteStyle, Writer, WriterBuilder};
use serde_json::Value;

use crate::evidence::{Case, printable, shortened};
use crate::project::SheetKey;

const CANNOT_WRITE: &str = "cannot write the sheet";
/// Excel spills a cell of more than 32,767 UTF-16 units into the next rows.
const LONGEST_CELL: usize = 16_000;

pub struct Sheet(Writer<File>);

impl Sheet {
    pub fn start(mut file: File) -> Result<Self> {
        // Without the mark, Excel does not read UTF-8.
        file.write_all("\u{feff}".as_bytes()).context(CANNOT_WRITE)?;
        let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(file);
        let header =
            ["scenario_id", "input", "expected", "output", "criterion", "passed", "note", "key"];
        writer.write_record(header).context(CANNOT_WRITE)?;
        Ok(Self(writer))
    }

    pub fn add(
        &mut self,
        key: &SheetKey,
        criterion: &str,
        case: &Case,
        output: &Value,
    ) -> Result<()> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let expected = case.expected.as_ref().map(text).unwrap_or_default();
        let cells = [
            &case.id,
            &text(&case.input),
            &expected,
            &text(output),
            criterion,
            "",
            "",
            &key.to_string(),
        ];
        self.0.write_record(cells.map(inert)).context(CANNOT_WRITE)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.flush().context(CANNOT_WRITE)
    }
}

/// The apostrophe keeps a spreadsheet from taking the cell for a formula.
fn inert(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(printable).collect();
    let cell = shortened(&lines.join("\n"), LONGEST_CELL).to_string();
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell }
}
