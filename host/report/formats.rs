//! What a report format is, and the data that it is written from.

use std::io::Write;

use anyhow::Result;

use super::RankingReport;
use crate::app::Summary;
use crate::store::Store;

/// One way of writing a [`Report`] or a [`RankingReport`].
pub struct Format {
    pub name: &'static str,
    pub destination: Destination,
    /// Whether CI shows it as a check that passes or fails.
    pub is_a_check: bool,
    /// Writes a run or a comparison, if the format has a form for one.
    pub write: Option<WriteRun>,
    pub write_ranking: Option<WriteRanking>,
}

type WriteRun = fn(&Report, &mut dyn Write) -> Result<()>;
type WriteRanking = fn(&RankingReport, &mut dyn Write) -> Result<()>;

/// Where a format is written.
pub enum Destination {
    /// Standard output, for `--summary NAME`.
    Stdout,
    /// A file, for `--NAME FILE`. One that starts with `signature` is an earlier report, which may
    /// be replaced.
    File { help: &'static str, signature: &'static str },
}

/// The data from which every format is written.
pub struct Report<'a> {
    pub store: &'a Store,
    pub summary: &'a Summary,
    /// The exit code of the command.
    pub exit_code: u8,
    /// Whether inputs, outputs, rationales and error messages may be shown.
    pub with_content: bool,
}
