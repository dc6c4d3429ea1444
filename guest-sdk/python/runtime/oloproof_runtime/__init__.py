"""The Python runtime: one component that runs any project's function.

This package is imported while the component is built, and every instance starts from a snapshot of
the result. The project's own modules arrive later, as files.
"""

from . import event_loop, standard_library
from .answerer import Answerer
from .evaluator import Evaluator
from .preparation import Preparation

__all__ = ["Answerer", "Evaluator", "Preparation"]

standard_library.import_all()
event_loop.install()
