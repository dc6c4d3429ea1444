"""`urllib.request` over `wasi:http`, since the sandbox has no sockets."""

import contextlib
import http.client
import io
import urllib.error
import urllib.request
import urllib.response
from collections.abc import Iterator
from typing import Any

from componentize_py_types import Err
from wit_world.imports import outgoing_handler
from wit_world.imports import wasi_http_types as wasi

# The most that WASI lets one blocking write take.
WRITE_BYTES = 4096
READ_BYTES = 1 << 20


def install() -> None:
    """The host does the TLS, so one handler serves both schemes."""
    handler: Any = urllib.request.HTTPHandler
    handler.http_open = handler.https_open = lambda _self, request: _open(request)
    handler.https_request = handler.http_request


def _open(request: urllib.request.Request) -> urllib.response.addinfourl:
    try:
        with _send(request) as pending:
            with pending.subscribe() as ready:
                ready.block()
            outcome: Any = pending.get()
        if isinstance(outcome.value, Err):
            raise outcome.value
    except Err as error:
        cause = type(error.value).__name__.removeprefix("ErrorCode_")
        if cause == "HttpResponseTimeout":
            raise TimeoutError("timed out") from None
        raise urllib.error.URLError(cause if error.value else "the URL is not valid") from None
    with outcome.value.value as response:
        return _received(response, request.full_url)


def _send(request: urllib.request.Request) -> wasi.FutureIncomingResponse:
    headers = wasi.Fields()
    for name, value in request.header_items():
        if name.lower() not in ("host", "connection", "transfer-encoding"):
            try:
                headers.append(name, value if isinstance(value, bytes) else str(value).encode())
            except Err:
                raise ValueError(f"the header {name} cannot be sent") from None
    outgoing = wasi.OutgoingRequest(headers)
    outgoing.set_method(wasi.Method_Other(request.get_method()))
    outgoing.set_scheme(wasi.Scheme_Https() if request.type == "https" else wasi.Scheme_Http())
    outgoing.set_authority(request.host)
    outgoing.set_path_with_query(request.selector or "/")
    options = wasi.RequestOptions()
    if isinstance(request.timeout, int | float):
        options.set_first_byte_timeout(int(min(max(request.timeout, 0), 1e6) * 1e9))

    body = outgoing.body()
    pending = outgoing_handler.handle(outgoing, options)
    # If the host has refused the request, the response says why.
    with contextlib.suppress(Err):
        with body.write() as stream:
            for piece in _pieces(request.data):
                for start in range(0, len(piece), WRITE_BYTES):
                    stream.blocking_write_and_flush(piece[start : start + WRITE_BYTES])
        wasi.OutgoingBody.finish(body, None)
    return pending


def _pieces(data: Any) -> Iterator[bytes]:
    if isinstance(data, bytes | bytearray | memoryview):
        yield bytes(data)
    elif data is not None:
        yield from map(bytes, [data.read()] if hasattr(data, "read") else data)


def _received(response: wasi.IncomingResponse, url: str) -> urllib.response.addinfourl:
    headers = http.client.HTTPMessage()
    with response.headers() as fields:
        for name, value in fields.entries():
            headers[name] = value.decode("latin-1")
    contents = io.BytesIO()
    # The host has the whole body already, so the only way for a read to fail is at its end.
    with response.consume() as body, body.stream() as stream, contextlib.suppress(Err):
        while True:
            contents.write(stream.blocking_read(READ_BYTES))
    contents.seek(0)
    received = urllib.response.addinfourl(contents, headers, url, response.status())
    reason = http.client.responses.get(response.status(), "")
    vars(received).update(
        msg=reason, reason=reason, getheader=headers.get, getheaders=headers.items
    )
    return received
