"""The export of the world `environment`."""

import json
from typing import Any

from wit_world import exports
from wit_world.exports.simulator import Setup, ToolOutcome
from wit_world.imports.models import Tool

from oloproof import EndConversation, ToolError
from oloproof.answers import answer_as_json
from oloproof.environments import tools_of

from . import project
from .calls import HostRecorder, guarded
from .event_loop import resolve
from .text import sendable


class Running:
    """The one environment of this instance."""

    def __init__(self, setup: Setup) -> None:
        self.recorder = HostRecorder(config=json.loads(setup.config), replicate=setup.replicate)
        with self.recorder:
            self.environment = project.function()(json.loads(setup.initial_state))
        if not callable(getattr(self.environment, "state", None)):
            raise TypeError("an environment needs a method `state`")
        self.tools = {tool.name: tool for tool in tools_of(self.environment)}

    def run_tool(self, name: str, text: str) -> ToolOutcome:
        arguments = _with_whole_numbers(json.loads(text), self.tools[name].parameters)
        try:
            with self.recorder:
                result = resolve(getattr(self.environment, name)(**arguments))
        except ToolError as error:
            return ToolOutcome(sendable(f"Error: {error}"), True, False)
        ends = isinstance(result, EndConversation)
        result = result.result if ends else result
        content = result if isinstance(result, str) else answer_as_json(result)
        return ToolOutcome(sendable(content), False, ends)

    def final_state(self) -> str:
        with self.recorder:
            return sendable(answer_as_json(resolve(self.environment.state())))


_running: Running


class Simulator(exports.Simulator):
    def start(self, setup: Setup) -> list[Tool]:
        return guarded(lambda: _start(setup))

    def run_tool(self, name: str, arguments: str) -> ToolOutcome:
        return guarded(lambda: _running.run_tool(name, arguments))

    def final_state(self) -> str:
        return guarded(lambda: _running.final_state())


def _start(setup: Setup) -> list[Tool]:
    global _running
    _running = Running(setup)
    return [
        Tool(tool.name, sendable(tool.description), json.dumps(tool.parameters))
        for tool in _running.tools.values()
    ]


def _with_whole_numbers(value: Any, schema: Any) -> Any:
    """JSON Schema takes `2.0` for an integer, and a tool that asks for an `int` does not."""
    match value, schema:
        case _, {"anyOf": [optional, {"type": "null"}] | [{"type": "null"}, optional]}:
            return _with_whole_numbers(value, optional)
        case float(), {"type": "integer"}:
            return int(value)
        case list(), {"items": items}:
            return [_with_whole_numbers(item, items) for item in value]
        case dict(), {"type": "object"}:
            members, others = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                key: _with_whole_numbers(it, members.get(key, others)) for key, it in value.items()
            }
    return value
