//! The live view of a ranking.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState, ProgressStyle};

use super::Channel;
use super::live::REDRAW;
use super::table::Table;
use crate::evidence::{printable, shortened};
use crate::platform::{Standing, Standings, locked};

/// The lines of the screen that are not rows of systems.
const OTHER_LINES: usize = 8;
/// The columns of the screen that are not a system's name.
const OTHER_COLUMNS: usize = 54;

/// Draws on standard error until it is dropped, and then leaves nothing behind.
pub struct StandingsView(ProgressBar);

impl StandingsView {
    /// Starts the view. Returns `None` unless standard error is a terminal that can be redrawn.
    pub fn start(standings: Arc<Mutex<Standings>>) -> Option<Self> {
        let target = Some(ProgressDrawTarget::stderr()).filter(|target| !target.is_hidden())?;
        let style = ProgressStyle::with_template("{frame}\n        \r")
            .expect("the template is valid")
            .with_key("frame", move |_: &ProgressState, out: &mut dyn Write| {
                let _ = out.write_str(&draw(&locked(&standings)));
            });
        let bar = ProgressBar::with_draw_target(None, target)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(REDRAW);
        Some(Self(bar))
    }

    /// Takes the view off the screen while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

fn draw(Standings { metric, unit, lower_is_better, cases, systems }: &Standings) -> String {
    let (rows, columns) = Term::stderr().size();
    let mean =
        |system: &Standing| (system.observed > 0).then(|| system.sum / system.observed as f64);
    let key = |system: &Standing| {
        mean(system).map_or(f64::MAX, |mean| if *lower_is_better { mean } else { -mean })
    };
    let mut sorted = Vec::from_iter(systems);
    sorted.sort_by(|left, right| key(left).total_cmp(&key(right)));
    sorted.truncate(usize::from(rows).saturating_sub(OTHER_LINES).max(1));
    let mut table = Table::new(["System", "So far", "Cases", "Missing", "State"]);
    for system in &sorted {
        table.row([
            &shortened(&system.name, usize::from(columns).saturating_sub(OTHER_COLUMNS).max(8)),
            &mean(system).map(|mean| unit.estimate(mean)).unwrap_or_default(),
            &format!("{}/{cases}", system.finished),
            &system.missing.to_string(),
            system.state,
        ]);
    }
    let shown = format!(
        "{} of {} systems, by {}; provisional, and not a ranking.",
        sorted.len(),
        systems.len(),
        printable(metric)
    );
    [table.lines(Channel::Stderr.width()).join("\n"), shown].join("\n")
}
