"""Numba kernels that release the GIL, compile once, and are never loaded stale."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite.binding import get_host_cpu_name
lazy from filelock import FileLock

# Reordered sums let loops vectorise; NumPy's error model spares a check at every division.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **options))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, at its first call, and keep the machine code on disk."""
    # Numba checks only the file that defines a kernel, not those of its helpers and constants. It names
    # cache files after the function, so with a digest in the name an edit to any file beside it misses the cache.
    function.__qualname__ += f"_{_build_digest(Path(function.__code__.co_filename).parent)}"
    try:
        compiled = numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # neither the package folder nor the user's cache folder is writable
        return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if compiled.overloads:
            return compiled(*arguments)
        lock = FileLock(f"{compiled.stats.cache_path}/{function.__name__}.lock")
        # Of several jobs that start together, one compiles and the others load its result.
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # without locks, each job compiles for itself
                stack.enter_context(lock)
            return compiled(*arguments)

    return cast(Function, call)


@cache
def _build_digest(folder: Path) -> str:
    digest = hashlib.sha256(f"{numba.__version__} {get_host_cpu_name()}".encode())
    for source in [Path(__file__), *sorted(folder.glob("*.py"))]:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
