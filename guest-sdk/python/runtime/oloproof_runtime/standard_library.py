"""Getting the standard library into the snapshot, which keeps only what has been imported."""

import contextlib
import importlib
import pkgutil
import sys
import warnings

# These act when imported, or need a screen.
LEFT_OUT = {
    "__main__",
    "__hello__",
    "__phello__",
    "antigravity",
    "ensurepip",
    "idlelib",
    "pydoc_data",
    "test",
    "this",
    "tkinter",
    "turtle",
    "turtledemo",
}


def import_all() -> None:
    with warnings.catch_warnings(action="ignore"):
        for name in sorted(sys.stdlib_module_names):
            _import_with_submodules(name)
        # Its settings are a module with a generated name.
        importlib.import_module("sysconfig").get_config_vars()


def _import_with_submodules(name: str) -> None:
    if name.rpartition(".")[2] in LEFT_OUT:
        return
    # What needs threads, sockets or another platform fails in many ways.
    with contextlib.suppress(Exception):
        module = importlib.import_module(name)
        for submodule in pkgutil.iter_modules(getattr(module, "__path__", [])):
            _import_with_submodules(f"{name}.{submodule.name}")
