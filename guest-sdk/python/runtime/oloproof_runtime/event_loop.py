"""asyncio without sockets or threads."""

import asyncio
import time
import warnings
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from inspect import isawaitable
from typing import Any


class Sleeper:
    """Stands in for a selector. With no I/O to wait for, only a timer can wake a task."""

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("deadlock: every task is waiting, and nothing can wake one")
        if timeout > 0:
            time.sleep(timeout)
        return []


class EventLoop(asyncio.BaseEventLoop):
    _selector = Sleeper()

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
