"""The export of the world `system`."""

import json

from wit_world import exports
from wit_world.exports.answerer import Identity, Request

from oloproof.answers import answer_as_json
from oloproof.systems import SystemDeclaration

from . import project
from .calls import HostRecorder, guarded
from .event_loop import resolve
from .text import sendable


class Answerer(exports.Answerer):
    def describe(self) -> Identity | None:
        # From the host, since importing the function may need files that the asker cannot grant.
        identity = project.entry()["identity"]
        return Identity(identity["name"], identity["version"]) if identity else None

    def answer(self, request: Request) -> str:
        return guarded(lambda: _answer(request))


def _answer(request: Request) -> str:
    declared = project.declaration(SystemDeclaration)
    config = {**(declared.config if declared else {}), **json.loads(request.config)}
    with HostRecorder(config=config, attempt=request.attempt, replicate=request.replicate):
        output = resolve(project.function()(json.loads(request.input)))
    return sendable(answer_as_json(output))
