"""Write a system or a judge for `oloproof` as one function.

The sandbox has this package built in. Install it for type checking and for unit tests, where the
functions are ordinary ones.
"""

from .artifacts import (
    AgentConstraintCheck,
    AgentStep,
    AgentTrajectory,
    Context,
    ContextItem,
    DroppedItem,
    Passage,
    Retrieval,
)
from .errors import ModelError, TransientError
from .evaluators import Case, Excluded, JudgmentOutcome, Scenario, evaluator
from .messages import Message, ModelRequest, Reply, Tool, ToolCall
from .models import ask, complete
from .recorder import CaseRecorder, Usage, current_case
from .systems import system

__all__ = [
    "AgentConstraintCheck",
    "AgentStep",
    "AgentTrajectory",
    "Case",
    "CaseRecorder",
    "Context",
    "ContextItem",
    "DroppedItem",
    "Excluded",
    "JudgmentOutcome",
    "Message",
    "ModelError",
    "ModelRequest",
    "Passage",
    "Reply",
    "Retrieval",
    "Scenario",
    "Tool",
    "ToolCall",
    "TransientError",
    "Usage",
    "ask",
    "complete",
    "current_case",
    "evaluator",
    "system",
]
