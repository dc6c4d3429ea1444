//! What one instance may take from the host.

use wasmtime::ResourceLimiter;

use crate::evidence::Halt;

/// The most core instances in one component. An interpreter's component has dozens.
pub const MOST_INSTANCES: u32 = 256;
pub const MOST_TABLES: u32 = 64;
/// The most linear memories in one component. Each reserves 4 GiB of address space.
const MOST_MEMORIES: usize = 16;
/// The most handles on the host's side: streams, files, header sets, pollables.
pub const MOST_HOST_RESOURCES: usize = 512;
/// The most handles that the guest may make for its own resources.
pub const MOST_HANDLES: usize = 10_000;
pub const MOST_HEADER_BYTES: usize = 32 << 10;
pub const BODY_CHUNK_BYTES: usize = 64 << 10;
/// The largest body of a request or a response.
pub const LARGEST_BODY_BYTES: usize = 16 << 20;
/// The most bytes in all the bodies of one call.
pub const MOST_TRAFFIC_BYTES: usize = 64 << 20;
/// The most requests that one call has in flight. Further ones wait.
pub const MOST_IN_FLIGHT: usize = 8;
/// The most random bytes in one request, which the host serves without yielding.
pub const MOST_RANDOM_BYTES: u64 = 1 << 20;

/// A limit that our own callbacks enforce, by trapping.
#[derive(Debug, thiserror::Error)]
pub enum LimitExceeded {
    #[error("over the memory limit")]
    Memory,
    #[error("over the output limit")]
    Output,
}

/// One allowance for all of an instance's memories and tables. Wasmtime's own limiter would apply
/// its cap to each separately.
pub struct MemoryBudget {
    pub bytes_left: usize,
}

impl MemoryBudget {
    /// Takes `bytes` from the allowance. Going over it traps, since a guest that saw a mere refusal
    /// would die with no cause given, or give an answer that depends on the limit.
    fn grow(&mut self, bytes: usize, is_valid: bool) -> wasmtime::Result<bool> {
        let left = self.bytes_left.checked_sub(bytes).ok_or(LimitExceeded::Memory)?;
        if is_valid {
            self.bytes_left = left;
        }
        Ok(is_valid)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current), maximum.is_none_or(|most| desired <= most))
    }

    /// Halts the run. The guest kept to its limit, so the failure says nothing about the case.
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Halt::Hopeless(format!(
            "this machine has no more memory for a guest ({error}); lower `concurrency`, or raise `ulimit -v`"
        ))
        .into())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
        self.grow(bytes, maximum.is_none_or(|most| desired <= most))
    }

    fn instances(&self) -> usize {
        MOST_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MOST_TABLES as usize
    }

    fn memories(&self) -> usize {
        MOST_MEMORIES
    }
}
