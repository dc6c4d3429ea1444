"""Making one pretended call with each SDK, since its first call imports and builds a great deal."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

from . import transports
from .event_loop import resolve
from .web import Request, Response

MESSAGES = [{"role": "user", "content": "Hello"}]
TEXT = {"type": "text", "text": "Hello"}
CALL = {"id": "a", "type": "function", "function": {"name": "a", "arguments": "{}"}}
MESSAGE = {"role": "assistant", "content": "Hello", "tool_calls": [CALL]}
OUTPUT = {"type": "message", "role": "assistant", "content": [{**TEXT, "type": "output_text"}]}
# One reply that every API can read.
REPLY = {
    "choices": [{"index": 0, "finish_reason": "stop", "message": MESSAGE, "delta": MESSAGE}],
    "content": [TEXT],
    "output": [OUTPUT],
    "data": [{"index": 0, "embedding": [0.5]}],
    "usage": {"prompt_tokens": 1, "input_tokens": 1},
}


def rehearse() -> None:
    transports.pretended_reply = _reply
    for name, kinds, calls in (
        ("openai", ("OpenAI", "AsyncOpenAI"), OPENAI),
        ("anthropic", ("Anthropic", "AsyncAnthropic"), ANTHROPIC),
    ):
        for kind in kinds if name in sys.modules else ():
            for call in calls:
                with contextlib.suppress(Exception):
                    resolve(call(getattr(sys.modules[name], kind)(api_key="none", max_retries=0)))
    transports.pretended_reply = None


def _reply(request: Request) -> Response:
    if json.loads(request.body).get("stream"):
        events = f"data: {json.dumps(REPLY)}\n\n"
        return Response(200, [("content-type", "text/event-stream")], events.encode())
    return Response(200, [("content-type", "application/json")], json.dumps(REPLY).encode())


OPENAI: list[Callable[[Any], object]] = [
    lambda client: client.chat.completions.create(model="m", messages=MESSAGES),
    lambda client: client.chat.completions.parse(model="m", messages=MESSAGES),
    lambda client: list(client.chat.completions.create(model="m", messages=MESSAGES, stream=True)),
    lambda client: client.responses.create(model="m", input="Hello"),
    lambda client: client.embeddings.create(model="m", input="Hello"),
]
ANTHROPIC: list[Callable[[Any], object]] = [
    lambda client: client.messages.create(model="m", max_tokens=1, messages=MESSAGES),
]
