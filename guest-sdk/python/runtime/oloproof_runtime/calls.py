"""What every call to the project's code has in common: its records, and how it can end."""

import json
import math
import os
import sys
from collections.abc import Callable

from componentize_py_types import Err
from wit_world.imports import oloproof_eval_types as types
from wit_world.imports import recorder, tools

from oloproof import CaseRecorder, ModelRequest, Reply, Tool, ToolResult, TransientError, Usage

from . import absent_paths, explanations, models, snapshots
from .text import sendable

LONGEST_WAIT_MS = 2**63


class HostRecorder(CaseRecorder):
    """Hands each record over at once, so that a later crash does not lose it."""

    def call_model(self, model: str, request: ModelRequest) -> Reply:
        return models.complete(model, request)

    def list_tools(self) -> list[Tool]:
        return [
            Tool(it.name, it.description, json.loads(it.parameters)) for it in tools.list_tools()
        ]

    def call_tool(self, name: str, arguments: str) -> ToolResult:
        output = tools.call_tool(sendable(name), sendable(arguments))
        return ToolResult(output.content, output.is_error)

    def _keep_usage(self, usage: Usage) -> None:
        model = None if usage.model is None else sendable(str(usage.model))
        cost = None if usage.cost_usd is None else float(usage.cost_usd)
        recorder.record_usage(types.Usage(model, usage.input_tokens, usage.output_tokens, cost))

    def _keep_artifact(self, kind: str, text: str) -> None:
        recorder.record_artifact(types.Artifact(sendable(kind), sendable(text)))


def guarded[Result](call: Callable[[], Result]) -> Result:
    """Turns whatever the call raises into the contract's error."""
    snapshots.thaw()
    failure: types.CallError
    try:
        return call()
    except TransientError as error:
        failure = types.CallError_Transient(_transient(error))
    except SystemExit as stop:
        print(f"sys.exit({stop.code!r}) was called", file=sys.stderr)
        _flush()
        os._exit(0 if stop.code in (0, None) else 1)
    except BaseException as error:  # noqa: BLE001 - left alone, it would be a trap
        print(explanations.traceback_of(error), file=sys.__stderr__)
        failure = types.CallError_Failed(sendable(explanations.summary(error)))
    finally:
        _flush()
        if absent_paths.noted:
            paths = json.dumps([sendable(path) for path in absent_paths.noted])
            recorder.record_artifact(types.Artifact("oloproof/absent-paths", paths))
    raise Err(failure)


def _transient(error: TransientError) -> types.TransientError:
    wait_ms = None
    if error.retry_after is not None:
        # Rounded up, so that the retry is never early.
        wait_ms = math.ceil(min(LONGEST_WAIT_MS, max(0.0, float(error.retry_after) * 1000)))
    return types.TransientError(sendable(error.summary), bool(error.retryable), wait_ms)


def _flush() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
