"""The columns that every table of runs has beside its parameters and outputs."""

from collections.abc import Iterable, Sequence

from swathe.errors import SwatheError

RUN_COLUMNS = ("replicate", "seed", "status", "error", "seconds")
OK, ERROR, TIMEOUT, CRASH = STATUSES = ("ok", "error", "timeout", "crash")
ROUND = "round"  # Of a run whose setting was chosen in the light of earlier runs.
NO_FAIR_SAMPLE = (
    "its runs were chosen in rounds to crowd where a goal needs them, so they are no fair sample of the space"
)


def chosen_in_rounds(columns: Sequence[str], inputs: Iterable[str]) -> bool:
    """Whether these are the columns of swathe's own table of such runs, and `round` is no input or output."""
    start = columns.index(ROUND) + 1 if ROUND in columns and ROUND not in inputs else len(columns)
    return tuple(columns[start : start + len(RUN_COLUMNS)]) == RUN_COLUMNS


def outputs_among(columns: Sequence[str], inputs: Sequence[str]) -> list[str]:
    others = (*inputs, *RUN_COLUMNS, *[ROUND] * chosen_in_rounds(columns, inputs))
    return [name for name in columns if name not in others]


def refuse_reserved(names: Iterable[str], what: str, fix: str = "rename it") -> None:
    for name in names:
        if name in RUN_COLUMNS:
            raise SwatheError(f"{what} '{name}' has the name of a column that swathe adds to every run; {fix}.")
