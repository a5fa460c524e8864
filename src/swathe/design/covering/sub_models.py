"""PICT's sub-models: each gets a few configurations, and then counts as one parameter whose levels they are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from swathe.design.covering.levels import FREE, Rows
from swathe.design.covering.problem import Problem, Search, extend_valid_rows
from swathe.design.covering.request import MAX_LEVELS, Group
from swathe.errors import SwatheError
from swathe.space.expressions import Call, Name
from swathe.space.parameters import Levels
from swathe.space.region import Constraint, Space

Codes = dict[str, NDArray[np.int16]]  # Level numbers, by parameter.


def cover_by_sub_models(
    space: Space, strength: int, further: Sequence[Group], start: Codes, excluded: Codes, search: Search
) -> Codes:
    """Rows that begin with `start`. Constraints across a sub-model's border may leave some combinations uncovered."""
    outer, start, excluded, configurations = space, dict(start), dict(excluded), {}
    for number, (members, order) in enumerate(space.sub_models):
        label = f"\0sub-model {number}"
        table, start[label] = _configurations(outer, members, min(order or strength, len(members)), start, search)
        excluded[label] = _positions(table, _stacked(excluded, members))
        excluded = {name: codes[excluded[label] != FREE] for name, codes in excluded.items()}
        outer = _with_sub_model(outer, label, members, table, _needed_outside(space, number, further))
        configurations[label] = members, table

    inside = {name for members, _ in space.sub_models for name in members}
    units = [name for name in outer.names if name not in inside]
    problem = Problem(outer, [(units, min(strength, len(units))), *further])
    codes = problem.codes_of(extend_valid_rows(problem, problem.rows_of(start), problem.rows_of(excluded), search))
    for label, (members, table) in configurations.items():
        for name, levels in zip(members, table.T, strict=True):
            codes[name] = levels[codes[label]]
            unplaced = np.flatnonzero(codes[label] == FREE)
            codes[name][unplaced] = start[name][unplaced]
    return codes


def _configurations(
    space: Space, members: Sequence[str], order: int, start: Codes, search: Search
) -> tuple[Rows, NDArray[np.int16]]:
    """The sub-model's own covering array, and each starting row's place in it, or `FREE`."""
    linked = [name for group in space.groups if not set(members).isdisjoint(group.names) for name in group.names]
    problem = Problem(_part(space, linked), [(members, order)])
    seeded = (_stacked(start, members) != FREE).any(axis=1)
    seeds, seed_of = np.unique(problem.rows_of(start)[seeded], axis=0, return_inverse=True)
    rows = _stacked(problem.codes_of(extend_valid_rows(problem, seeds, problem.no_rows, search)), members)
    table = np.unique(rows[(rows != FREE).all(axis=1)], axis=0)
    if len(table) > MAX_LEVELS:
        raise SwatheError(
            f"the sub-model of {', '.join(members)} has over {MAX_LEVELS:,} configurations; lower its order."
        )
    places = np.full(len(seeded), FREE, np.int16)
    places[seeded] = _positions(table, rows[seed_of.ravel()])
    return table, places


def _needed_outside(space: Space, number: int, further: Sequence[Group]) -> set[str]:
    """The members of a sub-model that a constraint, a group or another sub-model joins with something else."""
    members = set(space.sub_models[number][0])
    joined: list[Iterable[str]] = [c.names for c in space.constraints if not members.issuperset(c.names)]
    joined += [names for other, (names, _) in enumerate(space.sub_models) if other != number]
    return members.intersection(set().union(*joined, *(names for names, _ in further)))


def _with_sub_model(space: Space, label: str, members: Sequence[str], table: Rows, needed: set[str]) -> Space:
    """With one parameter in place of the members. Those that are `needed` stay, and follow that parameter."""
    outer, parameters = _part(space, [n for n in space.names if n in needed or n not in members]), space.parameters
    ties, negative = [], np.zeros(len(table), bool)
    for name, codes in zip(members, table.T, strict=True):
        negative |= np.isin(codes, space.negatives.get(name, []))
        if name in needed:
            parameter = parameters[name]
            assert isinstance(parameter, Levels)
            cases = []
            for code, level in enumerate(parameter.levels):
                holders = tuple(Call("==", (Name(label), row)) for row in np.flatnonzero(codes == code).tolist())
                cases.append(Call("and", (Call("==", (Name(name), level)), Call("or", holders))))
            ties.append(Constraint(f"{name} follows its sub-model", Call("or", tuple(cases))))
    return replace(
        outer,
        parameters={**outer.parameters, label: Levels(tuple(range(len(table))))},
        constraints=[*outer.constraints, *ties],
        negatives={**outer.negatives, **({label: np.flatnonzero(negative).tolist()} if negative.any() else {})},
    )


def _part(space: Space, names: Sequence[str]) -> Space:
    return replace(
        space.part(names),
        negatives={name: codes for name, codes in space.negatives.items() if name in names},
        weights={name: weights for name, weights in space.weights.items() if name in names},
    )


def _stacked(codes: Codes, names: Sequence[str]) -> Rows:
    return np.column_stack([codes[name] for name in names])


def _positions(table: Rows, rows: Rows) -> NDArray[np.int16]:
    position = {tuple(row): number for number, row in enumerate(table.tolist())}
    return np.array([position.get(tuple(row), FREE) for row in rows.tolist()], np.int16)
