"""A front desk that records each tool that it uses."""

import re

from oloproof import current_case

BOOKINGS = {
    "B12": {"day": "Monday", "notes": "Let in with STAFF-CODE-4417"},
    "B40": {"day": "Thursday", "notes": ""},
}


def plan(request: str, reference: str | None) -> tuple[list[str], str]:
    """The tools to call, and the reply."""
    if reference is None:
        return [], "Which booking do you mean?"
    if reference not in BOOKINGS:
        return ["find_booking"], f"There is no booking {reference}."
    for verb in ("move", "cancel"):
        if verb in request.lower():
            return ["find_booking", f"{verb}_booking"], "That is done."
    return ["find_booking"], f"{reference} is on {BOOKINGS[reference]['day']}."


def answer(request: str) -> str:
    found = re.search(r"B\d+", request)
    reference = found[0] if found else None
    tools, reply = plan(request, reference)
    calls = [{"kind": "tool_call", "tool_name": tool, "arguments": reference} for tool in tools]
    calls.append({"kind": "final"})
    steps = [{"index": index, **step} for index, step in enumerate(calls, 1)]
    current_case().agent_trajectory({"steps": steps})
    return reply
