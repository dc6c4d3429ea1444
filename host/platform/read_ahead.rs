//! Making items on a second thread, while the first one uses them.

use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Context, Result};

/// The size of the batches that cross between the threads. At most four exist at once.
const BATCH_BYTES: usize = 128 << 10;
/// The stack of a thread is as large as the main thread's, since parsers recurse.
pub const STACK_BYTES: usize = 8 << 20;

/// Visits in order the items of the iterator that `start` makes, up to the first error.
pub fn read_ahead<T: Send, Items: Iterator<Item = Result<T>>>(
    start: impl FnOnce() -> Result<Items> + Send,
    bytes_of: fn(&T) -> usize,
    visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(2);
        let read = move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let outcome = start()?.try_for_each(|item| {
                bytes += item.as_ref().map_or(0, bytes_of);
                batch.push(item?);
                if bytes > BATCH_BYTES {
                    bytes = 0;
                    sender
                        .send(std::mem::take(&mut batch))
                        .ok()
                        .context("the visitor has stopped")?;
                }
                Ok(())
            });
            let _ = sender.send(batch);
            outcome
        };
        let reader = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read)?;
        batches.into_iter().flatten().try_for_each(visit)?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
