"""Answers cases one at a time with the project's function, for `native: true`.

The host writes a line of JSON to standard input for each case, and reads one back. The worker ends
when standard input closes. See `host/toolchain/python/worker.rs` for the other side.
"""

import atexit
import faulthandler
import functools
import importlib
import inspect
import io
import json
import math
import os
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from oloproof import CaseRecorder, Tool, ToolResult, TransientError
from oloproof.answers import answer_as_json
from oloproof.declarations import declared
from oloproof.systems import SystemDeclaration

if TYPE_CHECKING:
    import asyncio

# Written to standard error before each reply, so that the host knows where a case's log ends.
END_OF_LOG = b"\xff\x00oloproof\x00\xff"


class GatewayRecorder(CaseRecorder):
    """Reaches the environment's tools through the host's gateway."""

    def list_tools(self) -> list[Tool]:
        if "OLOPROOF_TOOLS_URL" not in os.environ:
            return super().list_tools()
        return [Tool(**tool) for tool in ask_gateway(None)]

    def call_tool(self, name: str, arguments: str) -> ToolResult:
        if "OLOPROOF_TOOLS_URL" not in os.environ:
            return super().call_tool(name, arguments)
        return ToolResult(
            **ask_gateway(json.dumps({"name": name, "arguments": arguments}).encode())
        )


def ask_gateway(body: bytes | None) -> Any:
    from urllib.request import Request, urlopen

    headers = {"Authorization": f"Bearer {os.environ['OLOPROOF_TOOLS_KEY']}"}
    with urlopen(Request(os.environ["OLOPROOF_TOOLS_URL"], body, headers)) as response:
        return json.load(response)


def reply_to(request: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    declaration = declared(function, SystemDeclaration)
    config = {**(declaration.config if declaration else {}), **request["config"]}
    call = GatewayRecorder(
        config=config, attempt=request["attempt"], replicate=request["replicate"]
    )
    output, error = None, None
    try:
        with call:
            output = answer(function, json.loads(request["input"]))
    except TransientError as raised:
        wait_s = min(1e9, max(0.0, float(raised.retry_after or 0)))
        wait_ms = math.ceil(wait_s * 1000) if raised.retryable else None
        error = {"message": raised.summary, "is_transient": True, "retry_after_ms": wait_ms}
    except BaseException as raised:  # noqa: BLE001 - it costs this case, and not the worker
        os.write(2, traceback_of(raised).encode(errors="backslashreplace"))
        error = {"message": summary(raised), "is_transient": False}
    return {
        "output": output,
        "error": error,
        "usage": [asdict(usage) for usage in call.recorded_usage],
        "artifacts": [(kind, json.dumps(data)) for kind, data in call.recorded_artifacts],
    }


def answer(function: Callable[..., Any], case: Any) -> str:
    output = function(case)
    if inspect.isawaitable(output):
        output = event_loop().run_until_complete(awaited(output))
    return answer_as_json(output)


@functools.cache
def event_loop() -> "asyncio.AbstractEventLoop":
    """One loop for all calls, since an async client binds to the first that it meets."""
    import asyncio

    return asyncio.new_event_loop()


async def awaited(pending: Awaitable[Any]) -> Any:
    return await pending


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def traceback_of(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if frame.filename != __file__]
    shown.stack = traceback.StackSummary.from_list(frames)
    return "".join(shown.format())


def exit_despite_threads() -> None:
    """Runs the exit handlers even if a thread never ends. Python would wait for it first."""

    def leave() -> None:
        atexit.unregister(timer.cancel)
        atexit._run_exitfuncs()
        os._exit(0)

    timer = threading.Timer(1, leave)
    timer.daemon = True
    atexit.register(timer.cancel)
    timer.start()


def main() -> None:
    # The app gets neither of the host's pipes, not even through a library in C.
    from_host, to_host = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
    )
    faulthandler.enable()
    log = os.dup(2)

    def send(document: object) -> None:
        os.write(log, END_OF_LOG)
        to_host.write(json.dumps(document, ensure_ascii=False).encode(errors="replace") + b"\n")
        to_host.flush()

    order = json.loads(from_host.readline())
    sys.path[:1] = order["folders"]
    # Bytecode is matched to its source by a time in whole seconds, so a quick edit could be missed.
    sys.dont_write_bytecode = True
    module, _, path = order["callable"].partition(":")
    try:
        function: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        if not callable(function):
            raise TypeError(f"{module}.{path} is a {type(function).__name__}, not a function")
    except BaseException as error:  # noqa: BLE001 - the host shows it
        send({"failed": f"{summary(error)}\n{traceback_of(error)}"})
        return
    declaration = declared(function, SystemDeclaration)
    send({"ready": {"timeout_s": declaration.timeout_s if declaration else None}})
    for line in from_host:
        send(reply_to(json.loads(line), function))
    exit_despite_threads()


if __name__ == "__main__":
    main()
