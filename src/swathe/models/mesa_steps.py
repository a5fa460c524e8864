"""The step that each row of a Mesa datacollector describes.

Models collect at the start of `step`, at its end, or at both, and Mesa records the same step number for either. A row
describes the step before if it is taken while the agents are still as that step left them.
"""

import pickle
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

KEPT_BY_MESA = ("steps", "time", "_time", "_steps")
MAX_ITEMS = 100  # Every agent may hold one large collection.
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


class State(NamedTuple):
    agents: list[Any]
    model: list[Any]

    @classmethod
    def of(cls, model: Any) -> "State":
        of_agents = (value for agent in getattr(model, "agents", ()) for value in vars(agent).values())
        of_model = (value for name, value in vars(model).items() if name not in KEPT_BY_MESA)
        draws = [hash(pickle.dumps(value)) for value in vars(model).values() if isinstance(value, GENERATORS)]
        return cls(list(_contents(of_agents)), [*_contents(of_model), *draws])

    def changes_to(self, later: "State") -> tuple[bool, bool]:
        """Whether the agents have changed, and whether the model's own values have."""
        return _differ(self.agents, later.agents), _differ(self.model, later.model)


def _contents(values: Iterable[Any]) -> Iterator[Any]:
    """The very objects, which any assignment replaces, and the contents of those that change in place."""
    for value in values:
        yield value
        if isinstance(value, list | set | dict):
            yield len(value)
            yield from islice(value.values() if isinstance(value, dict) else value, MAX_ITEMS)
        elif isinstance(value, np.ndarray):
            yield hash(value.flat[:MAX_ITEMS].tobytes())


class RowSteps:
    def __init__(self, model: Any, collector: Any) -> None:
        self._model, self._collector = model, collector
        self._steps = [0] * self._rows()
        self._first_rows: list[int] = []  # Of each step in which the model collected.
        # Whether a step's first row comes before its work. The agents tell for sure, and else the model's values do.
        self._early_by_agents: bool | None = None
        self._early_by_model: bool | None = None

    @contextmanager
    def during(self, step: int) -> Iterator[None]:
        may_tell = self._early_by_model is None or len(getattr(self._model, "agents", ()))
        if self._collector is not None and self._early_by_agents is None and may_tell:
            with self._watching():
                yield
        else:
            yield
        if added := self._rows() - len(self._steps):
            self._first_rows.append(len(self._steps))
            self._steps += [step] * added

    def steps(self) -> NDArray[np.int64]:
        steps = np.array(self._steps, np.int64)
        early = self._early_by_model if self._early_by_agents is None else self._early_by_agents
        # Where nothing was seen to change, a model that has no row yet is taken to start with one of its first state.
        steps[self._first_rows] -= self._first_rows[:1] == [0] if early is None else early
        return steps

    @contextmanager
    def _watching(self) -> Iterator[None]:
        start, at_rows, collect = State.of(self._model), list[State](), self._collector.collect

        def watched(*args: Any, **kwargs: Any) -> Any:
            before = State.of(self._model)
            result = collect(*args, **kwargs)
            at_rows.extend([before, State.of(self._model)])  # A reporter may change things too.
            return result

        self._collector.collect = watched
        try:
            yield
        finally:
            self._collector.collect = collect
        if at_rows:
            before, after = start.changes_to(at_rows[0]), at_rows[1].changes_to(State.of(self._model))
            self._early_by_agents = not before[0] if before[0] or after[0] else None
            if self._early_by_model is None and (before[1] or after[1]):
                self._early_by_model = not before[1]

    def _rows(self) -> int:
        return max(map(len, getattr(self._collector, "model_vars", {}).values()), default=0)


def _differ(earlier: list[Any], later: list[Any]) -> bool:
    if len(earlier) != len(later):
        return True
    return not all(
        old is new or (type(old) is type(new) is int and old == new) for old, new in zip(earlier, later, strict=True)
    )
