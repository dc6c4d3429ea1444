//! Clocks and sleeping.

use std::time::{Duration, SystemTime};

use crate::platform;

/// Waits, without holding up any other case. The wait counts towards `timeout_s`.
pub fn sleep(duration: Duration) {
    platform::sleep(duration);
}

/// The date and time.
pub fn now() -> SystemTime {
    platform::now()
}

/// A moment on a clock that never goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(platform::monotonic())
    }

    pub fn elapsed(self) -> Duration {
        platform::monotonic().saturating_sub(self.0)
    }
}
