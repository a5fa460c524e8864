"""From a design as a study declares it to its rows."""

import logging
from collections.abc import Mapping

import numpy as np

from swathe.design.crossing import crossed, without_policy
from swathe.design.kinds import Covering, Design, Factorial, Point, Posterior, Saltelli, Sampled, Table, refuse_huge
from swathe.design.saltelli import Plan, saltelli_plan, units_of
from swathe.design.sampled import factorial, first_of_each, latin, sequence, take
from swathe.errors import SwatheError
from swathe.files.tables import read_sheet
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.space.frames import read_settings
from swathe.space.keys import Keys, setting_keys, text_key
from swathe.space.region import Space

log = logging.getLogger(__name__)

DRAWS, AS_MADE = "(posterior)", "(extended rows, as made)"  # Among the rows that a design builds on.
MAX_REPEATED = 0.05


def build(
    design: Design, name: str, space: Space, seed: int, others: Mapping[str, Columns], policy: str | None = None
) -> Columns:
    """Distinct valid settings. `others` has the rows of the designs that this one builds on.

    With a `policy`, each setting of the other parameters comes at all its valid levels.
    """
    if policy and len(space.names) > 1 and isinstance(design, Sampled | Factorial):
        space, whole = without_policy(space, policy), space
        others = {other: {name: rows[name] for name in space.names} for other, rows in others.items()}
        refuse_huge(design.estimated_rows(space) * whole.part([policy]).box_size)
        return crossed(whole, policy, _settings(design, name, space, seed, others))
    if policy:
        columns = crossed(space, policy, _settings(design, name, space, seed, others))
        return take(columns, first_of_each(setting_keys(columns), _excluded(design, others)))
    if (space.constraints or space.sub_models) and (base := _extended_array(design)):
        others = {**others, AS_MADE: _as_made(design.bases[base], base, space, seed)}
    return _settings(design, name, space, seed, others)


def _extended_array(design: Design) -> str | None:
    base = design.extend if isinstance(design, Covering) else None
    return base if base and isinstance(design.bases.get(base), Covering) else None


def _as_made(design: Design, name: str, space: Space, seed: int) -> Columns:
    """Its rows as they would be if no covering array were ordered for balance."""
    others = {other: _as_made(base, other, space, seed) for other, base in design.bases.items()}
    if base := _extended_array(design):
        others[AS_MADE] = others[base]
    return _settings(design, name, space, seed, others, ordered=False)


def _settings(
    design: Design, name: str, space: Space, seed: int, others: Mapping[str, Columns], *, ordered: bool = True
) -> Columns:
    columns = _all_rows(design, name, space, seed, others, excluded := _excluded(design, others), ordered)
    kept = first_of_each(setting_keys(columns), excluded)
    if not kept.any():
        raise SwatheError("no row is left after 'exclude'; enlarge the space or drop the exclusion.")
    if not kept.all():
        log.info("Dropped %s row(s) that repeat another or are excluded.", f"{(~kept).sum():,}")
        columns = take(columns, kept)
    if isinstance(design, Sampled) and kept.sum() < design.size:
        log.warning("Design '%s' has %s rows: the space has no more settings.", name, f"{kept.sum():,}")
    if design.sample:
        columns = take(columns, sampled_positions(columns, design.sample, seed))
    refuse_huge(len(columns[space.names[0]]))
    return columns


def _excluded(design: Design, others: Mapping[str, Columns]) -> Keys:
    return np.concatenate([np.zeros(0, np.uint64), *(setting_keys(others[other]) for other in design.exclude)])


def plan_of(design: Saltelli, space: Space, seed: int) -> Plan:
    return saltelli_plan(space, units_of(space, design.groups), design.size, seed)


def sampled_positions(columns: Columns, size: int, seed: int) -> np.ndarray:
    """A random part, chosen by the rows' own values so that a larger sample contains a smaller one."""
    return np.sort(np.argsort(setting_keys(columns, salt=f"sample {seed}"))[:size])


def _all_rows(
    design: Design, name: str, space: Space, seed: int, others: Mapping[str, Columns], excluded: Keys, ordered: bool
) -> Columns:
    if isinstance(design, Covering):
        from swathe.design.covering.generate import covering_array

        parameters = space.discrete("a covering array")
        codes = {other: {n: p.codes(rows[n]) for n, p in parameters.items()} for other, rows in others.items()}
        start, avoided = codes[design.extend] if design.extend else None, [codes[other] for other in design.exclude]
        return covering_array(space, design, seed, start, avoided, as_made=codes.get(AS_MADE), ordered=ordered)
    if isinstance(design, Sampled):
        design_seed = text_key(f"{seed} {name}")  # Two designs of one kind must not coincide.
        if design.kind == "latin":
            return latin(space, design.size, design_seed, excluded)
        return sequence(space, design.kind, design.size, design_seed, excluded)
    if isinstance(design, Saltelli):
        return plan_of(design, space, seed).columns(space)
    if isinstance(design, Posterior):
        draws = take(others[DRAWS], slice(design.size))
        if len(np.unique(setting_keys(draws))) < (1 - MAX_REPEATED) * design.size:
            raise SwatheError(
                "the posterior's draws repeat their settings, and a design runs each setting once, which would lose "
                "their weights; let some parameter be continuous, or pass the draws to `Campaign.evaluate`."
            )
        return draws
    if isinstance(design, Point):
        return design.columns(space)
    if isinstance(design, Table):
        with at(design.path.name):
            return read_settings(read_sheet(design.path, space.names), space)
    return factorial(space)
