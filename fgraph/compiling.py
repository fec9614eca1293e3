"""Compile functions with numba, through a disk cache that cannot go stale."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Plain `fastmath=True` would assume away -inf, which is how a zero is written.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_PACKAGE = Path(__file__).parent
_listeners: list[Callable[[], None]] = []


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile like ``numba.njit``, without the GIL and with a disk cache.

    Use it as ``@jit`` or ``@jit(fastmath=...)``. Division by zero gives inf, as in numpy.
    Where no cache folder can be written, the function is compiled in each process.
    """
    if function is None:
        return functools.partial(jit, **options)
    settings = {"nogil": True, "error_model": "numpy", **options}
    return _cached(lambda f, cache: _numba().njit(f, cache=cache, **settings), function, "")


def compile_pointer(function: Callable[..., Any], signature: Any, variant: str) -> Any:
    """Compile one `variant` of a closure to a C function, which has an ``address``."""

    def build(f: Callable[..., Any], cache: bool) -> Any:
        return _numba().cfunc(signature, cache=cache, error_model="numpy")(f)

    return _cached(build, function, variant)


def fingerprint(function: Callable[..., Any]) -> str:
    """Return text that changes whenever the function's module or its own code does."""
    source = Path(inspect.getfile(function))
    code = function.__code__
    constants = [c for c in code.co_consts if not isinstance(c, types.CodeType | frozenset)]
    own = _digest(code.co_code + repr((function.__qualname__, code.co_names, constants)).encode())
    return own + (_digest(source.read_bytes()) if source.is_file() else "")


@contextlib.contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once, before the first kernel that is not in the cache is compiled."""
    _listeners.append(callback)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            _listeners.remove(callback)


def _cached(build: Callable[..., Any], function: Any, variant: str) -> Any:
    # numba names cache files after the function, and watches only the function's own file.
    # A name for each variant also keeps two processes from writing one index.
    suffix = _digest((_shared_source() + variant).encode())
    function.__qualname__ = f"{function.__name__}_{suffix}"
    try:
        return build(function, True)
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        return build(function, False)


@functools.cache
def _shared_source() -> str:
    """Fingerprint the files whose functions are compiled into other files' kernels."""
    files = [*sorted(_PACKAGE.glob("simd/*.py")), _PACKAGE / "compiling.py"]
    return _digest(b"".join(file.read_bytes() for file in files))


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


@functools.cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, _: Any) -> None:
            while _listeners:
                _listeners.pop()()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:run_pass", Announcer())
    return numba
