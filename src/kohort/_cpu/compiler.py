"""The decorators that compile kernels, and the disk cache behind them."""

import functools
import hashlib
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, serialize
from platformdirs import user_cache_path

from kohort import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime (`_nrt`) a kernel cannot allocate, and counts no references: threads that
# share an array would otherwise fight over its counter at every call.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_KERNEL_IMPORT = re.compile(r"^from (kohort\._cpu\.[\w.]+) import", re.MULTILINE)


class _Variants:
    """A kernel's compiled variants on disk, each in a file named after all that it depends on.

    Numba's own numbered files and index can disagree after a full disk or two processes at once,
    and then give one variant's code for another.
    """

    def __init__(self, stem: Path) -> None:
        self.stem = stem

    def load(self, key: object) -> object:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: object, variant: object) -> None:
        draft = self.stem.with_suffix(f".{secrets.token_hex(8)}.draft")
        with suppress(OSError):  # the next run compiles again
            try:
                draft.write_bytes(serialize.dumps(variant))
                draft.replace(self._path(key))
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        stamp = repr((key, numba.__version__, sys.version, __version__))
        return self.stem.with_suffix(f".{hashlib.sha256(stamp.encode()).hexdigest()[:24]}.nbc")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    folder = _cache_folder(function.__module__)
    if folder is not None:
        configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = configured
        compiled._cache._cache_file = _Variants(folder / function.__name__)
    return cast("Function", compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast("Function", numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into each caller, so that its vectors stay in registers."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return cast("Function", compiled)


@functools.cache
def _digest(module: str) -> str:
    """Hash a module with the kernel modules it imports: Numba alone misses edits to callees."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    callees = "".join(_digest(name) for name in _KERNEL_IMPORT.findall(source))
    stamp = f"{source}{callees}{numba.config.BOUNDSCHECK}"
    return hashlib.sha256(stamp.encode()).hexdigest()[:16]


@functools.cache
def _cache_folder(module: str) -> Path | None:
    folder = Path(numba.config.CACHE_DIR or user_cache_path("kohort")) / _digest(module)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if a kernel has to be compiled inside the block."""
    announce_once = functools.cache(announce)

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            announce_once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
