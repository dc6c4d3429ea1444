//! Reports the error that ended a command.

use crate::decision::exit_code;
use crate::evidence::{BadInput, Halt, Stopped, printable};
use crate::report::{Channel, error_event};
use crate::store;

/// Prints an error, also as an event if `json` is set, and returns the exit code.
pub fn report(error: &anyhow::Error, json: bool) -> u8 {
    let (kind, label, code) = classify(error);
    let message = match error.downcast_ref::<BadInput>() {
        Some(bad_input) => bad_input.to_string(),
        None => {
            printable(&format!("{error:#}"))
                + &store::advice(error).map(|fix| format!("\n  fix: {fix}")).unwrap_or_default()
        }
    };
    // There is nowhere left to report a failure to print.
    let _ = Channel::Stderr.print(&format!("{label}: {message}\n"));
    if json {
        let _ = Channel::Stdout.print(&error_event(kind, &message, code));
    }
    code
}

fn classify(error: &anyhow::Error) -> (&'static str, &'static str, u8) {
    if error.is::<BadInput>() {
        ("configuration", "Configuration error", exit_code::BAD_INPUT)
    } else if error.is::<Stopped>() || error.is::<Halt>() {
        (RUN_STOPPED, "Stopped", exit_code::INCOMPLETE)
    } else if store::advice(error).is_some() {
        ("evidence", "Store error", exit_code::INCOMPLETE)
    } else {
        ("internal", "Error", exit_code::INCOMPLETE)
    }
}

pub const RUN_STOPPED: &str = "run_stopped";
