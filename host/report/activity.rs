//! Tells the user that slow set-up is under way.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Channel;
use crate::evidence::printable;

/// A progress notice: in a terminal, a spinner until it is dropped; elsewhere, one line on standard
/// error.
pub struct Activity {
    _spinner: ProgressBar,
}

impl Activity {
    pub fn start(words: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.expect("the template is valid"))
            .with_message(printable(words))
            .with_finish(ProgressFinish::AndClear);
        if spinner.is_hidden() {
            // A failure to print must not stop the work.
            let _ = Channel::Stderr.print(&format!("{}...\n", spinner.message()));
        } else {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self { _spinner: spinner }
    }
}
