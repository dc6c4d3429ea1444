"""`httpx`, `httpx2` and `requests` over `wasi:http`, since the sandbox has no sockets."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from http.client import HTTPMessage, responses
from types import SimpleNamespace
from typing import Any
from urllib.error import URLError

from . import web
from .web import Request, Response

# While this is set, it answers every request, and nothing is sent.
pretended_reply: Callable[[Request], Response] | None = None


@contextlib.contextmanager
def _errors_as(timeout: type[Exception], connection: type[Exception]) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise timeout(str(error)) from None
    except URLError as error:
        raise connection(str(error.reason)) from None


def patch_httpx(module: Any) -> None:
    httpx = sys.modules[module.__name__.partition(".")[0]]

    def outgoing(request: Any, body: bytes) -> Request:
        timeout = request.extensions.get("timeout", {}).get("read")
        return Request(request.method, str(request.url), request.headers.raw, body, timeout)

    def incoming(response: Response) -> Any:
        stream = httpx.ByteStream(response.body)
        return httpx.Response(response.status, headers=response.headers, stream=stream)

    def send(_self: object, request: Any) -> Any:
        with _errors_as(httpx.ReadTimeout, httpx.ConnectError):
            return incoming((pretended_reply or web.send)(outgoing(request, request.read())))

    async def send_async(_self: object, request: Any) -> Any:
        ours = outgoing(request, await request.aread())
        with _errors_as(httpx.ReadTimeout, httpx.ConnectError):
            return incoming(
                pretended_reply(ours) if pretended_reply else await web.send_async(ours)
            )

    def nothing(*_: Any, **__: Any) -> None:
        pass

    # Without their pool of connections, these need no more than their base classes do.
    for transport in (module.HTTPTransport, module.AsyncHTTPTransport):
        transport.__init__ = nothing
        for name in ("__enter__", "__exit__", "close", "__aenter__", "__aexit__", "aclose"):
            if name in vars(transport):
                delattr(transport, name)
    module.HTTPTransport.handle_request = send
    module.AsyncHTTPTransport.handle_async_request = send_async


def patch_requests(module: Any) -> None:
    urllib3 = sys.modules["urllib3"]

    def send(self: Any, request: Any, stream: bool = False, timeout: Any = None, **_: Any) -> Any:
        seconds = timeout[1] if isinstance(timeout, tuple) else timeout
        body = web.joined(request.body)
        with _errors_as(module.ReadTimeout, module.ConnectionError):
            response = web.send(
                Request(request.method, request.url, request.headers.items(), body, seconds)
            )
        # Cookies are read from the response of `http.client`.
        message = HTTPMessage()
        for name, value in response.headers:
            message[name] = value
        original = SimpleNamespace(msg=message, isclosed=lambda: True, close=lambda: None)
        raw = urllib3.HTTPResponse(
            io.BytesIO(response.body),
            urllib3.HTTPHeaderDict(response.headers),
            response.status,
            reason=responses.get(response.status, ""),
            preload_content=False,
            original_response=original,
        )
        return self.build_response(request, raw)

    module.HTTPAdapter.send = send
