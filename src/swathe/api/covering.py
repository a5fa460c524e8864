"""Covering arrays from Python and the command line: users' spaces and tables in, data frames out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from swathe.design.build import sampled_positions
from swathe.design.coverage import NO_LEVEL, Coverage, measure_coverage, read_codes
from swathe.design.covering.generate import covering_array
from swathe.design.covering.levels import FREE
from swathe.design.covering.request import Group
from swathe.design.kinds import Covering
from swathe.design.seed_rows import SeedRows, read_seed_rows
from swathe.errors import SwatheError
from swathe.files.tables import Sheet, TableSource, describe_source, read_sheet
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.space.frames import to_frame
from swathe.space.region import Space
from swathe.study.spaces import Inputs, SpaceSource, load_inputs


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
    """Build a covering array: few rows in which every valid combination of levels of any t parameters occurs.

    Parameters
    ----------
    space : path or mapping
        A study, ACTS or PICT file, a mapping with a study's keys, or just its `parameters`.
    strength : int, optional
        The number t, from 1 to 6. By default it is 2, or what an ACTS file says.
    constraints : sequence of str
        Conditions that every row meets, beside those of the space.
    objective : {"spread", "smallest"}
        Whether to fill the space, or to search longer for fewer rows.
    groups : sequence of (parameters, strength)
        Higher strengths among some parameters.
    extend : table, optional
        Rows to begin with. Their other columns are kept, and a cell `*` may be any level.
    exclude : table or sequence of tables, optional
        Rows to avoid.
    sample : int, optional
        Keep only this many rows, at random.
    seed : int, optional
        By default the study's. One seed gives the same array on every machine.

    Returns
    -------
    DataFrame
        A row for each setting. Its coverage has been verified.

    References
    ----------
    Lei, Kacker, Kuhn, Okun and Lawrence (2007). IPOG: a general strategy for t-way software testing.

    Examples
    --------
    >>> len(cover({"a": [0, 1, 2], "b": [0, 1, 2], "c": ["x", "y"]}, 2, constraints=["a <= b"]))
    8
    """
    inputs, design = load_inputs(space, constraints), design_of(strength, groups, objective=objective, sample=sample)
    return cover_table(inputs, design, extend, exclude, seed, as_text=False)[0]


def cover_table(
    inputs: Inputs, design: Covering, extend: TableSource | None, exclude: Any, seed: int | None, *, as_text: bool
) -> tuple[pd.DataFrame, Sheet | None]:
    """The array, and the table of `extend` if the array has all of it. `as_text` spells numbers as their files do."""
    space, seed = inputs.space, inputs.seed if seed is None else seed
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SwatheError(f"seed: expected a whole number from 0 up, not {seed!r}.")
    design.check(space)
    several = isinstance(exclude, list | tuple) and not any(isinstance(item, Mapping) for item in exclude)
    tables = exclude if several else [] if exclude is None else [exclude]
    start = None
    if extend is not None:
        with at(describe_source(extend)):
            start = read_seed_rows(extend, space)
    avoided = [_excluded_codes(table, space) for table in tables]
    columns = covering_array(space, design, int(seed), start.codes if start else None, avoided)
    rows = _spelled(space, columns, start, as_text=as_text)
    if start:
        rows = start.beside(rows, as_text=as_text)
    if design.sample is not None and design.sample < len(rows):
        return rows.iloc[sampled_positions(columns, design.sample, seed)].reset_index(drop=True), None
    return rows, start.sheet if start and start.whole else None


def coverage(
    space: SpaceSource,
    rows: TableSource,
    strength: int | None = None,
    *,
    constraints: Sequence[str] = (),
    groups: Sequence[Group] = (),
) -> Coverage:
    """Measure how many of a space's valid t-way combinations a table holds.

    Parameters
    ----------
    space, strength, constraints, groups
        As for `cover`.
    rows : table
        A file, a DataFrame or a list of dicts. A cell `*` may be any level, and so completes no combination.

    Returns
    -------
    Coverage

    Examples
    --------
    >>> space = {"a": [0, 1], "b": [0, 1], "c": ["x", "y"]}
    >>> coverage(space, cover(space, 2), 2).complete, coverage(space, cover(space, 2), 3).share
    (True, 0.5)
    """
    region = load_inputs(space, constraints).space
    return measure_coverage(region, design_of(strength, groups).to_cover(region), table_codes(rows, region))


def design_of(strength: int | None, groups: Sequence[Group], **more: Any) -> Covering:
    listed = [
        {"parameters": group[0], "strength": group[1]} if isinstance(group, list | tuple) and len(group) == 2 else group
        for group in groups
    ]
    with at("covering array"):
        return Covering.model_validate({"kind": "covering", "strength": strength, "groups": listed} | more)


def table_codes(source: TableSource, space: Space) -> Columns:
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
