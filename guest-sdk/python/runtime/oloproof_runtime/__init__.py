"""The Python runtime: one component that runs any project's function.

This package is imported while the component is built, and every instance starts from a snapshot of
the result. The project's own modules arrive later, as files.
"""

import gc
import sys

from . import databases, event_loop, loading, snapshots, standard_library, threads, web
from .answerer import Answerer
from .evaluator import Evaluator
from .preparation import Preparation
from .simulator import Simulator

__all__ = ["Answerer", "Evaluator", "Preparation", "Simulator"]

standard_library.import_all()
event_loop.install()
web.install()
loading.install()
snapshots.install()
threads.install()
databases.install()

# An instance pays for each page of the snapshot that it writes to. Left to the instance, freeing
# this cache or collecting these objects would write to most of them.
sys.path_importer_cache.clear()
gc.collect()
gc.freeze()
