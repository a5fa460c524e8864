"""What the tables of BehaviorSpace, Mesa and Dakota say of how their runs were made."""

import numpy as np

from swathe.errors import SwatheError
from swathe.files.tables import Sheet
from swathe.run_tables.exchangeability import is_crossed
from swathe.run_tables.layout import Integers, Layout
from swathe.run_tables.roles import Roles, codes_of, combined, is_named
from swathe.space.region import Space


def fixed_inputs(sheet: Sheet, roles: Roles, layout: Layout, outputs: list[str | None]) -> list[str]:
    """The inputs that are no parameters of the study. If one was varied, rows of equal settings are no replicates."""
    if roles.step and not roles.from_mesa:
        candidates = sheet.names[: sheet.names.index(roles.step)]
    else:
        candidates = ["interface"] if any(is_named(name, "eval_id") for name in roles.labels) else []
    inputs = []
    for name in candidates:
        if name not in roles.others or name in outputs:
            continue
        codes = codes_of(sheet, name)[layout.rows]
        if (codes != codes[layout.firsts][layout.run]).any():  # A reporter, in columns that were reordered.
            continue
        numbers, unreadable = sheet.lenient_numbers(name)
        if len(np.unique(numbers[~np.isnan(numbers)])) + sheet.texts(name)[unreadable].nunique() > 1:
            raise SwatheError(f"the experiment also varies '{name}'; add it to the parameters.")
        inputs.append(name)
    return inputs


def mesa_arguments(finals: Sheet, roles: Roles, setting: Integers, space: Space) -> list[str]:
    """As `fixed_inputs`. batch_run lists the model's arguments before its reporters, with nothing between them."""
    if not roles.from_mesa:
        return []
    last_parameter = max(finals.names.index(finals.column(name).name) for name in space.names)
    iteration = [codes_of(finals, name) for name in roles.labels if name != "RunId"]
    sweeps = combined(setting, *iteration)
    fixed = []
    for name in roles.others:
        codes = codes_of(finals, name)
        if name != roles.step and is_crossed(Layout.as_listed(sweeps, codes.astype(float)).by_time()):
            raise SwatheError(f"the batch also varies '{name}'; add it to the parameters.")
        if not codes.any() and finals.names.index(name) < last_parameter:
            fixed.append(name)
    return fixed


def refuse_survivors_means(sheet: Sheet, roles: Roles, layout: Layout, space: Space) -> None:
    """BehaviorSpace's statistics at a step are those of the runs that got so far, and it does not say how many did."""
    spreads = [name for name in roles.others if name.startswith(("(std) ", "X.std.."))]
    if not (roles.step and spreads) or roles.netlogo_run:
        return
    finals = sheet.take(layout.rows[layout.lasts])
    ends = finals.numbers(roles.step)
    end_together = len(set(ends)) == 1 or any((finals.lenient_numbers(name)[0] == ends).all() for name in space.names)
    for name in spreads:
        has_spread = np.isfinite(sheet.lenient_numbers(name)[0])[layout.rows]
        end_together &= not (has_spread[layout.firsts] & ~has_spread[layout.lasts]).any()
    if not end_together:
        raise SwatheError(
            "the runs end at different steps, so these statistics of a last step leave out the runs that ended "
            "sooner. Use BehaviorSpace's table or spreadsheet output."
        )
