"""The SDK's calls to models, in the terms of the contract."""

import json

from componentize_py_types import Err
from wit_world.imports import models as contract
from wit_world.imports import oloproof_eval_types as types

from oloproof import Message, ModelError, ModelRequest, Reply, ToolCall, TransientError

from .text import sendable


def complete(model: str, request: ModelRequest) -> Reply:
    temperature = None if request.temperature is None else float(request.temperature)
    tools = [
        contract.Tool(sendable(tool.name), sendable(tool.description), json.dumps(tool.parameters))
        for tool in request.tools
    ]
    sent = contract.ModelRequest(
        model=sendable(model),
        messages=[_message(message) for message in request.messages],
        tools=tools,
        tool_choice=_tool_choice(request.tool_choice),
        format=_format(request),
        max_tokens=request.max_tokens,
        temperature=temperature,
        stop=[sendable(text) for text in request.stop],
    )
    try:
        reply = contract.complete(sent)
    except Err as error:
        raise _exception(error.value) from None
    calls = [ToolCall(call.id, call.name, call.arguments) for call in reply.message.tool_calls]
    return Reply(reply.message.text, calls, reply.finish_reason.name.lower())


def _message(message: Message) -> contract.Message:
    text = sendable(message.content)
    match message.role:
        case "system":
            return contract.Message_System(text)
        case "user":
            return contract.Message_User(text)
        case "assistant":
            calls = [
                contract.ToolCall(sendable(call.id), sendable(call.name), sendable(call.arguments))
                for call in message.tool_calls
            ]
            return contract.Message_Assistant(contract.AssistantMessage(text, calls))
        case "tool":
            call_id = sendable(message.tool_call_id)
            return contract.Message_Tool(contract.ToolResult(call_id, text, bool(message.is_error)))
    raise ValueError(f"a role is system, user, assistant or tool, not {message.role!r}")


def _tool_choice(choice: str) -> contract.ToolChoice:
    if choice == "auto":
        return contract.ToolChoice_Auto()
    if choice == "required":
        return contract.ToolChoice_Required()
    return contract.ToolChoice_Named(sendable(choice))


def _format(request: ModelRequest) -> contract.ReplyFormat:
    if request.format == "text":
        return contract.ReplyFormat_Text()
    if request.format == "json":
        return contract.ReplyFormat_JsonObject()
    return contract.ReplyFormat_JsonSchema(json.dumps(request.format))


def _exception(error: types.CallError) -> Exception:
    if isinstance(error, types.CallError_Failed):
        return ModelError(error.value)
    wait_s = (error.value.retry_after_ms or 0) / 1000
    return TransientError(error.value.message, retryable=error.value.retryable, retry_after=wait_s)
