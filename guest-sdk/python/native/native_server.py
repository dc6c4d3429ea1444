"""Serves one function to the host on a loopback port, for `native: true`.

The host writes a line of JSON to standard input, and reads one back. The server ends when standard
input closes. See `host/systems/native.rs` for the other side.
"""

import asyncio
import functools
import hmac
import importlib
import inspect
import io
import json
import math
import os
import secrets
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from oloproof import CaseRecorder, TransientError
from oloproof.declarations import declared
from oloproof.systems import SystemDeclaration

LOG_KEPT_AT_EACH_END = 16_384

case_log: ContextVar[io.StringIO | None] = ContextVar("case_log", default=None)


class CaseOutput(io.TextIOWrapper):
    """Sends what is printed during a call to that case's log."""

    def write(self, text: str) -> int:
        log = case_log.get()
        return super().write(text) if log is None else log.write(text)


class App:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.declaration = declared(function, SystemDeclaration)
        self._function = function
        # One for all calls: an async client binds to the first loop that it meets.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        config = {**(self.declaration.config if self.declaration else {}), **request["config"]}
        call = CaseRecorder(
            config=config, attempt=request["attempt"], replicate=request["replicate"]
        )
        log, output, error = io.StringIO(), None, None
        case_log.set(log)
        try:
            with call:
                output = self._answer(json.loads(request["input"]))
        except TransientError as raised:
            wait_s = min(1e9, max(0.0, float(raised.retry_after or 0)))
            wait_ms = math.ceil(wait_s * 1000) if raised.retryable else None
            error = {"message": raised.summary, "is_transient": True, "retry_after_ms": wait_ms}
        except BaseException as raised:  # noqa: BLE001 - it costs this case, and not the server
            log.write(traceback_of(raised))
            error = {"message": summary(raised), "is_transient": False}
        finally:
            case_log.set(None)
        return {
            "output": output,
            "error": error,
            "usage": [asdict(usage) for usage in call.recorded_usage],
            "artifacts": [(kind, json.dumps(data)) for kind, data in call.recorded_artifacts],
            "log": shortened(log.getvalue()),
        }

    def _answer(self, case: Any) -> str:
        output = self._function(case)
        if inspect.isawaitable(output):
            output, raised = asyncio.run_coroutine_threadsafe(settle(output), self._loop).result()
            if raised:
                raise raised
        try:
            return json.dumps(output, allow_nan=False, ensure_ascii=False)
        except (TypeError, ValueError) as error:
            raise TypeError(f"the answer is not JSON: {error}") from None


async def settle(pending: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await pending, None
    except BaseException as raised:  # noqa: BLE001 - `sys.exit` would stop the loop for all cases
        return None, raised


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def traceback_of(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if frame.filename != __file__]
    shown.stack = traceback.StackSummary.from_list(frames)
    return "".join(shown.format())


def shortened(log: str) -> str:
    dropped = len(log) - 2 * LOG_KEPT_AT_EACH_END
    if dropped <= 0:
        return log
    note = f"\n[oloproof] log truncated: {dropped} characters left out\n"
    return log[:LOG_KEPT_AT_EACH_END] + note + log[-LOG_KEPT_AT_EACH_END:]


def encoded(document: object) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode(errors="replace")


def server_for(app: App, token: str) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            offered = self.headers.get("Authorization", "").encode()
            if not hmac.compare_digest(offered, f"Bearer {token}".encode()):
                self.send_error(401)
                return
            body = encoded(
                app.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024

    return Server(("127.0.0.1", 0), Handler)


def main() -> None:
    # The app gets neither of the host's pipes, not even through a library in C.
    from_host, to_host = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = CaseOutput(
        io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
    )
    order = json.loads(from_host.readline())
    threading.Thread(target=lambda: (from_host.read(), os._exit(0)), daemon=True).start()

    sys.path[:1] = order["folders"]
    # Bytecode is matched to its source by a time in whole seconds, so a quick edit could be missed.
    sys.dont_write_bytecode = True
    module, _, path = order["callable"].partition(":")
    try:
        function: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        if not callable(function):
            raise TypeError(f"{module}.{path} is a {type(function).__name__}, not a function")
    except BaseException as error:  # noqa: BLE001 - the host shows it
        to_host.write(encoded({"failed": f"{summary(error)}\n{traceback_of(error)}"}) + b"\n")
        return
    app, token = App(function), secrets.token_hex()
    server = server_for(app, token)
    timeout_s = app.declaration.timeout_s if app.declaration else None
    ready = {"port": server.server_port, "token": token, "timeout_s": timeout_s}
    to_host.write(encoded({"ready": ready}) + b"\n")
    server.serve_forever()


if __name__ == "__main__":
    main()
