"""Running what would go to a pool of threads on the only thread there is."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def install() -> None:
    setattr(ThreadPoolExecutor, "submit", _submit)  # noqa: B010 - it is a method


def _submit(
    _pool: object, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(function(*args, **kwargs))
    except Exception as error:  # noqa: BLE001 - the future raises it
        future.set_exception(error)
    return future


def patch_anyio(module: Any) -> None:
    async def run(function: Callable[..., Any], args: tuple[Any, ...], *_: Any, **__: Any) -> Any:
        return function(*args)

    module.AsyncIOBackend.run_sync_in_worker_thread = staticmethod(run)
