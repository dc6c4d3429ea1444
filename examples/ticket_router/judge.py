"""A custom judge. Editing it judges the stored answers again, without calling the system."""

from oloproof import Case, JudgmentOutcome, Scenario, evaluator


def names_an_order(scenario: Scenario) -> bool:
    return "order" in scenario.expected


@evaluator(applies=names_an_order)
def quotes_order(case: Case) -> JudgmentOutcome:
    order = case.expected["order"]
    if order in case.output["reply"]:
        return JudgmentOutcome(passed=True)
    return JudgmentOutcome(passed=False, rationale=f"the reply does not quote {order}")
