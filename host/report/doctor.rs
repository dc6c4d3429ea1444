//! The text of `doctor` and `clean`.

use super::run::run_line;
use crate::app::Cleanup;
use crate::evidence::{count_of, printable};
use crate::toolchain::doctor::{Cache, DoctorReport, ToolStatus};

pub fn text(survey: &DoctorReport) -> String {
    let mut lines =
        vec!["Toolchains. A built component needs none, and each language only its own.".into()];
    for ToolStatus { language, name, found, fix } in &survey.tools {
        let state =
            found.clone().unwrap_or(format!("missing: {}", fix.as_deref().unwrap_or_default()));
        lines.push(format!("  {language:<10}  {name:<15}  {state}"));
    }
    lines.push("Caches. `oloproof clean --caches` empties them.".into());
    for Cache { path, holds, bytes } in &survey.caches {
        lines.push(format!("  {:>10}  {} ({holds})", megabytes(*bytes), path.display()));
    }
    lines.push(format!("Consent is kept in {}", survey.consent.display()));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

impl Cleanup {
    pub fn text(&self) -> String {
        let mut text =
            String::from(if self.is_empty() { "Nothing to remove.\n" } else { "This would go:\n" });
        if !self.runs.is_empty() {
            let runs = count_of(self.runs.len() as u64, "run");
            text += &format!("  {runs}, with the answers that no other run uses\n");
            text.extend(self.runs.iter().map(|run| format!("    {}\n", run_line(run))));
        }
        for Cache { path, holds, bytes } in &self.caches {
            let path = printable(&path.to_string_lossy());
            text += &format!("  {}: {holds}, in {path}\n", megabytes(*bytes));
        }
        if self.kept_cache_bytes > 0 {
            text += &format!("--caches would free {} more.\n", megabytes(self.kept_cache_bytes));
        }
        text
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
