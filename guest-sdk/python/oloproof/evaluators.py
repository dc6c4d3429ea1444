"""Declaring a judge, and what it is given and returns."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, overload


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A case as the dataset gives it, with the evaluator's `config`."""

    input: Any = None
    expected: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Case(Scenario):
    """A case with the system's answer."""

    output: Any
    recorded: Sequence[tuple[str, Any]] = ()
    """The kind and the payload of each artifact, in order."""

    @property
    def scenario(self) -> Scenario:
        return self

    def artifacts(self, kind: str) -> list[Any]:
        """The payloads of this kind that the system recorded, in order."""
        return [payload for recorded_kind, payload in self.recorded if recorded_kind == kind]


@dataclass(frozen=True, kw_only=True)
class JudgmentOutcome:
    """A verdict with its reason. Exactly one of `passed` and `score` is set."""

    passed: bool | None = None
    score: float | None = None
    rationale: str | None = None
    metadata: Mapping[str, Any] | None = None
    """Kept as the artifact `metadata` of the judge's call."""

    def __post_init__(self) -> None:
        if (self.passed is None) == (self.score is None):
            raise ValueError("give exactly one of `passed` and `score`")
        if not isinstance(self.passed, bool | None) or isinstance(self.score, bool):
            raise TypeError("`passed` is a bool, and `score` is a number")


@dataclass(frozen=True)
class Excluded:
    """The criterion does not apply. Exclusions are counted by `reason`, such as `no_tests`."""

    reason: str


Verdict = bool | float | JudgmentOutcome
Applies = Callable[[Scenario], bool | Excluded | Awaitable[bool | Excluded]]
Judge = TypeVar("Judge", bound=Callable[[Case], Verdict | Awaitable[Verdict]])


@dataclass(frozen=True)
class EvaluatorDeclaration:
    applies: Applies | None
    value_type: str | None
    score_range: tuple[float, float] | None
    cacheable: bool


@overload
def evaluator(function: Judge, /) -> Judge: ...


@overload
def evaluator(
    *,
    applies: Applies | None = None,
    value_type: Literal["binary", "score"] | None = None,
    score_range: tuple[float, float] | None = None,
    criterion: str | None = None,
    version: str | None = None,
    reads: Sequence[str] = (),
    cacheable: bool = True,
) -> Callable[[Judge], Judge]: ...


def evaluator(
    function: Judge | None = None,
    /,
    *,
    applies: Applies | None = None,
    value_type: Literal["binary", "score"] | None = None,
    score_range: tuple[float, float] | None = None,
    criterion: str | None = None,
    version: str | None = None,
    reads: Sequence[str] = (),
    cacheable: bool = True,
) -> Judge | Callable[[Judge], Judge]:
    """Describes a judge, and leaves its function as it is. A plain function works too.

    `applies` says whether the criterion applies to a case, and never sees the answer.
    `value_type` and `score_range` must agree with the project's. With `cacheable=False`, every run
    calls the judge and its models again. The other arguments are those of the Python Oloproof, and
    have no work to do here: the project names the criterion, and a verdict is cached on the judge's
    code and on all that it is given.
    """

    def declare(function: Judge) -> Judge:
        declaration = EvaluatorDeclaration(applies, value_type, score_range, cacheable)
        function.__dict__["__oloproof__"] = declaration
        return function

    return declare(function) if function else declare
