"""Passes a conversation in which the agent told the user each of the expected figures."""

from oloproof import Case, JudgmentOutcome


def told(case: Case) -> JudgmentOutcome:
    messages = case.artifacts("conversation/v1")[-1]["messages"]
    replies = [it["content"] for it in messages if it["role"] == "assistant"]
    said = "\n".join(replies).lower().replace(",", "")
    unsaid = [figure for figure in case.expected["outputs"] if figure.lower() not in said]
    return JudgmentOutcome(passed=not unsaid, rationale=f"not said: {unsaid}" if unsaid else None)
