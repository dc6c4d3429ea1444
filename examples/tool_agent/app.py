"""An agent with one tool. It runs in the sandbox, and never holds the model's key."""

import json

from oloproof import Message, Tool, complete

MOST_TURNS = 4
NUMBER = {"type": "number"}
MULTIPLY = Tool(
    name="multiply",
    description="Multiplies two numbers.",
    parameters={"type": "object", "properties": {"a": NUMBER, "b": NUMBER}, "required": ["a", "b"]},
)


def answer(question: str) -> str:
    messages = [
        Message("system", "Use the tool for arithmetic. Then reply with the digits alone."),
        Message("user", question),
    ]
    for _ in range(MOST_TURNS):
        reply = complete("thinker", messages, tools=[MULTIPLY])
        if not reply.tool_calls:
            return reply.text
        messages.append(reply.message)
        for call in reply.tool_calls:
            numbers = json.loads(call.arguments)
            product = numbers["a"] * numbers["b"]
            messages.append(Message("tool", str(product), tool_call_id=call.id))
    return "no answer"
