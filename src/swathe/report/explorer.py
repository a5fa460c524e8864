"""A predictor as data for the page, whose script answers as `swathe predict` does."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import reduce
from typing import Any

import numpy as np

from swathe.prediction.predictor import Predictor
from swathe.prediction.targets import Target
from swathe.report.drawing import measured, short
from swathe.report.page import Explorer, Section
from swathe.space.expressions import Call, Expression, Name, parse, substitute
from swathe.space.parameters import Levels, Steps, written
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.surrogates.encoder import Encoder, slacks
from swathe.surrogates.features import on_log_scale, plain_columns
from swathe.surrogates.gaps import Gap


def explorer_section(predictor: Predictor) -> Section | None:
    space, fits, shown = predictor.space, list[Any](), list[str]()
    if min(predictor.learners) == "best":
        fits, shown = _plain(list(predictor.fits)), [name for fit in predictor.fits for name in fit.readouts]
    else:
        for name, forest in predictor.forests.items():
            fits.append({"forest": _plain(forest().trees), "outcome": name})
            shown.append(name)
    if not fits:
        return None
    data = {
        "parameters": list(_sliders(predictor)),
        "columns": [
            [name, level, level is None and on_log_scale(space.parameters[name])]
            for name, level in plain_columns(space)
        ],
        "slacks": slacks(space),
        "outside": list(_outside(predictor)),
        "outcomes": [_outcome(target) for target in predictor.targets if target.name in shown],
    }
    guide = "Move the sliders to see what the fit predicts, as swathe predict would. Intervals are 90%."
    return Section("Explorer", [], [guide, Explorer(_plain(data), fits)])


def _sliders(predictor: Predictor) -> Iterator[dict[str, Any]]:
    """They start at a valid setting near the middle, and keep within what was run."""
    space = predictor.space
    points = random_quantiles(space, 256, 0) if space.constraints else np.full((1, len(space.names)), 0.5)
    start = space.at_quantiles(points[[np.abs(points - 0.5).sum(axis=1).argmin()]])
    for name, parameter in space.parameters.items():
        known, slider = (
            predictor.domain.ranges[name],
            {"name": name, "label": measured(name, 80), "start": start[name][0]},
        )
        if isinstance(parameter, Levels):
            ordered = parameter.kind == "number"
            levels = [v for v in parameter.values.tolist() if (known[0] <= v <= known[1] if ordered else v in known)]
            levels = sorted(levels) if ordered else levels
            yield slider | {"levels": levels, "texts": list(map(written, levels))}
        else:
            step = parameter.step / parameter.scale if isinstance(parameter, Steps) else "any"
            yield slider | {"min": known[0], "max": known[1], "step": step, "log": on_log_scale(parameter)}


def _outside(predictor: Predictor) -> Iterator[tuple[Expression, str]]:
    """Conditions under which no score applies, each with its reason."""
    domain = predictor.domain
    for constraint in domain.space.constraints:
        yield Call("not", (constraint.expression,)), f"it breaks {constraint.text}"
    for name, last_share in domain.space.remainders.items():  # It has no slider to keep it within what was run.
        low, high = domain.ranges[name]
        beyond = Call("or", (Call("<", (last_share, low)), Call(">", (last_share, high))))
        yield beyond, f"{name} is not within {low:g} to {high:g}"
    for condition, value in domain.lacking:
        yield substitute(parse(condition), domain.space.remainders), f"most runs with {condition} gave no {value}"
    for _, support in domain.supports:
        yield from ((_condition(domain.space, gap), gap.cause) for gap in support.gaps)


def _condition(space: Space, gap: Gap) -> Expression:
    if not (band := gap.band):
        return Call(
            "or", tuple(Call("and", tuple(Call(sign, (Name(n), v)) for n, sign, v in box)) for box in gap.boxes)
        )

    def joined(function: str, parts: Any) -> Expression:
        return reduce(lambda one, other: Call(function, (one, other)), parts)

    def standard(name: str) -> Expression:
        natural = Call("log", (Name(name),)) if on_log_scale(space.parameters[name]) else Name(name)
        return Call("/", (Call("-", (natural, band.scales[name][0])), band.scales[name][1]))

    total = joined(
        "+",
        (joined("*", [weight, *map(standard, term)]) for weight, term in zip(band.weights, band.terms, strict=True)),
    )
    return Call("or", (Call("<", (total, band.low)), Call(">", (total, band.high))))


def _outcome(target: Target) -> dict[str, Any]:
    return {
        "name": target.name,
        "label": measured(target.name, 80),
        "value": short(target.outcome.value, 80),
        "is_number": target.is_number,
        "reversed": target.outcome.kind == "below",
        "classes": [] if target.is_number else list(map(written, target.classes)),
        "counts": target.counts,
        "bounds": target.bounds,
        "units": target.units,
    }


def _plain(item: Any) -> Any:
    """For JSON. An array becomes its bytes, and an object gains the name of its class."""
    if isinstance(item, np.ndarray):
        kind = "<f4" if item.dtype == np.float32 else "<f8" if item.dtype.kind == "f" else "<i4"
        return {"array": kind, "shape": item.shape, "bytes": base64.b64encode(item.astype(kind).tobytes()).decode()}
    if isinstance(item, Encoder):
        return {"low": _plain(item.low), "span": _plain(item.span)}
    if is_dataclass(item) or hasattr(item, "_fields"):
        names = [field.name for field in fields(item)] if is_dataclass(item) else item._fields
        return {"class": type(item).__name__} | {name: _plain(getattr(item, name)) for name in names}
    if isinstance(item, Mapping):
        return {key: _plain(part) for key, part in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    item = item.item() if isinstance(item, np.generic) else item
    return (
        {"number": str(item).replace("inf", "Infinity")} if isinstance(item, float) and not np.isfinite(item) else item
    )
