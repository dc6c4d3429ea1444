//! The live view of a run's progress. Nothing is ever decided or stopped on its numbers.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState, ProgressStyle};
use unicode_width::UnicodeWidthStr;

use super::Channel;
use super::table::Table;
use crate::evidence::{Event, ExecutionStatus, Manifest, ProvisionalMetric};
use crate::stats::{Interval, percent};

const CAPTION: &str = "Provisional Wilson estimates over finished cases; not a decision.";
/// The view's layout. Indicatif pads the last line to the screen's edge, where the terminal's echo
/// of `^C` would wrap and leave a line of the view behind. The spaces before the return make that
/// padding fall short.
const TEMPLATE: &str = "{frame}\n{bar:50} {time_left}\n        \r";
pub(super) const REDRAW: Duration = Duration::from_millis(250);

/// Draws on standard error until it is dropped, and then leaves nothing behind.
pub struct LiveView {
    bar: ProgressBar,
    frame: Arc<Mutex<Frame>>,
}

struct Frame {
    done: u64,
    total: u64,
    cached: u64,
    errors: u64,
    metrics: Vec<ProvisionalMetric>,
}

impl LiveView {
    /// Starts the view. Returns `None` unless standard error is a terminal that can be redrawn.
    pub fn start(manifest: &Manifest) -> Option<Self> {
        let target = ProgressDrawTarget::stderr();
        if target.is_hidden() {
            return None;
        }
        let total = manifest.suite.cases;
        let rates = manifest.criteria.iter().filter(|criterion| criterion.score_range.is_none());
        let unstarted = rates.map(|criterion| ProvisionalMetric {
            metric: criterion.name.clone(),
            ..ProvisionalMetric::default()
        });
        let frame = Frame { done: 0, total, cached: 0, errors: 0, metrics: unstarted.collect() };
        let frame = Arc::new(Mutex::new(frame));
        let shown = frame.clone();
        let style = ProgressStyle::with_template(TEMPLATE)
            .expect("the template is valid")
            .with_key("frame", move |_: &ProgressState, out: &mut dyn Write| {
                if let Ok(frame) = shown.lock() {
                    let _ = out.write_str(&frame.draw(Channel::Stderr.width()));
                }
            })
            .with_key("time_left", |state: &ProgressState, out: &mut dyn Write| {
                if state.per_sec() > 0.0 {
                    let _ =
                        write!(out, "{} left", super::plan::duration(state.eta().as_secs_f64()));
                }
            });
        let bar = ProgressBar::with_draw_target(Some(total), target)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(REDRAW);
        Some(Self { bar, frame })
    }

    pub fn event(&self, event: &Event) {
        let Ok(mut frame) = self.frame.lock() else { return };
        match *event {
            Event::CaseExecuted { status, from_cache, .. } => {
                frame.done += 1;
                frame.cached += u64::from(from_cache);
                frame.errors += u64::from(status != ExecutionStatus::Ok);
                // Drawing locks the bar and then the frame, so release the frame to avoid a
                // deadlock.
                drop(frame);
                // A cached case takes no time, so it says nothing about the pace.
                if from_cache {
                    self.bar.dec_length(1);
                } else {
                    self.bar.inc(1);
                }
            }
            Event::ProvisionalMetrics { ref metrics, .. } => frame.metrics.clone_from(metrics),
            _ => {}
        }
    }
}

impl Frame {
    fn draw(&self, limit: Option<usize>) -> String {
        let mut table = Table::new(["Metric", "Estimate", "Provisional interval", "Cases"]);
        for metric in &self.metrics {
            let interval = Interval { lower: metric.wilson_lower, upper: metric.wilson_upper };
            table.row([
                &metric.metric,
                &metric.estimate.map(percent::estimate).unwrap_or_default(),
                &interval.lower.map(|_| percent::interval(interval)).unwrap_or_default(),
                &format!("{} observed · {} missing", metric.n_observed, metric.n_missing),
            ]);
        }
        let lines = table.lines(limit);
        let centred =
            |text: &str| " ".repeat(lines[0].width().saturating_sub(text.width()) / 2) + text;
        let Self { done, total, cached, errors, .. } = self;
        let heading = format!("{done}/{total} cases · {cached} cached · {errors} errors");
        [centred(&heading), lines.join("\n"), centred(CAPTION)].join("\n")
    }
}
