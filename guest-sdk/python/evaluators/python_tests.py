"""Both sides of the evaluator `python_tests`. Each side runs in a sandbox of its own.

The tests' side calls the answer's side through the host, and trusts nothing that comes back.
"""

import builtins
import json
import random
import re
import sys
import textwrap
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from oloproof import ask

COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
LONGEST_MESSAGE = 500

_function: Callable[..., Any]


def answer(message: str) -> str:
    """Handles one message from the host. Both are JSON texts, which the host does not read."""
    request = json.loads(message)
    if "test" in request:
        return json.dumps(_run_tests(**request))
    return json.dumps(_load(**request) if "code" in request else _call(**request))


def _encode(value: object) -> object:
    """A plain value as JSON. A subclass, such as `Counter`, becomes its plain type."""
    match value:
        case None | bool() | str() | float():
            return value
        case int():
            # Python refuses to write a long integer in decimal.
            return {"int": hex(value)}
        case complex():
            return {"complex": [value.real, value.imag]}
        case bytes() | bytearray():
            return {"bytes": value.hex()}
        case dict():
            return {"dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    for name, kind in COLLECTIONS.items():
        if isinstance(value, kind):
            return {name: [_encode(item) for item in value]}
    raise TypeError(f"a {type(value).__name__} is not a plain value")


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    match kind:
        case "int":
            return int(contents, 16)
        case "complex":
            return complex(*contents)
        case "bytes":
            return bytes.fromhex(contents)
        case "dict":
            return {_decode(key): _decode(item) for key, item in contents}
    return COLLECTIONS[kind](map(_decode, contents))


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:LONGEST_MESSAGE]


# The answer's side.


def _load(code: str, entry_point: str) -> object:
    global _function
    module = sys.modules["answer"] = ModuleType("answer")
    try:
        exec(compile(_source_in(code, entry_point), "<answer>", "exec"), vars(module))  # noqa: S102
    except Exception as error:  # noqa: BLE001
        return {"broken": f"it cannot be loaded: {_describe(error)}"}
    if not callable(vars(module).get(entry_point)):
        return {"broken": f"it does not define `{entry_point}`"}
    _function = vars(module)[entry_point]
    return {"returned": None}


def _source_in(text: str, entry_point: str) -> str:
    """The text if it is Python, or else its last Markdown block that defines the function."""
    try:
        compile(text, "<answer>", "exec")
    except SyntaxError:
        blocks = [textwrap.dedent(block) for block in FENCED.findall(text)]
        defining = re.compile(rf"^\s*(def\s+)?{re.escape(entry_point)}\s*(?(1)\(|=)", re.MULTILINE)
        return next(filter(defining.search, reversed(blocks)), text)
    return text


def _call(arguments: object, keywords: object) -> object:
    try:
        value = _function(*_decode(arguments), **_decode(keywords))
    except Exception as error:  # noqa: BLE001
        kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
        return {"raised": kind.__name__, "message": str(error)[:LONGEST_MESSAGE]}
    try:
        return {"returned": _encode(value)}
    except (TypeError, RecursionError) as error:
        return {"broken": f"what it returned cannot reach the tests: {error}"}


# The tests' side.


class Candidate:
    """Stands for the answer's function."""

    def __init__(self) -> None:
        self.was_called = False
        # These two outlast any `except` in the tests.
        self.broken: str | None = None
        self.misuse: str | None = None
        self.raised: Exception | None = None

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        try:
            request = json.dumps({"arguments": _encode(arguments), "keywords": _encode(keywords)})
        except TypeError as error:
            self.misuse = f"an argument cannot reach the answer: {error}"
            raise
        self.was_called = True
        try:
            reply = json.loads(ask("answer", request))
            if "returned" in reply:
                return _decode(reply["returned"])
            if "broken" in reply:
                raise ValueError(reply["broken"])
            self.raised = _exception(reply["raised"], reply["message"])
        except Exception as error:
            self.broken = self.broken or str(error)[:LONGEST_MESSAGE] or "its reply cannot be read"
            raise
        raise self.raised


def _exception(name: str, message: str) -> Exception:
    kind = vars(builtins)[name]
    # `StopIteration` would quietly end a loop of the tests.
    if issubclass(kind, Exception) and not issubclass(kind, StopIteration | StopAsyncIteration):
        # Not by its constructor, since some need more than a message.
        return kind.__new__(kind, str(message))  # type: ignore[no-any-return]
    return RuntimeError(f"{name}: {message}")


def _run_tests(test: str, entry_point: str, setup: str | None) -> object:
    candidate, module = Candidate(), ModuleType("tests")
    sys.modules["tests"], namespace = module, vars(module)
    failure = None
    # Tests that draw their inputs then give an answer the same verdict on every machine.
    random.seed(0)
    try:
        exec(compile(setup or "", "<setup>", "exec"), namespace)  # noqa: S102
        namespace[entry_point] = candidate
        exec(compile(test, "<tests>", "exec"), namespace)  # noqa: S102
        if "check" in namespace and namespace["check"] is not candidate:
            namespace["check"](candidate)
    except Exception as error:  # noqa: BLE001
        failure = error
    if candidate.broken:
        return {"failed": candidate.broken}
    if candidate.misuse:
        return {"error": candidate.misuse}
    if failure is None:
        return "passed" if candidate.was_called else {"error": "the tests never call the answer"}
    explanation = _describe(failure) + _line_of(failure, test)
    is_tests_own = isinstance(failure, NameError | ImportError) and failure is not candidate.raised
    if is_tests_own or not candidate.was_called:
        return {"error": f"the tests are broken: {explanation}"}
    return {"failed": explanation}


def _line_of(error: Exception, test: str) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    numbers = [number for frame, number in frames if frame.f_code.co_filename == "<tests>"]
    lines = test.split("\n")[numbers[-1] - 1 :] if numbers else []
    return f", at `{lines[0].strip()[:LONGEST_MESSAGE]}`" if lines else ""
