"""Sharing work among threads, with results that do not depend on their number."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  # Its own copy of BLAS must be loaded to be limited.
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """For linear algebra, which rounds differently on more. The limit is the whole process's."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


@one_thread()
def in_threads(function: Callable[[Item], Result], items: Iterable[Item], cores: int) -> list[Result]:
    with ThreadPoolExecutor(cores) as threads:
        return list(threads.map(function, items) if cores > 1 else map(function, items))
