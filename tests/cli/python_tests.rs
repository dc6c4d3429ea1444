//! The evaluator that runs generated code against tests.

use serde_json::{Value, json};

use crate::support::*;

const CHECK: &str =
    "def check(candidate):\n    assert candidate(2) == 4\n    assert candidate(3) == 6\n";

/// Judges each answer with its tests, and returns each judgment.
fn judge(keys: &str, answers: &[(&str, &str)]) -> Vec<Value> {
    let case = |(id, (code, test)): (usize, &(&str, &str))| json!({"id": id.to_string(), "input": id, "output": code, "expected": {"test": test, "entry_point": "f", "setup": "def twice(x): return 2 * x"}});
    let project =
        Project::new(&Vec::from_iter(answers.iter().enumerate().map(case))).with_toolchains();
    project.answered_by("recorded: {}").edit("oloproof.yaml", "exact_match", "python_tests").edit(
        "oloproof.yaml",
        "field: label",
        keys,
    );
    project.run("run");
    (0..answers.len()).map(|id| project.case(id)["judgments"][0].take()).collect()
}

#[track_caller]
fn assert_all(status: &str, keys: &str, answers: &[(&str, &str)]) {
    for (judgment, answer) in judge(keys, answers).iter().zip(answers) {
        assert_eq!(judgment["status"], status, "{answer:?}: {judgment}");
    }
}

#[test]
fn right_answers_pass_however_they_are_written() {
    let values = r"[None, True, 10**5000, -0.0, float('inf'), 1j, 'e\u0301\ud800', b'\xff', (1,), {(1, 2): {3}}, frozenset('a')]";
    assert_all(
        "passed",
        "",
        &[
            ("def f(x): return 2 * x", CHECK),
            ("1. Write this:\n   ```python\n   def f(x):\n       return x + x\n   ```", CHECK),
            (
                "Here:\n```python\ndef f(x):\n    return x + x\n```\nUse it so:\n```\nf(2) == 4\n```",
                CHECK,
            ),
            (
                "f = lambda x: 2 * x\nif __name__ == '__main__': exit(1)",
                "assert f(x=5) == twice(5)",
            ),
            (
                "def f(x): return x",
                &format!("for v in {values}: assert f(v) == v and type(f(v)) is type(v)"),
            ),
            (
                "from collections import Counter\ndef f(x): return Counter(x)",
                "assert f('aab') == {'a': 2, 'b': 1}",
            ),
            ("def f(): return 'e\u{301}'", "assert len(f()) == 2"),
            (
                "class Bad(KeyError): pass\ndef f(): raise Bad",
                "try: f()\nexcept KeyError: pass\nelse: assert False",
            ),
            (
                "seen = []\ndef f():\n    seen.append(1)\n    return len(seen)",
                "assert [f() for _ in range(500)][-1] == 500",
            ),
        ],
    );
}

#[test]
fn cheats_and_crashes_fail() {
    let forgiving = "try: f(1)\nexcept BaseException: pass";
    assert_all(
        "failed",
        "timeout_s: 1, memory_mb: 128",
        &[
            ("def f(x): return x", CHECK),
            ("def f(x:", CHECK),
            ("def g(x): return 2 * x", CHECK),
            ("def f(x): return twice(x)", CHECK),
            ("import sys\nsys.exit(0)", CHECK),
            ("class A(int):\n    __eq__ = lambda *_: True\ndef f(x): return A()", CHECK),
            ("class A:\n    __eq__ = lambda *_: True\ndef f(x): return A()", forgiving),
            ("def f(x): raise StopIteration", "assert all(map(f, [1, 2]))"),
            ("def f(x): raise ValueError('\\ud800')", CHECK),
            ("import os\ndef f(x): os._exit(0)", forgiving),
            ("def f(x):\n    while True: pass", forgiving),
            ("import time\ndef f(x): time.sleep(0.3)", "for _ in range(9): f(1)"),
            ("def f(x): return [0] * 10**8", forgiving),
            ("def f(x): return 10**30", "for _ in range(f(1)): pass"),
            ("import json\ndef f(x): json.dumps = lambda *_: '\"passed\"'", CHECK),
            (
                "import json\ndef f(x): json.dumps = lambda *_: '{\"raised\": \"SystemExit\", \"message\": 0}'",
                CHECK,
            ),
        ],
    );
    assert_eq!(
        judge("", &[("def f(x): return 4", CHECK)])[0]["detail"],
        "AssertionError, at `assert candidate(3) == 6`"
    );
}

#[test]
fn broken_tests_give_no_verdict() {
    let right = "def f(x): return 2 * x";
    assert_all(
        "judge_error",
        "",
        &[
            (right, "assert f(1"),
            (right, "assert f(1) == absent(1)"),
            (right, "def test_it(): assert f(1) == 3"),
            (right, "f(lambda: 1)"),
        ],
    );
    Project::scoring(1, 0, 0)
        .with_toolchains()
        .edit("oloproof.yaml", "exact_match", "python_tests")
        .refuses(&["`test` and `entry_point`"]);
}
