"""The global random generators, which many models draw from without a thought for their seed."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import numpy.random

GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def global_generator(kind: str) -> Any:
    """The object behind the functions of `random` or of `numpy.random`."""
    return (np.random.normal if kind == "numpy" else random.gauss).__self__  # type: ignore[union-attr]


def module_generators(files: Iterable[Path], first: Iterable[Any] = ()) -> list[Any]:
    """The generators among `first`, and then the others at the top level of those of these modules that are loaded."""
    paths, loaded = set(files), list(sys.modules.values())
    namespaces = [vars(module) for module in loaded if type(module) is ModuleType and vars(module).get("__file__")]
    names = {path.name for path in paths}  # Resolving the path of every loaded module would be slow.
    local = [each for each in namespaces if (file := Path(each["__file__"])).name in names and file.resolve() in paths]
    generators = [value for value in first if isinstance(value, GENERATORS)]
    for namespace in sorted(local, key=lambda each: each["__name__"]):
        generators += [v for v in namespace.values() if isinstance(v, GENERATORS) and v not in generators]
    return generators


def reseed(generator: Any, seed: int, stream: tuple[int, int]) -> None:
    """Give one of a model's generators a stream of its own for this run."""
    sequence = np.random.SeedSequence(seed, spawn_key=stream)
    if isinstance(generator, np.random.Generator):
        type(generator.bit_generator).__init__(generator.bit_generator, sequence)  # Also what it spawns from.
    else:
        generator.seed(int(sequence.generate_state(1)[0]))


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
