"""Keeping what must differ between cases out of a snapshot, from which every case starts."""

import contextlib
import gc
import os
import random
import stat
import sys
import weakref
from typing import Any

from . import web

# More than an instance can have open.
MOST_DESCRIPTORS = 512

# The generators that were seeded by chance. One with a seed of its own keeps its state.
_unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet([random._inst])
_seed = random.Random.seed
_is_frozen = True


def install() -> None:
    setattr(random.Random, "seed", _noting_seed)  # noqa: B010 - it is a method
    vars(random)["seed"] = vars(random)["_inst"].seed


def _noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if a is None:
        _unseeded.add(self)
    else:
        _unseeded.discard(self)
    _seed(self, a, version)


def freeze() -> bool:
    global _is_frozen
    if web.has_sent or any(map(_is_open_file, range(3, MOST_DESCRIPTORS))):
        return False
    # An instance pays for each page of the snapshot that it writes to, and collecting these
    # objects would write to most of them.
    gc.collect()
    gc.freeze()
    _is_frozen = True
    return True


def thaw() -> None:
    """Seeds the random generators again, if this instance has just started from a snapshot."""
    global _is_frozen
    if _is_frozen:
        _is_frozen = False
        for generator in list(_unseeded):
            _seed(generator)
        if native := sys.modules.get("uuid_utils"):
            native.reseed_rng()


def _is_open_file(descriptor: int) -> bool:
    with contextlib.suppress(OSError):
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    return False
