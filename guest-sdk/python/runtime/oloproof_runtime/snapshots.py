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
# The hashes of the states that were read from those generators.
_chance_states: set[int] = set()
_seed, _getstate, _setstate = random.Random.seed, random.Random.getstate, random.Random.setstate
_is_frozen = True


def install() -> None:
    methods = {"seed": _noting_seed, "getstate": _noting_getstate, "setstate": _noting_setstate}
    for name, method in methods.items():
        setattr(random.Random, name, method)
        vars(random)[name] = getattr(vars(random)["_inst"], name)


def _noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if a is None:
        _unseeded.add(self)
    else:
        _unseeded.discard(self)
    _seed(self, a, version)


def _noting_getstate(self: random.Random) -> tuple[Any, ...]:
    state = _getstate(self)
    if self in _unseeded:
        _chance_states.add(hash(state))
    return state


def _noting_setstate(self: random.Random, state: tuple[Any, ...]) -> None:
    _setstate(self, state)
    if hash(_getstate(self)) in _chance_states:
        _unseeded.add(self)
    else:
        _unseeded.discard(self)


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
