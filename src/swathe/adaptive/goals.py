"""Checking a goal against the space and the outputs, before any run and again once the outputs are known."""

from collections.abc import Sequence

from swathe.design.goals import Goal
from swathe.errors import SwatheError
from swathe.schema import at
from swathe.space.columns import ROUND
from swathe.space.expressions import names_in, parse
from swathe.space.region import Space
from swathe.surrogates.options import kind_over_runs


def check_goal(goal: Goal, space: Space, outputs: Sequence[str] | None) -> None:
    if ROUND in (*space.inputs, *(outputs or ())):
        raise SwatheError(f"its runs get a column '{ROUND}'; rename the parameter or output of that name.")
    reserved = ["mean", "low", "high"] * (len(goal.objectives) < 2) + ["fresh_runs", "note"] * bool(goal.objectives)
    for name in (name for name in reserved if name in space.names):
        raise SwatheError(
            f"its answer has a column '{name}'; rename that parameter, and pass it on with derived: {{{name}: ...}}."
        )
    for text in (*goal.values, *goal.conditions):
        with at(f'goal: "{text}"'):
            kind, names = kind_over_runs(parse(text), space, outputs), names_in(parse(text))
            if text in goal.conditions and kind != "flag":
                raise SwatheError(
                    "this is a value, not a condition; compare it with something, as in y > 0 or ok == true."
                )
            if kind not in ("number", "flag") or not names:
                raise SwatheError("this is no number that the runs give; name an output.")
            if text in goal.conditions and all(name in (*space.names, *space.derived) for name in names):
                raise SwatheError("this names no output; a condition on the parameters goes under 'constraints'.")
