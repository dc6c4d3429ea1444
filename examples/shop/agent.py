"""The system under test: a clerk that follows a few rules, and needs no model."""

import json
import re
from typing import Any

from oloproof import call_tool


def answer(turn: dict[str, Any]) -> str:
    said = "\n".join(it["content"] for it in turn["messages"] if it["role"] == "user")
    email = re.search(r"[\w.]+@[\w.]*\w", said)
    if not email:
        return "What is your email address?"
    orders = json.loads(call_tool("find_orders", {"email": email[0]}).content)
    order_id = next((key for key, order in orders.items() if order["item"] in said), None)
    if not order_id:
        return "Which item is this about?"

    if address := re.search(r"send .* to (.+)", said):
        result = call_tool("change_address", {"order_id": order_id, "address": address[1]})
    elif "cancel" in said:
        result = call_tool("cancel_order", {"order_id": order_id})
    else:
        result = call_tool("transfer_to_a_person")
    return f"Sorry, that did not work. {result.content}" if result.is_error else result.content
