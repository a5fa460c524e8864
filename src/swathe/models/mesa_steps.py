"""The step that each row of a Mesa datacollector describes.

Models collect at the start of `step`, at its end, or at both, and Mesa records the same step number for either. A row
describes the step before if it is taken while the agents are still as that step left them.
"""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.models.seeding import GENERATORS

KEPT_BY_MESA = ("steps", "time", "_time", "_steps")
MAX_ITEMS = 100  # Every agent may hold one large collection.
COLLECTIONS = (list, set, dict)


class State:
    """The very objects that the agents and the model hold, which any assignment replaces."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._of_agents, self._of_model = list(self._agent_values()), list(self._model_values())

    def agents_changed(self) -> bool:
        return _differ(self._of_agents, self._agent_values())

    def model_changed(self) -> bool:
        return _differ(self._of_model, self._model_values())

    def _agent_values(self) -> Iterator[Any]:
        return _contents(chain.from_iterable(vars(agent).values() for agent in getattr(self._model, "agents", ())))

    def _model_values(self) -> Iterator[Any]:
        values = [value for name, value in vars(self._model).items() if name not in KEPT_BY_MESA]
        yield from _contents(values)
        yield from (hash(pickle.dumps(value)) for value in values if isinstance(value, GENERATORS))


def _contents(values: Iterable[Any]) -> Iterator[Any]:
    """With the contents of those that change in place."""
    for value in values:
        yield value
        if isinstance(value, COLLECTIONS):
            yield len(value)
            yield from islice(value.values() if isinstance(value, dict) else value, MAX_ITEMS)
        elif isinstance(value, np.ndarray):
            yield hash(value.flat[:MAX_ITEMS].tobytes())


def _differ(earlier: Iterable[Any], later: Iterable[Any]) -> bool:
    pairs = zip_longest(earlier, later, fillvalue=NotImplemented)
    return not all(old is new or (type(old) is type(new) is int and old == new) for old, new in pairs)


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
        start, collect = State(self._model), self._collector.collect
        rows: list[tuple[bool, State]] = []  # Whether the model had changed before its first row, and its state after.

        def watched(*args: Any, **kwargs: Any) -> Any:
            self._collector.collect = collect
            if start.agents_changed():
                self._early_by_agents = False
                return collect(*args, **kwargs)
            changed, result = start.model_changed(), collect(*args, **kwargs)
            rows.append((changed, State(self._model)))  # A reporter may change things too.
            return result

        self._collector.collect = watched
        try:
            yield
        finally:
            self._collector.collect = collect
        for changed_before, at_row in rows:
            self._early_by_agents = at_row.agents_changed() or None
            if self._early_by_model is None and (changed_before or at_row.model_changed()):
                self._early_by_model = not changed_before

    def _rows(self) -> int:
        return max(map(len, getattr(self._collector, "model_vars", {}).values()), default=0)
