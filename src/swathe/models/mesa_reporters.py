"""What is measured on a Mesa model as it runs."""

from collections.abc import Mapping, Sequence, Sized
from numbers import Real
from operator import attrgetter
from statistics import fmean
from typing import Any

import numpy as np

from swathe.errors import SwatheError, suggest
from swathe.models.mesa_steps import RowSteps
from swathe.models.outputs import Run, as_run

AGENTS = "agents"


class Reporters:
    """The history of each reporter: from the model's datacollector where that has it, and else taken at each step."""

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        self._model = model
        self._collector: Any = getattr(model, "datacollector", None)
        self._collected: dict[str, list[Any]] = getattr(self._collector, "model_vars", {})
        self._names = list(names or self._collected or _agent_reporters(model))
        self._watched: dict[str, list[Any]] = {name: [] for name in self._names if name not in self._collected}
        self.row_steps = RowSteps(model, self._collector if len(self._watched) < len(self._names) else None)

    def observe(self) -> None:
        for name, history in self._watched.items():
            history.append(_plain(self._report(name)))

    def run(self, last_step: int) -> Run:
        row_steps = self.row_steps.steps()
        if len(self._watched) < len(self._names) and not len(row_steps):
            self._collector.collect(self._model)  # Some models leave this to whoever displays them.
            row_steps = np.array([last_step])
        histories = {name: self._watched.get(name) or list(map(_plain, self._collected[name])) for name in self._names}
        run = as_run({name: _by_part(history) for name, history in histories.items()})
        steps = {name: row_steps for name, values in run.series.items() if len(values) == len(row_steps)}
        watched = tuple(f"{name}." for name in self._watched)
        return run._replace(steps={n: steps[n] for n in steps if not f"{n}.".startswith(watched)} | dict(run.steps))

    def _report(self, name: str) -> Any:
        model, (owner, _, attribute) = self._model, name.partition(".")
        if owner == AGENTS and attribute and not hasattr(model.agents, attribute):
            values = [getattr(agent, attribute) for agent in model.agents if hasattr(agent, attribute)]
            if values or not len(model.agents) or self._watched[name]:
                return fmean(values) if values else None
        try:
            value = attrgetter(name)(model)
        except AttributeError:
            known = [*self._collected, *vars(model), *_agent_reporters(model)]
            raise SwatheError(f"the model has no reporter '{name}'. {suggest(name, known)}") from None
        return len(value) if name == AGENTS and isinstance(value, Sized) else value() if callable(value) else value


def _agent_reporters(model: Any) -> list[str]:
    """For a model without reporters: the number of agents, and the mean of each number that they hold."""
    attributes = {
        name: None
        for agent in model.agents
        for name, value in vars(agent).items()
        if isinstance(value, Real) and not name.startswith("_") and name != "unique_id"
    }
    return [AGENTS, *(f"{AGENTS}.{name}" for name in attributes)]


def _plain(value: Any) -> Any:
    """A network stands for its size, and a dict is copied, since the model goes on changing it."""
    if hasattr(value, "number_of_edges"):
        return {"nodes": value.number_of_nodes(), "edges": value.number_of_edges()}
    return dict(value) if isinstance(value, Mapping) else value


def _by_part(history: list[Any]) -> Any:
    """A history of dicts as a dict of histories, and one of text as its last value."""
    present = [value for value in history if value is not None]
    if present and all(isinstance(value, Mapping) for value in present):
        keys = dict.fromkeys(key for value in present for key in value)
        return {key: _by_part([(value or {}).get(key) for value in history]) for key in keys}
    return history[-1] if present and all(isinstance(value, str) for value in present) else history
