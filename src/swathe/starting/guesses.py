"""From an argument's name and default to a first range for it."""

import math
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from swathe.run_tables.roles import words
from swathe.space.expressions import Scalar
from swathe.starting.arguments import REQUIRED, Argument
from swathe.starting.draft import Draft

DISPLAY = (
    r"(\w+_)?(show|hide|verbose|verbosity|debug|quiet|plot|plots|plotting|draw|display|render|animate|print|save|"
    r"progress|visuali[sz]e|visuali[sz]ation|labels?|colou?ring)(_\w+)?"
)
LENGTH = (
    r"((n|num|max|total|time)_)?(steps|ticks|days|years|iters?|iterations|generations|timesteps)|"
    r"t_?(max|end)|max_t(ime)?"
)
FRAME = rf"{LENGTH}|((grid|world)_)?(width|height)|dt|tol|tolerance|n_jobs|threads|workers"
SEEDS = r"((random|rng|np|numpy|base|master|run|sim|model)_)?seed|rng|random_state|generator"
FRACTION = r"(\w+_)?(p|prob|probability|chance|fraction|frac|share|proportion|density)(_\w+)?"
COUNT = r"(\w+_)?(n|num|number|count|size|population|agents|people|nodes|day|step|tick)(_\w+)?"
CROWD = r"n|(\w+_)?(population|agents|people|nodes)(_size)?"


def is_about_display(name: str) -> bool:
    return bool(re.fullmatch(DISPLAY, words(name)))


def is_seed(argument: Argument) -> bool:
    """`n_seed=5` may count the first cases, and `generator="ring"` may name a network."""
    name, default = words(argument.name), argument.default
    if isinstance(default, bool | float | str) or re.fullmatch(COUNT, name):
        return False
    return bool(re.fullmatch(SEEDS, name)) or (name.endswith("_seed") and (argument.seeds_generator or default is None))


def add_arguments(draft: Draft, arguments: Sequence[Argument]) -> None:
    for argument in arguments:
        name, default = argument.name, argument.default
        default = default.item() if isinstance(default, np.generic) else default
        if default is REQUIRED:
            _add_required(draft, argument)
        elif not _is_plain(default):
            shown = repr(default) if default is None or isinstance(default, float) else f"a {type(default).__name__}"
            draft.notes.append(f"'{name}' keeps its default, {shown}, which gives no range.")
        elif is_about_display(name) or re.fullmatch(FRAME, words(name)) or _may_be_seed(argument):
            draft.add(name, default, None, "its default; by its name, no subject of the study")
        else:
            draft.add(name, default, *_around(argument, default))
    for low in draft.parameters:
        high = re.sub(r"(?<![^_])min(?![^_])", "max", low)
        if high != low and high in draft.parameters and all(_is_number(draft.usual[n]) for n in (low, high)):
            draft.ordered += [(low, high)] * (draft.usual[low] <= draft.usual[high] and low.isidentifier())


def _may_be_seed(argument: Argument) -> bool:
    name = words(argument.name)
    return is_seed(argument) or (name.endswith("_seed") and type(argument.default) is int)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_plain(value: Any) -> bool:
    return isinstance(value, Scalar) and not isinstance(value, Enum) and (isinstance(value, str) or abs(value) < 2**52)


def _around(argument: Argument, default: Scalar) -> tuple[Any, str]:
    if isinstance(default, bool):
        return [False, True], f"default {str(default).lower()}"
    levels = list(dict.fromkeys([*argument.levels, default]))
    if len(levels) > 1 and all(isinstance(level, str) == isinstance(default, str) for level in levels):
        return levels, f"a guess from the levels that the code names; default {default}"
    if isinstance(default, str):
        return None, "its default; to vary it, list its levels under parameters"
    if not default:
        return None, "its default; 0 gives no scale for a range"
    low, high = sorted(float(f"{default * factor:.12g}") for factor in (0.5, 1.5))
    if 0 < default < 1 or (default == 1 and re.fullmatch(FRACTION, words(argument.name))):
        high = min(high, 1.0)
    comment = f"a guess around the default, {default}"
    if (limits := argument.limits) and limits[0] <= default <= limits[1]:
        low, high = max(low, limits[0]), min(high, limits[1])
        comment += f"; its slider goes from {limits[0]:g} to {limits[1]:g}"
    if isinstance(default, int) and argument.kind is not float and (high > 1 or default < 0):
        return {"min": math.ceil(low), "max": math.ceil(high), "step": 1}, comment
    return {"min": low, "max": high}, comment


def _add_required(draft: Draft, argument: Argument) -> None:
    name, spelt, comment = argument.name, words(argument.name), "a guess: the model gives no default"
    is_count = argument.kind is int or (argument.kind is None and re.fullmatch(f"{COUNT}|{FRAME}", spelt))
    if argument.levels:
        draft.add(name, argument.levels[0], list(argument.levels), "a guess from the levels that the code names")
    elif argument.kind is bool:
        draft.add(name, False, None if is_about_display(name) else [False, True], comment)
    elif argument.kind in (str, object):
        draft.notes.append(f"'{name}' has no default and is no number, so you have to give it a value under fixed.")
    elif spelt in ("dt", "tol", "tolerance"):
        draft.add(name, 0.1, None, comment)
    elif re.fullmatch(FRAME, spelt) and is_count:
        draft.add(name, 100 if re.fullmatch(LENGTH, spelt) else 20, None, comment)
    elif is_count:
        middle = 100 if re.fullmatch(CROWD, spelt) else 10
        draft.add(name, middle, {"min": middle // 2, "max": middle * 3 // 2, "step": 1}, comment)
    else:
        draft.add(name, 0.5, {"min": 0.1, "max": 0.9}, comment)
