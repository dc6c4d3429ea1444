"""Write a system or a judge for `oloproof` as one function, or an environment as one class.

The sandbox has this package built in. Install it for type checking and for unit tests, where the
functions are ordinary ones.
"""

from .agents import call_tool, tools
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
from .environments import EndConversation, ToolError, tool
from .errors import ModelError, TransientError
from .evaluators import Case, Excluded, JudgmentOutcome, Scenario, evaluator
from .messages import Message, ModelRequest, Reply, Tool, ToolCall, ToolResult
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
    "EndConversation",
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
    "ToolError",
    "ToolResult",
    "TransientError",
    "Usage",
    "ask",
    "call_tool",
    "complete",
    "current_case",
    "evaluator",
    "system",
    "tool",
    "tools",
]
