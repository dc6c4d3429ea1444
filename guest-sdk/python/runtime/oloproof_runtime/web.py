"""Requests over `wasi:http`, and `urllib.request` on top of them, since the sandbox has no sockets."""

import contextlib
import http.client
import io
import urllib.error
import urllib.request
import urllib.response
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler
from wit_world.imports import wasi_http_types as wasi

from .event_loop import until_ready

# The most that WASI lets one blocking write take.
WRITE_BYTES = 4096
READ_BYTES = 1 << 20
# The host manages the connection.
NOT_SENT = ("host", "connection", "keep-alive", "transfer-encoding")

has_sent = False


class Request(NamedTuple):
    method: str
    url: str
    headers: Iterable[tuple[str | bytes, object]]
    body: bytes
    timeout_s: object


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


def install() -> None:
    """The host does the TLS, so one handler serves both schemes."""
    handler: Any = urllib.request.HTTPHandler
    handler.http_open = handler.https_open = lambda _self, request: _open(request)
    handler.https_request = handler.http_request


def send(request: Request) -> Response:
    with _start(request) as pending:
        with pending.subscribe() as ready:
            ready.block()
        return _finish(pending)


async def send_async(request: Request) -> Response:
    with _start(request) as pending:
        with pending.subscribe() as ready:
            await until_ready(ready)
        return _finish(pending)


def joined(data: Any) -> bytes:
    """A body that is given as bytes, text, a file or pieces."""
    if hasattr(data, "read"):
        data = data.read()
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    return b"".join(map(joined, data or ()))


def _open(request: urllib.request.Request) -> urllib.response.addinfourl:
    url = f"{request.type}://{request.host}{request.selector}"
    status, fields, body = send(
        Request(
            request.get_method(), url, request.header_items(), joined(request.data), request.timeout
        )
    )
    headers = http.client.HTTPMessage()
    for name, value in fields:
        headers[name] = value
    received = urllib.response.addinfourl(io.BytesIO(body), headers, request.full_url, status)
    reason = http.client.responses.get(status, "")
    vars(received).update(
        msg=reason, reason=reason, getheader=headers.get, getheaders=headers.items
    )
    return received


def _start(request: Request) -> wasi.FutureIncomingResponse:
    global has_sent
    has_sent = True
    headers = wasi.Fields()
    for written, value in request.headers:
        name = written.decode() if isinstance(written, bytes) else written
        if name.lower() not in NOT_SENT:
            try:
                headers.append(name, value if isinstance(value, bytes) else str(value).encode())
            except Err:
                raise ValueError(f"the header {name} cannot be sent") from None
    scheme, authority, path, query, _ = urlsplit(request.url)
    try:
        outgoing = wasi.OutgoingRequest(headers)
        outgoing.set_method(wasi.Method_Other(request.method))
        outgoing.set_scheme(wasi.Scheme_Https() if scheme == "https" else wasi.Scheme_Http())
        outgoing.set_authority(authority)
        outgoing.set_path_with_query((path or "/") + (f"?{query}" if query else ""))
        options = wasi.RequestOptions()
        if isinstance(request.timeout_s, int | float):
            options.set_first_byte_timeout(int(min(max(request.timeout_s, 0), 1e6) * 1e9))
        body = outgoing.body()
        pending = outgoing_handler.handle(outgoing, options)
    except Err as error:
        raise _failure(error.value) from None
    # If the host has refused the request, the response says why.
    with contextlib.suppress(Err):
        with body.write() as stream:
            for start in range(0, len(request.body), WRITE_BYTES):
                stream.blocking_write_and_flush(request.body[start : start + WRITE_BYTES])
        wasi.OutgoingBody.finish(body, None)
    return pending


def _finish(pending: wasi.FutureIncomingResponse) -> Response:
    outcome: Any = pending.get()
    if isinstance(outcome.value, Err):
        raise _failure(outcome.value.value)
    with outcome.value.value as response:
        with response.headers() as fields:
            headers = [(name, value.decode("latin-1")) for name, value in fields.entries()]
        pieces = []
        # The host has the whole body already, so the only way for a read to fail is at its end.
        with response.consume() as body, body.stream() as stream, contextlib.suppress(Err):
            while True:
                pieces.append(stream.blocking_read(READ_BYTES))
        return Response(response.status(), headers, b"".join(pieces))


def _failure(code: object) -> OSError:
    cause = type(code).__name__.removeprefix("ErrorCode_")
    if cause == "HttpResponseTimeout":
        return TimeoutError("timed out")
    return urllib.error.URLError(cause if code else "the URL is not valid")
