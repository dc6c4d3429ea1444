"""The test guest's orders, for the table of behaviours."""

import asyncio
import os
import random
import time

from oloproof import TransientError, current_case, system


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
        case "random":
            return random.random()
        case "spin":
            while True:
                pass
    return None


@system(name="test-guest", version="1.0.0")
async def answer(order):
    started = time.time_ns() // 1000
    await asyncio.sleep(order.get("sleep_ms", 0) / 1000)
    found = obey(order.get("mode"), order.get("with"))
    if current_case().attempt <= order.get("fail_times", 0):
        print(f"attempt {current_case().attempt} failed at {time.time_ns() // 1000}")
        wait_ms = order.get("retry_after_ms")
        options = {"retryable": True} if order.get("retryable") else {}
        raise TransientError(
            "provider timed out", retry_after=wait_ms and wait_ms / 1000, **options
        )
    return {
        "label": order["label"],
        "found": found,
        "attempt": current_case().attempt,
        "started": started,
        "ended": time.time_ns() // 1000,
    }
