"""`swathe cover` and `swathe coverage`."""

import logging
from argparse import Namespace

from swathe.api.covering import cover_table, design_of, table_codes
from swathe.design.coverage import measure_coverage, percent, set_difference
from swathe.design.covering.request import Group
from swathe.design.seed_rows import can_replace
from swathe.errors import SwatheError
from swathe.files.tables import write_table
from swathe.files.tables.writing import PARQUET_ENDINGS
from swathe.study.spaces import load_inputs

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
    inputs = load_inputs(options.space)
    design = design_of(options.strength, _groups(options), objective=options.objective, sample=options.sample)
    as_text = not options.output or options.output.suffix.lower() not in PARQUET_ENDINGS
    rows, extended = cover_table(inputs, design, options.extend, options.exclude, options.seed, as_text=as_text)
    in_place = options.extend and options.output and options.output.resolve() == options.extend.resolve()
    if in_place and not (extended is not None and can_replace(options.extend, extended)):
        raise SwatheError(f"the new table would not hold all that {options.extend} does; write to another file.")
    write_table(rows, options.output, inputs=[options.space, *options.exclude])
    log.info("%s rows%s.", f"{len(rows):,}", "" if options.sample else ", verified")


def coverage(options: Namespace) -> None:
    space = load_inputs(options.space).space
    groups, codes = design_of(options.strength, _groups(options)).to_cover(space), table_codes(options.rows, space)
    print(measure_coverage(space, groups, codes))
    if options.against:
        lost, gained = set_difference(space, groups, codes, table_codes(options.against, space))
        print("Set-difference coverage:")
        print(f"    {percent(lost)} of the combinations in {options.rows} are not in {options.against}")
        print(f"    {percent(gained)} of the combinations in {options.against} are not in {options.rows}")
