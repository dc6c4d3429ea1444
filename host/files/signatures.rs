//! How the reports that we write begin. Such a file may be replaced, and is never a source.

pub const JUNIT_SIGNATURE: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"oloproof\"";
pub const HTML_SIGNATURE: &str = "<!doctype html>\n<!-- An oloproof report -->";
pub const CSV_SIGNATURE: &str = "\u{feff}\"run_id\",\"scenario_id\",\"replicate\"";
const SHEET_SIGNATURE: &str = "\u{feff}\"scenario_id\",\"input\"";
pub const RANKING_SIGNATURE: &str = "\u{feff}\"name\",\"run_id\",\"status\"";
pub const REPORT_SIGNATURES: [&str; 5] =
    [RANKING_SIGNATURE, HTML_SIGNATURE, JUNIT_SIGNATURE, CSV_SIGNATURE, SHEET_SIGNATURE];
