"""Covering arrays from Python and the command line: users' spaces and tables in, data frames out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swathe.design.build import sampled_positions
from swathe.design.coverage import NO_LEVEL, Coverage, measure_coverage, read_codes, set_difference
from swathe.design.covering.generate import covering_array
from swathe.design.covering.request import Group
from swathe.design.covering.solver import FREE
from swathe.design.kinds import Covering
from swathe.design.seed_rows import SeedRows, read_seed_rows
from swathe.errors import SwatheError
from swathe.files.tables import Sheet, TableSource, describe_source, read_sheet
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.space.frames import to_frame
from swathe.space.region import Space
from swathe.study.spaces import SpaceSource, load_inputs


def cover(
    space: SpaceSource,
    strength: int | None = None,
    *,
    constraints: Sequence[str] = (),
    objective: str = "spread",
    groups: Sequence[Group] = (),
    extend: TableSource | None = None,
    exclude: TableSource | Sequence[TableSource] | None = None,
    sample: int | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """A verified array in which every valid combination of the levels of any `strength` parameters occurs.

    `space` is a study, ACTS or PICT file, or a mapping with a study's keys, or just its `parameters`. The objective
    "spread" fills the space, and "smallest" searches for fewer rows. `groups` are (parameters, strength) pairs. The
    array begins with the rows of `extend`, whose other columns it keeps. It shares no row with `exclude`, and is cut to
    a random `sample` of rows.

    >>> len(cover({"a": [0, 1, 2], "b": [0, 1, 2], "c": ["x", "y"]}, 2, constraints=["a <= b"]))
    7
    """
    options = {"objective": objective, "sample": sample}
    return cover_table(space, strength, constraints, groups, extend, exclude, seed, as_text=False, **options).rows


class CoverTable(NamedTuple):
    rows: pd.DataFrame
    extended: Sheet | None  # The table of `extend`, if `rows` has all of it.


def cover_table(
    source: SpaceSource,
    strength: int | None,
    constraints: Sequence[str],
    groups: Sequence[Group],
    extend: TableSource | None,
    exclude: TableSource | Sequence[TableSource] | None,
    seed: int | None,
    *,
    as_text: bool,
    **options: Any,
) -> CoverTable:
    """As `cover`. With `as_text`, numbers are spelt as in the files that they come from."""
    inputs = load_inputs(source, constraints)
    space, seed = inputs.space, inputs.seed if seed is None else seed
    design = _design(strength, groups, **options)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SwatheError(f"seed: expected a whole number from 0 up, not {seed!r}.")
    design.check(space)
    several = isinstance(exclude, list | tuple) and not any(isinstance(item, Mapping) for item in exclude)
    tables: Any = exclude if several else [] if exclude is None else [exclude]
    start = None
    if extend is not None:
        with at(describe_source(extend)):
            start = read_seed_rows(extend, space)
    avoided = [_excluded_codes(table, space) for table in tables]
    columns = covering_array(space, design, int(seed), start.codes if start else None, avoided)
    rows = _spelled(space, columns, start, as_text=as_text)
    if start:
        rows = start.beside(rows, as_text=as_text)
    extended = start.sheet if start and start.whole else None
    if design.sample is not None and design.sample < len(rows):
        rows, extended = rows.iloc[sampled_positions(columns, design.sample, seed)].reset_index(drop=True), None
    return CoverTable(rows, extended)


def coverage(
    space: SpaceSource,
    rows: TableSource,
    strength: int | None = None,
    *,
    constraints: Sequence[str] = (),
    groups: Sequence[Group] = (),
) -> Coverage:
    """The t-way coverage of any table. A cell `*` may be any level, and so completes no combination."""
    found = load_inputs(space, constraints).space
    return measure_coverage(found, _design(strength, groups).to_cover(found), _table_codes(rows, found))


def coverage_difference(
    space: SpaceSource, first: TableSource, second: TableSource, strength: int | None, groups: Sequence[Group] = ()
) -> tuple[float, float]:
    found = load_inputs(space).space
    wanted = _design(strength, groups).to_cover(found)
    return set_difference(found, wanted, _table_codes(first, found), _table_codes(second, found))


def _design(strength: int | None, groups: Sequence[Group], **more: Any) -> Covering:
    pairs = [isinstance(group, list | tuple) and len(group) == 2 for group in groups]
    listed = [
        dict(zip(("parameters", "strength"), group, strict=True)) if pair else group
        for group, pair in zip(groups, pairs, strict=True)
    ]
    with at("covering array"):
        return Covering.model_validate({"kind": "covering", "strength": strength, "groups": listed} | more)


def _table_codes(source: TableSource, space: Space) -> Columns:
    with at(describe_source(source)):
        return read_codes(read_sheet(source, space.names), space, space.names)


def _excluded_codes(source: TableSource, space: Space) -> Columns:
    with at(describe_source(source)):
        codes = read_codes(sheet := read_sheet(source, space.names), space, space.names)
        for name, column in codes.items():
            if (column == NO_LEVEL).any():
                raise sheet.complaint(name, column == NO_LEVEL, "is none of its levels.")
            if (column == FREE).any():
                raise sheet.complaint(name, column == FREE, "stands for any level, so there is no one row to exclude.")
    return codes


def _spelled(space: Space, columns: Columns, start: SeedRows | None, *, as_text: bool) -> pd.DataFrame:
    """As PICT does, write each level as its file spells it, and take a level's aliases in turn."""
    frame, parameters = to_frame(space, columns), space.discrete("a covering array")
    for name, numerals in space.numerals.items() if as_text else ():
        frame[name] = np.array(numerals, object)[parameters[name].codes(columns[name])]
    for name, aliases in space.aliases.items():
        codes, texts = parameters[name].codes(columns[name]), np.empty(len(frame), object)
        for code in np.unique(codes):
            spellings = np.array([text for text, level in aliases.items() if level == code], object)
            texts[codes == code] = np.resize(spellings, np.count_nonzero(codes == code))
        declared = {text.casefold(): text for text in aliases} | {text: text for text in aliases}
        for row, cell in enumerate(start.cells(name) if start else ()):  # A given row keeps the alias that it has.
            if (alias := declared.get(cell, declared.get(cell.casefold()))) and aliases[alias] == codes[row]:
                texts[row] = alias
        frame[name] = texts
    return frame
