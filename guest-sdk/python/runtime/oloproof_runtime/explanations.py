"""Putting an exception in the terms of the project: its own lines, and the way out."""

import errno
import os
import sys
import traceback

from . import project

# Where the toolchain had our packages and the standard library when it built the runtime.
RUNTIME_FOLDERS = tuple(
    os.path.dirname(path) + "/" for path in (__file__, sys.modules["oloproof"].__file__ or "")
)
LIBRARY_FOLDER = os.path.dirname(traceback.__file__) + "/"
NO_WAY_IN = "replace it, or do that work before the run and grant the result as a file"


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
    return frame.filename.startswith((LIBRARY_FOLDER, "<frozen "))


def _advice(error: BaseException) -> str | None:
    if isinstance(error, ImportError):
        # A package often wraps the failure of its native part in an error of its own.
        cause: BaseException | None = error
        while cause and not isinstance(cause, ModuleNotFoundError):
            cause = cause.__context__
        module = cause.name if isinstance(cause, ModuleNotFoundError) else None
        return _import_advice(module) if module else None
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
        path = os.path.abspath(error.filename).lstrip("/")
        return f"the sandbox has only granted files, read-only: to read it, add `files: [{path}]`"
    if isinstance(error, OSError) and error.errno in (errno.EPERM, errno.EROFS):
        return "files are read-only in the sandbox"
    if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
        return "the sandbox has no threads: use asyncio, or raise `concurrency.system`"
    return None


def _import_advice(module: str) -> str:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return f"`{module}` is a part of Python that cannot work in the sandbox: {NO_WAY_IN}"
    if module in project.entry()["native_modules"]:
        return f"`{module}` is native code, which cannot run in the sandbox: {NO_WAY_IN}"
    add_file = f"if it is the project's own, add `files: [{module.replace('.', '/')}.py]`"
    if package in sys.modules:
        return add_file
    return (
        f"the sandbox does not see installed packages: if `{package}` is pure Python, install it "
        f"with `pip install --target vendor` and add `python_path: [vendor]`; {add_file}; "
        "native code cannot run here"
    )
