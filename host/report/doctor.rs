//! The text of `doctor`.

use crate::evidence::printable;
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

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
