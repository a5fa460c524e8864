"""Checks of a study file that every analysis by a surrogate makes before any run."""

from collections.abc import Mapping, Sequence

from swathe.design.kinds import Adaptive, Design
from swathe.errors import SwatheError, suggest
from swathe.space.columns import NO_FAIR_SAMPLE
from swathe.space.expressions import Call, Expression, Kind, Name, equalities_in, kind_of, labels_named, names_in
from swathe.space.parameters import Levels
from swathe.space.region import Space, check_condition
from swathe.surrogates.features import is_named

MAX_PARAMETERS, MAX_NAMED_LEVELS = 100, 100


def check_design_name(key: str, name: str | None, designs: Mapping[str, object]) -> None:
    if name is not None and name not in designs:
        raise SwatheError(f"{key}: there is no design '{name}'. {suggest(name, designs)}")


def unfair_for(results: str) -> str:
    return f"{NO_FAIR_SAMPLE}, and {results} from them would mislead; use a design such as {{kind: sobol, size: 200}}."


def require_fair(name: str, designs: Mapping[str, Design], results: str) -> None:
    if isinstance(designs[name], Adaptive):
        raise SwatheError(f"design '{name}': {unfair_for(results)}")


def kind_over_runs(
    expression: Expression, space: Space, outputs: Sequence[str] | None, seen: Mapping[str, Kind] | None = None
) -> Kind:
    """Check an expression over parameters and outputs. Where the outputs are not known, any name may be one.

    `seen` has the kinds that runs have shown. Any other output is what the expression takes it for.
    """
    inputs = {name: parameter.kind for name, parameter in space.parameters.items()}
    inputs |= {name: kind_of(derived, inputs) for name, derived in space.derived.items()}
    kinds: dict[str, Kind] = dict.fromkeys(outputs or names_in(expression), "number")
    for one, other in equalities_in(expression):
        is_text = isinstance(other, str) or (isinstance(other, Name) and inputs.get(other.name) == "text")
        if is_text and isinstance(one, Name) and one.name in kinds:
            kinds[one.name] = "text"
    kind = kind_of(expression, {**kinds, **(seen or {}), **inputs})
    for name, level in labels_named(expression):
        if name in space.parameters:
            check_condition(Call("==", (Name(name), level)), space.parameters, {})
    return kind


def named_levels(space: Space) -> dict[str, int]:
    return {name: p.count for name, p in space.parameters.items() if isinstance(p, Levels) and is_named(p)}


def too_wide(space: Space) -> str:
    """Why the learners that use polynomials cannot take this space, if they cannot."""
    if len(space.names) > MAX_PARAMETERS:
        return f"there are {len(space.names):,} parameters, and a metamodel takes {MAX_PARAMETERS} at most"
    for name, count in named_levels(space).items():
        if count > MAX_NAMED_LEVELS:
            return f"'{name}' has {count:,} named levels, and a metamodel takes {MAX_NAMED_LEVELS} at most"
    return ""
