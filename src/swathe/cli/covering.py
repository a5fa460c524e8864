"""`swathe cover` and `swathe coverage`."""

import logging
import math
from argparse import Namespace

from swathe.api import covering
from swathe.design.covering.request import Group
from swathe.design.seed_rows import can_replace
from swathe.errors import SwatheError
from swathe.files.tables import write_table
from swathe.files.tables.writing import PARQUET_ENDINGS
from swathe.space.parameters import as_text

log = logging.getLogger(__name__)


def _groups(options: Namespace) -> list[Group]:
    groups: list[Group] = []
    for text in options.group:
        names, _, strength = text.rpartition(":")
        if not names or not strength.strip().isdecimal():
            raise SwatheError(f"--group: expected parameters and a strength, such as a,b,c:3, not '{text}'.")
        groups.append(([name.strip() for name in names.split(",")], int(strength)))
    return groups


def cover(options: Namespace) -> None:
    rows, extended = covering.cover_table(
        options.space,
        options.strength,
        constraints=(),
        groups=_groups(options),
        as_text=not options.output or options.output.suffix.lower() not in PARQUET_ENDINGS,
        **{name: getattr(options, name) for name in ("objective", "extend", "exclude", "sample", "seed")},
    )
    in_place = options.extend and options.output and options.output.resolve() == options.extend.resolve()
    if in_place and not (extended is not None and can_replace(options.extend, extended)):
        raise SwatheError(f"the new table would not hold all that {options.extend} does; write to another file.")
    write_table(rows, options.output, inputs=[options.space, *options.exclude])
    log.info("%s rows%s.", f"{len(rows):,}", "" if options.sample else ", verified")


def _percent(share: float) -> str:
    """Rounded towards the middle, so that 100% and 0% are exact."""
    if math.isnan(share):
        return "none (no valid row)"
    return f"{(math.floor if share > 0.5 else math.ceil)(round(share * 1e6, 6)) / 1e4:g}%"


def coverage(options: Namespace) -> None:
    groups = _groups(options)
    found = covering.coverage(options.space, options.rows, options.strength, groups=groups)
    print(f"Coverage:     {_percent(found.share)}, {found.covered:,} of {found.combinations:,} valid combinations")
    print(f"Rows:         {found.rows:,}; complete coverage needs at least {found.lower_bound:,}")
    listed = ", ".join(str(row + 1) for row in found.invalid_rows[:10]) + ", ..." * (len(found.invalid_rows) > 10)
    reason = f" (row {listed}); they break a constraint or hold an unknown level, and cover nothing"
    print(f"Invalid rows: {len(found.invalid_rows):,}{reason if found.invalid_rows else ''}")
    if found.masked:
        print(f"Masked:       {found.masked:,} of the covered combinations occur only beside a negative value")
    print(f"Missing:      {found.combinations - found.covered:,}{', such as' if found.missing_examples else ''}")
    for example in found.missing_examples:
        print("    " + ", ".join(f"{name} = {as_text(level)}" for name, level in example.items()))
    if options.against:
        shares = covering.coverage_difference(options.space, options.rows, options.against, options.strength, groups)
        print("Set-difference coverage:")
        for share, (one, other) in zip(
            shares, [(options.rows, options.against), (options.against, options.rows)], strict=True
        ):
            print(f"    {_percent(share)} of the combinations in {one} are not in {other}")
