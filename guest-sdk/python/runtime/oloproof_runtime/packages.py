"""Importing the packages of the project's virtual environment, which the host has copied."""

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from . import rehearsal, stand_ins, threads, transports

FOLDER = "/site-packages"
# Asking a package for more names than this would import far more than any app uses.
MOST_LAZY_NAMES = 300

# The native modules that were linked into this runtime, with the paths that they are known by.
NATIVE_MODULES = {
    ".".join(path.relative_to(root).parts).partition(".cpython")[0]: str(path)
    for root in sys.path
    if os.path.isfile(f"{root}/_emscripten.cpython-314-wasm32-wasi.so")
    for path in Path(root).rglob("*.so")
}

# What to do to a module once it has been imported.
PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx._transports.default": transports.patch_httpx,
    "httpx2._transports.default": transports.patch_httpx,
    "requests.adapters": transports.patch_requests,
    "anyio._backends._asyncio": threads.patch_anyio,
}


class Finder:
    def __init__(self, unusable: Sequence[str]) -> None:
        self._unusable = unusable

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in NATIVE_MODULES:
            file = NATIVE_MODULES[name]
            return ModuleSpec(name, ExtensionFileLoader(name, file), origin=file)
        if name.partition(".")[0] in self._unusable:
            return ModuleSpec(name, stand_ins.UnusableLoader(), is_package=True)
        if name not in PATCHES or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            PATCHES[name](module)

        loader.exec_module = execute_and_patch
        return spec


def enable(settings: dict[str, Any]) -> None:
    """Lets installed packages be imported. See `Settings` in host/toolchain/python/packages.rs."""
    if not isinstance(sys.meta_path[0], Finder):
        sys.meta_path.insert(0, Finder(settings["unusable"]))
        sys.path[:] = [FOLDER]
        sys.dont_write_bytecode = True
        os.environ.setdefault("HOME", "/home")
        stand_ins.install_tls()


def warm_up(settings: dict[str, Any]) -> None:
    """Does now what every case would repeat. A failure is left for the project's import to meet."""
    enable(settings)
    with warnings.catch_warnings(action="ignore"):
        for name in settings["imports"]:
            with contextlib.suppress(Exception, stand_ins.NativePackageError):
                _import_with_lazy_names(name)
        rehearsal.rehearse()


def _import_with_lazy_names(name: str) -> None:
    module = importlib.import_module(name)
    names = vars(module).get("__all__", ())
    if "__getattr__" in vars(module) and len(names) <= MOST_LAZY_NAMES:
        for lazy in names:
            with contextlib.suppress(Exception):
                getattr(module, lazy)
