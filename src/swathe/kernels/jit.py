"""How kernels are compiled. There is no fast-math, so results do not depend on the processor."""

from collections.abc import Callable
from typing import Any, cast

import numba

from swathe.kernels.cache import cache_folder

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
    if cache_folder(function.__module__):
        usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, "swathe.kernels.cache.Locator"
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual
    return cast(Compiled, compiled)


def warm_up() -> None:
    """Do now what numba does when it first loads a kernel."""
    numba.core.registry.cpu_target.target_context.refresh()
