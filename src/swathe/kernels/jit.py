"""How kernels are compiled and cached.

There is no fast-math, so results do not depend on the processor. numba's own cache notices only an edit to the file
that defines a function, so the cache folder is named after all the source that a kernel imports. It is also named
after the processor, because unlike nodes that compile at once would overwrite each other's entries.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numba
from platformdirs import user_cache_path

from swathe.files.digests import digest, package_digest

# numba's dispatchers accept its own types (vectors, for one), which annotations cannot express.
Compiled = Callable[..., Any]


_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def inline(function: Compiled) -> Compiled:
    """A step of a kernel, merged into its caller. It cannot allocate, and so pays for no reference counts."""
    compiled: Compiled = numba.njit(function, forceinline=True, **_INNER)
    return compiled


def routine(function: Compiled) -> Compiled:
    """As `inline`, for a step too large to copy into each caller."""
    compiled: Compiled = numba.njit(function, **_INNER)
    return compiled


def kernel(function: Compiled) -> Compiled:
    """A compiled function that Python calls, cached on disk where a folder is writable."""
    compiled: Any = numba.njit(function, error_model="numpy", nogil=True, no_cfunc_wrapper=True)
    if folder := _cache_folder(function.__module__):
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual
    return cast(Compiled, compiled)


def warm_up() -> None:
    """Do now what numba does when it first loads a kernel."""
    numba.core.registry.cpu_target.target_context.refresh()


@cache
def _cache_folder(module: str) -> Path | None:
    processor = numba.config.CPU_NAME or llvm.get_host_cpu_name()
    key = digest(package_digest(module), processor, numba.config.CPU_FEATURES, llvm.get_host_cpu_features().flatten())
    folder = Path(numba.config.CACHE_DIR or user_cache_path("swathe")) / f"kernels-{key}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None
