"""The test guest's orders, for the table of behaviours."""

import asyncio
import os
import random
import urllib.error
import urllib.request

from oloproof import Message, Tool, TransientError, ask, complete, current_case, system


def converse():
    messages = [Message("system", "Be brief"), {"role": "user", "content": "Add"}]
    settings = {
        "tools": [Tool("add", "Adds", {"type": "object"})],
        "tool_choice": "add",
        "format": {"type": "object"},
        "max_tokens": 50,
        "temperature": 0.5,
        "stop": ["END"],
    }
    first = complete("writer", messages, **settings)
    messages += [first.message, Message("tool", "3", tool_call_id=first.tool_calls[0].id)]
    return [first.tool_calls[0].arguments, complete("writer", messages, **settings).text]


def fetch(order):
    request = urllib.request.Request(order["url"], order["body"].encode(), {"x-guest": "1"})
    try:
        response = urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        body = response.read().decode()
        return {"status": response.status, "echo": response.headers["X-Echo"], "body": body}


def obey(mode, argument):
    call = current_case()
    match mode:
        case "config":
            return call.config
        case "env":
            return os.environ.get(argument)
        case "read":
            with open(argument, encoding="utf-8") as file:
                return file.read()
        case "fail":
            raise ValueError(argument)
        case "log":
            print(argument)
        case "usage":
            call.usage(
                input_tokens=argument["input"],
                output_tokens=argument["output"],
                cost_usd=argument["usd"],
            )
        case "artifact":
            call.artifact(argument, {"attempt": call.attempt})
        case "ask":
            return ask("writer", argument)
        case "converse":
            return converse()
        case "fetch":
            return fetch(argument)
        case "random":
            return random.random()
        case "spin":
            while True:
                pass
    return None


@system(name="test-guest", version="1.0.0")
async def answer(order):
    await asyncio.sleep(order.get("sleep_ms", 0) / 1000)
    found = obey(order.get("mode"), order.get("with"))
    if current_case().attempt <= order.get("fail_times", 0):
        wait_ms = order.get("retry_after_ms")
        options = {"retryable": True} if order.get("retryable") else {}
        raise TransientError(
            "provider timed out", retry_after=wait_ms and wait_ms / 1000, **options
        )
    return {"label": order["label"], "found": found, "attempt": current_case().attempt}
