"""From a study's `model` entry to a model, and running one once."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from swathe.errors import SwatheError, suggest
from swathe.models.base import Model, Run, as_run
from swathe.models.builtin import DEFINITIONS, BuiltinModel
from swathe.models.command import CommandModel
from swathe.models.mesa import MesaModel
from swathe.models.python import PythonModel
from swathe.schema import at

ADAPTERS: dict[str, type[Model]] = {"python": PythonModel, "mesa": MesaModel, "command": CommandModel}


def read_model(given: object, context: Any = None) -> Model:
    if isinstance(given, str) and given in DEFINITIONS:
        return BuiltinModel.model_validate({"name": given}, context=context)
    if not isinstance(given, Mapping):
        raise SwatheError(
            f"there is no built-in model '{given}'. {suggest(given, DEFINITIONS)} "
            "For your own, write {python: 'file.py:run'}, {mesa: ...} or {command: [...]}."
        )
    for key, adapter in ADAPTERS.items():
        if key in given:
            return adapter.model_validate(given, context=context)
    first = next(iter(given), "")
    raise SwatheError(f"unknown key '{first}'. {suggest(first, ADAPTERS)}")


def simulate(
    model: str | Mapping[str, Any] | Callable[[dict[str, Any], int], Mapping[str, Any]],
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Run:
    """Run a model once, in this process.

    `model` is a built-in model's name, an adapter as a study file would have it, or a function `run(params, seed)`.
    With the values and `seed` of a row in a runs table, it gives that row's outputs.

    >>> run = simulate("heatbugs", {"bug_count": 200, "ticks": 600, "window": 200}, seed=1)
    >>> len(run.series["unhappiness"])
    600
    """
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise SwatheError(f"seed: expected a whole number from 0 to 2**64 - 1, not {seed!r}.")
    values = dict(params or {})
    if callable(model):
        return as_run(model(values, int(seed)))
    with at("model"):
        found = read_model(model)
    return found.load()(values, int(seed))
