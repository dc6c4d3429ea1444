//! Keeps the time that a guest waits for a core off its clock.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures_util::task::AtomicWaker;

use super::Egress;

/// Stops a call's clock when the call is woken.
struct Queue {
    egress: Arc<dyn Egress>,
    task: AtomicWaker,
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        // Once the call has ended there is no task, and a late wake must not stop the clock.
        if let Some(task) = self.task.take() {
            self.egress.clock().set_queued(true);
            task.wake();
        }
    }
}

/// Starts the clock for good, however the call ends.
struct Leave(Arc<Queue>);

impl Drop for Leave {
    fn drop(&mut self) {
        self.0.task.take();
        self.0.egress.clock().set_queued(false);
    }
}

/// Runs `call` with the clock of `egress` stopped from each time it is woken until it runs.
pub async fn without_queueing<T>(egress: Arc<dyn Egress>, call: impl Future<Output = T>) -> T {
    let Leave(queue) = &Leave(Arc::new(Queue { egress, task: AtomicWaker::new() }));
    let (waker, mut call) = (Waker::from(queue.clone()), pin!(call));
    poll_fn(|context| {
        queue.egress.clock().set_queued(false);
        queue.task.register(context.waker());
        call.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await
}

/// Gives other tasks their turn. The clock is stopped at once, since tokio wakes a task that yields
/// only after the others have run.
pub async fn yield_core(egress: Arc<dyn Egress>) {
    let _pause = egress.clock().pause();
    tokio::task::yield_now().await;
}
