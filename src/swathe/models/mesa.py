"""A model that is a Mesa 3 class."""

import importlib.util
import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from swathe.errors import SwatheError, suggest
from swathe.models.base import Model, Run, Simulator, as_run
from swathe.models.local_code import Target
from swathe.schema import Count, ExistingPath, OneOrMore


class MesaModel(Model):
    mesa: str
    steps: Count
    reporters: OneOrMore[str] = []
    files: OneOrMore[ExistingPath] = []

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if importlib.util.find_spec("mesa") is None:
            raise SwatheError("Mesa is not installed; install swathe with its 'mesa' extra.")
        Target(self.mesa, self.folder)

    @property
    def label(self) -> str:
        return self.mesa

    def settings(self) -> object:
        target = Target(self.mesa, self.folder)
        return target.file.name, target.name, self.steps, sorted(self.reporters)

    def sources(self) -> dict[str, Path]:
        return Target(self.mesa, self.folder).sources(self.files)

    def takes(self, name: str) -> bool:
        return name in inspect.signature(Target(self.mesa, self.folder).load().__init__).parameters

    def load(self) -> Simulator:
        model_class = Target(self.mesa, self.folder).load()
        accepted = inspect.signature(model_class.__init__).parameters
        seed_argument = next((name for name in ("rng", "seed") if name in accepted), None)
        # Since Mesa 3.5, a model may take its parameters and seed as one object.
        scenario = _scenario_class(model_class) if "scenario" in accepted else None

        def simulate(params: dict[str, Any], seed: int) -> Run:
            with _seeded(seed):
                if scenario:
                    direct = {name: params.pop(name) for name in list(params) if name in accepted}
                    _refuse_unknown(params, scenario)
                    model = model_class(scenario=scenario(rng=seed, **params), **direct)
                else:
                    model = model_class(**params, **({seed_argument: seed} if seed_argument else {}))
            try:
                return self._run(model)
            finally:
                _release(model)

        return simulate

    def _run(self, model: Any) -> Run:
        collected = getattr(getattr(model, "datacollector", None), "model_vars", {})
        watched: dict[str, list[Any]] = {name: [] for name in self.reporters if name not in collected}
        for step in range(self.steps + 1):
            if step:
                model.step()
            for name, history in watched.items():
                history.append(_report(model, name, collected))
            if not getattr(model, "running", True):
                break
        histories = {
            name: watched[name] if name in watched else collected[name] for name in self.reporters or collected
        }
        if not histories:
            raise SwatheError("the model has no datacollector with model reporters; name attributes under 'reporters'.")
        series = as_run(
            {name: [np.nan if v is None else v for v in values] for name, values in histories.items()}
        ).series
        return Run({name: float(values[-1]) for name, values in series.items() if len(values)}, series)


def _release(model: Any) -> None:
    """Mesa keeps every model alive, in a counter of its agents and in its cells' caches, and would fill the memory."""
    getattr(sys.modules["mesa"].Agent, "_ids", {}).pop(model, None)
    for module in ("mesa.discrete_space", "mesa.experimental.cell_space"):
        for method in vars(getattr(sys.modules.get(module), "Cell", object)).values():
            if hasattr(method, "cache_clear"):
                method.cache_clear()


def _scenario_class(model_class: Any) -> Any:
    annotation = inspect.signature(model_class.__init__, eval_str=True).parameters["scenario"].annotation
    base = getattr(importlib.import_module("mesa.model"), "Scenario", None)
    near = [annotation, *getattr(annotation, "__args__", ()), *vars(inspect.getmodule(model_class)).values()]
    found = (item for item in near if base and inspect.isclass(item) and issubclass(item, base) and item is not base)
    return next(found, None)


def _refuse_unknown(params: dict[str, Any], scenario: Any) -> None:
    """A scenario accepts any name, so a misspelt parameter would have no effect."""
    known = [name for parent in scenario.__mro__ for name in inspect.get_annotations(parent)]
    for name in params:
        if name not in known:
            raise SwatheError(f"{scenario.__name__} has no parameter '{name}'. {suggest(name, known)}")


def _report(model: Any, name: str, collected: dict[str, Any]) -> Any:
    try:
        value = attrgetter(name)(model)
    except AttributeError:
        raise SwatheError(f"the model has no reporter '{name}'. {suggest(name, [*collected, *vars(model)])}") from None
    return value() if callable(value) else value


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed even a model that takes no seed, or that draws from the global generators."""
    base = importlib.import_module("mesa").Model
    original = base.__init__

    def seeded_init(model: Any, *args: Any, **kwargs: Any) -> None:
        if all(kwargs.get(name) is None for name in ("seed", "rng", "scenario")):
            kwargs["rng"] = seed
        original(model, *args, **kwargs)

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    with patch.object(base, "__init__", seeded_init):
        yield
