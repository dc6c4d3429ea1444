"""The SDK as a user's unit tests meet it, outside the sandbox."""

import unittest

from oloproof import (
    Case,
    CaseRecorder,
    JudgmentOutcome,
    ModelError,
    Passage,
    Reply,
    Retrieval,
    TransientError,
    Usage,
    ask,
    current_case,
    evaluator,
    system,
)


@system(name="example", version="1")
def answer(case):
    current_case().usage(input_tokens=12)
    current_case().retrieval(Retrieval(depth=1, candidates=[Passage(doc_id=case)]))
    return current_case().config["reply"]


@evaluator(criterion="cites")
def cites(case):
    return case.artifacts("citations/v1") == [{"ids": [case.expected]}]


class Natively(unittest.TestCase):
    def test_a_system_is_a_plain_function_whose_records_can_be_read(self):
        with CaseRecorder(config={"reply": "yes"}) as call:
            self.assertEqual(answer("faq-7"), "yes")
        self.assertEqual(call.recorded_usage, [Usage(input_tokens=12)])
        payload = {"depth": 1, "candidates": [{"doc_id": "faq-7"}]}
        self.assertEqual(call.recorded_artifacts, [("retrieval/v1", payload)])

    def test_a_judge_is_a_plain_function(self):
        recorded = [("other", 1), ("citations/v1", {"ids": ["faq-7"]})]
        self.assertTrue(cites(Case(output="", expected="faq-7", recorded=recorded)))
        self.assertFalse(cites(Case(output="", expected="faq-7")))

    def test_a_stand_in_answers_for_a_model(self):
        with CaseRecorder(models={"echo": lambda request: Reply(request.messages[-1].content)}):
            self.assertEqual(ask("echo", "Hello", system="Be brief"), "Hello")
            self.assertRaises(ModelError, ask, "other", "Hello")

    def test_outside_a_call_the_error_says_what_to_do(self):
        with self.assertRaisesRegex(RuntimeError, "with CaseRecorder"):
            answer("faq-7")

    def test_what_the_sandbox_would_refuse_is_refused(self):
        call = CaseRecorder()
        self.assertRaises(ValueError, call.usage, input_tokens=-1)
        self.assertRaises(ValueError, call.usage, cost_usd=float("nan"))
        self.assertRaises(TypeError, call.artifact, "trace", {1})
        self.assertRaises(TypeError, call.citations, "faq-7")
        self.assertRaises(ValueError, JudgmentOutcome, passed=True, score=1)

    def test_a_transient_error_is_retryable_only_if_it_says_so(self):
        self.assertFalse(TransientError("busy").retryable)
