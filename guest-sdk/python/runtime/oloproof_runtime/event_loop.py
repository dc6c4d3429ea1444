"""asyncio without sockets or threads."""

import asyncio
import time
import warnings
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from inspect import isawaitable
from typing import Any

from wit_world.imports import monotonic_clock, poll

MOST_TURNS_WITHOUT_POLLING = 100

# The requests that tasks are waiting for.
_awaited: dict[asyncio.Future[None], poll.Pollable] = {}


async def until_ready(pollable: poll.Pollable) -> None:
    future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    _awaited[future] = pollable
    try:
        await future
    finally:
        del _awaited[future]


class Selector:
    """Waits for a timer or a response, which are all that can wake a task."""

    _turns_without_polling = 0

    def select(self, timeout: float | None) -> list[object]:
        futures = [future for future in _awaited if not future.done()]
        if not futures:
            if timeout is None:
                raise RuntimeError("deadlock: every task is waiting, and nothing can wake one")
            if timeout > 0:
                time.sleep(timeout)
            return []
        # While other tasks can run, they go first, so that all their requests are sent together.
        if timeout == 0 and self._turns_without_polling < MOST_TURNS_WITHOUT_POLLING:
            self._turns_without_polling += 1
            return []
        self._turns_without_polling = 0
        nanoseconds = int((86_400 if timeout is None else timeout) * 1e9)
        with monotonic_clock.subscribe_duration(nanoseconds) as timer:
            for index in poll.poll([*(_awaited[future] for future in futures), timer]):
                if index < len(futures):
                    futures[index].set_result(None)
        return []


class EventLoop(asyncio.BaseEventLoop):
    _selector = Selector()

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor[*Arguments, Result](
        self, executor: Any, func: Callable[[*Arguments], Result], *args: *Arguments
    ) -> asyncio.Future[Result]:
        """Runs the function on the only thread there is."""

        async def inline() -> Result:
            return func(*args)

        return self.create_task(inline())


def install() -> None:
    """Makes the project's own `asyncio.run` use this loop too."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        asyncio.get_event_loop_policy().new_event_loop = EventLoop  # type: ignore[method-assign]


# One for the life of the instance: a project's lock or queue binds to the first that it meets.
_RUNNER = asyncio.Runner()


def resolve(value: Any) -> Any:
    """What a function returned or, if it is async, what it comes to."""

    async def wait(pending: Awaitable[Any]) -> Any:
        return await pending

    return _RUNNER.run(wait(value), context=copy_context()) if isawaitable(value) else value
