//! `-v`: the host's `tracing` events, on standard error.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::evidence::printable;
use crate::report::Channel;

/// Starts printing diagnostics, if `-v` was given at all.
pub fn show(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer().with_timer(uptime()).with_writer(|| Line);
    // Show only our own events: those of the HTTP libraries can hold headers, and so secrets.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("oloproof", level))
        .init();
}

/// A writer that escapes each event before printing it, since it may quote a case or a server.
struct Line;

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = printable(String::from_utf8_lossy(event).trim()) + "\n";
        Channel::Stderr.print(&line).map(|()| event.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
