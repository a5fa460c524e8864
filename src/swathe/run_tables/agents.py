"""Tables with a row for each agent, in which the model's own reporters are repeated."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from swathe.errors import SwatheError
from swathe.files.tables import Sheet
from swathe.run_tables.layout import Integers
from swathe.run_tables.roles import Roles, codes_of, combined, is_named

log = logging.getLogger(__name__)


def model_rows(sheet: Sheet, roles: Roles, setting: Integers, outputs: Collection[str]) -> tuple[Integers, Roles]:
    """One row for each run and step, and the roles without the agents' reporters."""
    if not roles.agent:
        return np.arange(len(sheet)), roles
    clocks = roles.clocks
    moment = combined(setting, *(codes_of(sheet, name) for name in [*roles.labels, *clocks[:1]]))
    agents = codes_of(sheet, roles.agent)
    is_certain = is_named(roles.agent, "agent_?id|unique_id")
    once_each = combined(moment, agents).max() + 1 == len(sheet)
    if not is_certain:
        # A bare `id` may number the rows, and `agent` may be an output.
        is_row_number = agents.max() + 1 == len(sheet)
        if not roles.labels or is_row_number or moment.max() + 1 == len(sheet) or not (once_each or roles.from_nlrx):
            return np.arange(len(sheet)), roles
    if not once_each:
        if not roles.labels:
            raise SwatheError("the table has a row for each agent; add a column 'run' that tells the runs apart.")
        moment = np.cumsum(np.diff(moment, prepend=-1) != 0) - 1  # Joined tables number their runs alike.
    rows = np.unique(moment, return_index=True)[1]
    others = [name for name in roles.others if name != roles.agent]
    of_agents = [name for name in others if ((codes := codes_of(sheet, name)) != codes[rows][moment]).any()]
    if asked := [name for name in outputs if sheet.find(name) in [roles.agent, *of_agents]]:
        raise SwatheError(f"'{asked[0]}' differs among the agents of one run; report their mean or sum from the model.")
    others = [name for name in others if name not in of_agents]
    if not outputs and not set(others) - set(clocks[:1]):
        raise SwatheError("the table has a row for each agent, and nothing that describes a whole run; add a reporter.")
    if of_agents and not outputs:
        log.warning("The column(s) %s describe single agents, and are no outputs.", ", ".join(map(repr, of_agents)))
    return rows, replace(roles, others=others, clocks=[name for name in roles.clocks if name not in of_agents])
