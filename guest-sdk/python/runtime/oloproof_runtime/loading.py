"""Making imports cheap, since every instance without a snapshot repeats them."""

import os
import sys
from importlib.machinery import SourceFileLoader
from zipimport import zipimporter


def install() -> None:
    sys.path_hooks.remove(zipimporter)
    setattr(SourceFileLoader, "get_data", staticmethod(read))  # noqa: B010 - it is a method


def read(path: str) -> bytes:
    """The host serves `pread` at once, and hands each `read` to another thread."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        size, data = os.fstat(descriptor).st_size, b""
        while len(data) < size and (part := os.pread(descriptor, size - len(data), len(data))):
            data += part
        return data
    finally:
        os.close(descriptor)
