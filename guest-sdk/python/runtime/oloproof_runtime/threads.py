"""Running what would go to a pool of threads on the only thread there is."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def install() -> None:
    setattr(ThreadPoolExecutor, "submit", _submit)  # noqa: B010 - it is a method


def _submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        with _outside_any_loop():
            if not hasattr(pool, "_has_started"):
                pool._create_worker_context().initialize()
                pool._has_started = True
            future.set_result(function(*args, **kwargs))
    except Exception as error:  # noqa: BLE001 - the future raises it
        future.set_exception(error)
    return future


@contextlib.contextmanager
def _outside_any_loop() -> Iterator[None]:
    """A real worker has no running loop or task, and so may start its own."""
    loop: Any = asyncio._get_running_loop()
    task = loop and asyncio.current_task()
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)


def patch_anyio(module: Any) -> None:
    async def run(function: Callable[..., Any], args: tuple[Any, ...], *_: Any, **__: Any) -> Any:
        return function(*args)

    module.AsyncIOBackend.run_sync_in_worker_thread = staticmethod(run)
