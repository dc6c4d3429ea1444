//! Turns a guest's crash into a failure that says what happened.

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use super::limits::{LimitExceeded, MOST_HOST_RESOURCES};
use crate::evidence::{Failure, FailureKind, shortened};
use crate::project::Limits;

/// The length to which any message from a guest is shortened.
pub const LONGEST_MESSAGE: usize = 4000;

/// The texts by which to recognise errors for which wasmtime has no public type. The tests of
/// hostile guests meet each of them.
const COPY_TOO_LARGE: &str = "fuel allocated for hostcalls";
const RESOURCE_LIMITS: [&str; 3] =
    ["resource limit exceeded", "handle limit exceeded", "exceeds limit"];

pub fn timed_out(limits: &Limits) -> Failure {
    let message = format!("timed out after {} s (`timeout_s`)", limits.timeout.as_secs_f64());
    Failure::new(FailureKind::Timeout, message)
}

pub fn output_too_large(limits: &Limits) -> Failure {
    let message =
        format!("its output is too large: the limit is {} MB (`output_mb`)", limits.output_mb);
    Failure::new(FailureKind::OutputLimit, message)
}

/// The failure that an error stands for, if it is one that a guest is known to cause.
pub fn recognise(error: &wasmtime::Error, panic: Option<&str>, limits: &Limits) -> Option<Failure> {
    let cause = error.root_cause().to_string();
    let (kind, message) = if let Some(LimitExceeded::Memory) = error.downcast_ref() {
        let message =
            format!("went over the memory limit of {} MB (`memory_mb`)", limits.memory_mb);
        (FailureKind::MemoryLimit, message)
    } else if error.is::<LimitExceeded>() || cause.contains(COPY_TOO_LARGE) {
        return Some(output_too_large(limits));
    } else if let Some(I32Exit(code)) = error.downcast_ref() {
        (FailureKind::Exit, format!("exited with code {code} instead of answering"))
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        let message =
            format!("went over a resource limit: more than {MOST_HOST_RESOURCES} open handles");
        (FailureKind::ResourceLimit, message)
    } else if RESOURCE_LIMITS.iter().any(|limit| cause.contains(limit)) {
        (FailureKind::ResourceLimit, format!("went over a resource limit: {cause}"))
    } else {
        match (error.downcast_ref::<Trap>()?, panic) {
            (Trap::StackOverflow, _) => (FailureKind::StackOverflow, "overflowed its stack".into()),
            (_, Some(panic)) => {
                (FailureKind::Panic, format!("panicked: {}", shortened(panic, LONGEST_MESSAGE)))
            }
            // Rust and C keep part of their stack in linear memory, with no guard below it.
            (Trap::MemoryOutOfBounds, None) => (
                FailureKind::Trap,
                "trapped: out of bounds memory access, from a bad pointer or endless recursion"
                    .into(),
            ),
            (_, None) => return Some(trapped(&cause)),
        }
    };
    Some(Failure::new(kind, message))
}

pub fn trapped(cause: &str) -> Failure {
    let cause = shortened(cause.trim_start_matches("wasm trap: "), LONGEST_MESSAGE);
    Failure::new(FailureKind::Trap, format!("trapped: {cause}"))
}
