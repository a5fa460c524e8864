"""Covering arrays from Python and the command line: users' spaces and tables in, data frames out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from swathe.design.build import sample_rows
from swathe.design.coverage import NO_LEVEL, Coverage, measure_coverage, set_difference
from swathe.design.covering.generate import covering_array
from swathe.design.covering.request import Group
from swathe.design.covering.solver import FREE
from swathe.design.settings import Covering
from swathe.errors import SwatheError
from swathe.expressions import Columns
from swathe.schema import at
from swathe.space.frames import level_codes, to_frame
from swathe.space.region import Space
from swathe.study.spaces import SpaceSource, load_inputs
from swathe.tables import Sheet, TableSource, describe_source, read_sheet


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
    array begins with the rows of `extend`, shares none with `exclude`, and is cut to a random `sample` of rows.

    >>> len(cover({"a": [0, 1, 2], "b": [0, 1, 2], "c": ["x", "y"]}, 2, constraints=["a <= b"]))
    7
    """
    inputs = load_inputs(space, constraints)
    found, seed = inputs.space, inputs.seed if seed is None else seed
    design = _design(strength, groups, objective=objective, sample=sample)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SwatheError(f"seed: expected a whole number from 0 up, not {seed!r}.")
    several = isinstance(exclude, list | tuple) and not any(isinstance(item, Mapping) for item in exclude)
    tables: Any = exclude if several else [] if exclude is None else [exclude]
    start = None if extend is None else _strict_codes(extend, found, may_be_free=True)
    avoided = [_strict_codes(table, found, may_be_free=False) for table in tables]
    columns = sample_rows(covering_array(found, design, int(seed), start, avoided), sample, seed)
    return _spelled(found, columns)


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
    return measure_coverage(found, _design(strength, groups).to_cover(found), read_codes(rows, found)[0])


def coverage_difference(
    space: SpaceSource, first: TableSource, second: TableSource, strength: int | None, groups: Sequence[Group] = ()
) -> tuple[float, float]:
    found = load_inputs(space).space
    wanted = _design(strength, groups).to_cover(found)
    return set_difference(found, wanted, read_codes(first, found)[0], read_codes(second, found)[0])


def _design(strength: int | None, groups: Sequence[Group], **more: Any) -> Covering:
    pairs = [isinstance(group, list | tuple) and len(group) == 2 for group in groups]
    listed = [
        dict(zip(("parameters", "strength"), group, strict=True)) if pair else group
        for group, pair in zip(groups, pairs, strict=True)
    ]
    with at("covering array"):
        return Covering.model_validate({"kind": "covering", "strength": strength, "groups": listed} | more)


def read_codes(source: TableSource, space: Space) -> tuple[Columns, Sheet]:
    """Each cell's level number, `FREE` for `*`, or `NO_LEVEL`."""
    codes = {}
    with at(describe_source(source)):
        sheet = read_sheet(source, space.names)
        for name, parameter in space.discrete("coverage").items():
            codes[name] = own = level_codes(sheet, name, parameter, space.aliases.get(name)).astype(np.int16)
            if (unknown := own < 0).any():
                own[unknown] = np.where(sheet.texts(name)[unknown] == "*", FREE, NO_LEVEL)
    return codes, sheet


def _strict_codes(source: TableSource, space: Space, *, may_be_free: bool) -> Columns:
    codes, sheet = read_codes(source, space)
    with at(describe_source(source)):
        for name, own in codes.items():
            if (own == NO_LEVEL).any():
                raise sheet.complaint(name, own == NO_LEVEL, "is none of its levels.")
            if not may_be_free and (own == FREE).any():
                raise sheet.complaint(name, own == FREE, "stands for any level, so there is no one row to exclude.")
    return codes


def _spelled(space: Space, columns: Columns) -> pd.DataFrame:
    """As PICT does, write each level as its file spells it, and take a level's aliases in turn."""
    frame = to_frame(space, columns)
    for name, aliases in space.aliases.items():
        codes, texts = space.discrete("aliases")[name].codes(columns[name]), np.empty(len(frame), object)
        for code in np.unique(codes):
            spellings = np.array([text for text, level in aliases.items() if level == code], object)
            texts[codes == code] = np.resize(spellings, np.count_nonzero(codes == code))
        frame[name] = texts
    return frame
