"""Putting an exception in the terms of the project: its own lines, and the way out."""

import errno
import os
import sys
import traceback
import zoneinfo

from . import packages, project

# Where the toolchain had our packages and the standard library when it built the runtime.
RUNTIME_FOLDERS = tuple(
    os.path.dirname(path) + "/" for path in (__file__, sys.modules["oloproof"].__file__ or "")
)
LIBRARY_FOLDER = os.path.dirname(traceback.__file__) + "/"
WAYS_OUT = "do without it, or leave the sandbox with `native: true`"


def summary(error: BaseException) -> str:
    """One line: what was raised, where in the project, and any advice."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_ours(frame) and not _is_library(frame)]
    place = f" (at {own[-1].filename.lstrip('/')}:{own[-1].lineno})" if own else ""
    advice = _advice(error)
    name = type(error).__name__
    return (f"{name}: {error}" if str(error) else name) + place + (f"; {advice}" if advice else "")


def traceback_of(error: BaseException) -> str:
    """As Python prints it, from the first frame of the project's."""
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if not _is_ours(frame)]
    while frames and _is_library(frames[0]):
        del frames[0]
    shown.stack = traceback.StackSummary.from_list(frames)
    text = "".join(shown.format()).rstrip()
    return text.replace(f'File "{LIBRARY_FOLDER}', 'File "<python>/').replace('File "/', 'File "')


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(RUNTIME_FOLDERS)


def _is_library(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith((LIBRARY_FOLDER, packages.FOLDER, "<frozen "))


def _advice(error: BaseException) -> str | None:
    for sdk in ("openai", "anthropic"):
        asks_for_key = "api_key" in str(error) and any(
            frame.filename.startswith(f"{packages.FOLDER}/{sdk}/")
            for frame in traceback.extract_tb(error.__traceback__)
        )
        if asks_for_key and f"{sdk.upper()}_API_KEY" not in os.environ:
            return f"to let it call the provider, add `providers: [{sdk}]`"
    if isinstance(error, ImportError):
        # A package often wraps the failure of its native part in an error of its own.
        names, cause = [], error.__context__
        while isinstance(cause, ImportError):
            names.append(cause.name)
            cause = cause.__context__
        module = next(filter(None, [*reversed(names), error.name]), None)
        return _import_advice(module, error) if module else None
    if isinstance(error, zoneinfo.ZoneInfoNotFoundError):
        return "the sandbox has no time zones: install the package `tzdata`, and import it"
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, KeyError) and frames and frames[-1].filename == "<frozen os>":
        return "the sandbox has only the variables of `env`, and never a secret"
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
        path = os.path.abspath(error.filename).lstrip("/")
        return f"the sandbox has only granted files, read-only: to read it, add `files: [{path}]`"
    if isinstance(error, OSError) and error.errno in (errno.EPERM, errno.EROFS):
        return "files are read-only in the sandbox"
    if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
        return "the sandbox has no threads: use asyncio, or raise `concurrency.system`"
    return None


def _import_advice(module: str, error: ImportError) -> str | None:
    package = module.partition(".")[0]
    native = [name for name in project.entry()["native_modules"] if name.split(".")[0] == package]
    if native:
        return f"`{min(native)}` is native code, which cannot run in the sandbox: {WAYS_OUT}"
    if module in sys.modules and not isinstance(error, ModuleNotFoundError):
        return None
    if package in sys.stdlib_module_names:
        return f"`{module}` is a part of Python that cannot work in the sandbox: {WAYS_OUT}"
    file = f"{module.replace('.', '/')}.py"
    add_file = f"if it is the project's own, add `files: [{file}]`, or its folder to `python_path`"
    if package in sys.modules:
        return add_file
    return (
        f"the sandbox sees the packages that your code imports from the project's `.venv`, or "
        f"from the active virtual environment: install `{package}` there; {add_file}"
    )
