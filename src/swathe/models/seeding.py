"""The global random generators, which many models draw from without a thought for their seed."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import numpy.random


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if numba := sys.modules.get("numba._helperlib"):  # Compiled code has a generator of its own for each of the two.
        numba.rnd_seed(numba.rnd_get_np_state_ptr(), (seed + 1) % 2**32)
        numba.rnd_seed(numba.rnd_get_py_state_ptr(), (seed + 2) % 2**32)


def unrelated_seed(seed: int) -> int:
    """For the global generators, which would otherwise repeat the draws of a model's own `Random(seed)`."""
    return (seed * 0x9E3779B1 + 0x7F4A7C15 + (seed >> 32)) % 2**32


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """For a run in the user's own process, whose later draws must not follow from the run's seed."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
