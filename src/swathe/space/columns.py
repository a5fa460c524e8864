"""The columns that every table of runs has beside its parameters and outputs."""

from collections.abc import Iterable

from swathe.errors import SwatheError

RUN_COLUMNS = ("replicate", "seed", "status", "error", "seconds")
OK, ERROR, TIMEOUT, CRASH = STATUSES = ("ok", "error", "timeout", "crash")


def refuse_reserved(names: Iterable[str], what: str, fix: str = "rename it") -> None:
    for name in names:
        if name in RUN_COLUMNS:
            raise SwatheError(f"{what} '{name}' has the name of a column that swathe adds to every run; {fix}.")
