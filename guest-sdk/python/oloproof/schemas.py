"""Making a JSON Schema from a function's type hints."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def parameters_of(function: Callable[..., Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    try:
        return _object(
            {it.name: hints.get(it.name, Any) for it in named},
            [it.name for it in named if it.default is it.empty],
        ) | {"additionalProperties": False}
    except TypeError as error:
        raise TypeError(f"the tool `{function.__name__}` has no schema: {error}") from None


def _object(hints: Mapping[str, Any], required: Sequence[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: _schema(hint) for name, hint in hints.items()},
        "required": required,
    }


def _schema(hint: Any) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        texts = [{"description": note} for note in inner[1:] if isinstance(note, str)]
        return _schema(inner[0]) | (texts[0] if texts else {})
    if origin in (typing.Required, typing.NotRequired):
        return _schema(inner[0])
    if origin is Any:
        return {}
    if origin in PLAIN:
        return {"type": PLAIN[origin]}
    if origin is Literal:
        kinds = {type(value) for value in inner}
        return (_schema(*kinds) if len(kinds) == 1 else {}) | {"enum": list(inner)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(choice) for choice in inner]}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema(inner[0]) if inner else {}}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _schema(inner[1]) if inner else {}}
    if typing.is_typeddict(origin):
        hints = typing.get_type_hints(origin, include_extras=True)
        return _object(hints, [name for name in hints if name in origin.__required_keys__])
    raise TypeError(f"{hint} is not a type of JSON; use a TypedDict, or pass `parameters`")
