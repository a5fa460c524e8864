"""Comparing two models of any kind by their outputs."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.files.tables import Sheet, TableSource, read_sheet
from swathe.models.outputs import Run, as_run
from swathe.models.registry import simulate
from swathe.schema import at
from swathe.space.columns import ERROR, OK, RUN_COLUMNS
from swathe.verification.outputs.matching import setting_numbers
from swathe.verification.outputs.reading import SIDES, Runs, read_both
from swathe.verification.outputs.verdict import Comparison, judge_outputs
from swathe.verification.outputs.words import setting_of

Subject = TableSource | Callable[..., Any]


def compare(
    reference: TableSource,
    candidate: TableSource,
    parameters: str | Sequence[str] | None = None,
    *,
    outputs: str | Sequence[str] = (),
    level: float = 0.05,
    seed: int = 0,
) -> Comparison:
    """Test whether two tables of runs come from the same model, and if not, say how and where they differ.

    One p-value covers means, spreads, shapes, dependence between outputs, time courses and failure rates. It holds
    whether or not the sides share their seeds.

    Parameters
    ----------
    reference, candidate : table
        A row for each run, or for each step of each run. A cell may hold a whole series.
    parameters : str or list of str, optional
        The columns that hold the settings. Runs are then compared setting by setting, and a difference is traced to a
        combination of their values. swathe's own tables of runs show which they are.
    outputs : str or list of str, optional
        By default every other column, apart from bookkeeping such as `seed`, `run` and `status`.
    level : float
        The chance of a false alarm.
    seed : int
        For the relabellings of the runs.

    Returns
    -------
    Comparison
        With `passed`, `p_value`, `findings`, and the shifts that were `detectable`.

    References
    ----------
    Westfall and Young (1993). Resampling-based multiple testing.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> old = pd.DataFrame({"size": ["small", "large"] * 100, "y": random.normal(10, 1, 200)})
    >>> new = old.assign(y=random.normal(10, 1, 200) + 2 * (old["size"] == "large"))
    >>> compare(old, new, "size").findings
    ['where size = large, the mean of y is 11.9 in the candidate, against 10.1 in the reference']
    """
    parameters, outputs = None if parameters is None else _listed(parameters), _listed(outputs)
    sheets = _sheets(dict(zip(SIDES, (reference, candidate), strict=True)), [*(parameters or ()), *outputs])
    return judge_outputs(*read_both(dict(sheets.values()), parameters, outputs), level=level, seed=seed)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _sheets(tables: Mapping[str, TableSource], expected: Sequence[str]) -> dict[str, tuple[str, Sheet]]:
    """By side, with what a message calls each."""
    sheets = {}
    for side, source in tables.items():
        with at(label := f"{side} {os.fspath(source)}" if isinstance(source, str | os.PathLike) else side):
            sheets[side] = label, read_sheet(source, expected)
    return sheets


def assert_same_model(
    reference: Subject,
    candidate: Subject,
    settings: Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | None = None,
    *,
    runs: int = 100,
    level: float = 0.01,
    identical: bool = False,
    parameters: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] = (),
) -> Comparison:
    """For a test suite: raise AssertionError, with the findings, unless `compare` passes.

    The seeds are fixed, so the outcome changes only when a model does.

    Parameters
    ----------
    reference, candidate : function, dict or table
        A model, as ``run(params, seed)`` or as its entry in a study, which is run in this process; or a table of runs.
    settings : dict, list of dicts or DataFrame, optional
        The parameters' values at which to run a function.
    runs : int
        Of a function, at each setting.
    level : float
        The chance of a false alarm.
    identical : bool
        Also require that runs with the same seed give the same results.
    parameters, outputs : str or list of str, optional
        As for `compare`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import random
    >>> def old(params, seed):
    ...     return {"total": sum(random.randint(1, 6) for _ in range(params["dice"]))}
    >>> def new(params, seed):
    ...     return {"total": sum(random.choices(range(1, 7), k=params["dice"]))}
    >>> assert_same_model(old, new, [{"dice": 2}, {"dice": 5}]).passed
    True
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if isinstance(settings, pd.DataFrame):
        settings = settings.to_dict("records")
    rows = [dict(row) for row in ([settings or {}] if settings is None or isinstance(settings, Mapping) else settings)]
    if not rows:
        raise SwatheError("the list of settings is empty.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    sides, outputs = dict(zip(SIDES, (reference, candidate), strict=True)), _listed(outputs)
    models = {side: subject for side, subject in sides.items() if _is_model(subject)}
    expected = [*names, *_listed(parameters or ()), *outputs]
    sheets = _sheets({side: subject for side, subject in sides.items() if side not in models}, expected)
    named = [
        name
        for name in names
        if len({str(_level(row, name)) for row in rows}) > 1
        or (sheets and all(sheet.find(name) for _, sheet in sheets.values()))
    ]
    sheets |= _sheets({side: _runs_of(model, rows, named, runs, outputs) for side, model in models.items()}, expected)
    parameters = named or None if parameters is None else _listed(parameters)
    both, omissions = read_both(dict(sheets[side] for side in SIDES), parameters, outputs)
    if len(models) == 1:
        _require_partners(both, both.candidate == ("candidate" in models))
    verdict = judge_outputs(both, omissions, level=level, seed=0)
    if identical and verdict.identical is None:
        raise SwatheError("the sides share no seeds, so their runs cannot be required to be identical.")
    if not verdict.passed or (identical and not verdict.identical):
        raise AssertionError(str(verdict) if not verdict.passed else verdict.notes[0])
    if verdict.caveat or omissions:
        warnings.warn(str(verdict), stacklevel=2)
    return verdict


def _require_partners(runs: Runs, simulated: NDArray[np.bool_]) -> None:
    """A table may have more settings than a test asks about, but not fewer."""
    setting = setting_numbers(runs.settings)
    for run in np.flatnonzero(~np.isin(setting, setting[~simulated]))[:1]:
        raise SwatheError(f"the table has no runs at {', '.join(setting_of(runs.settings, int(run)))}.")


def _is_model(side: Any) -> bool:
    """A dict may also be a table, whose entries are all columns."""
    if not isinstance(side, Mapping):
        return callable(side)
    return "command" in side or any(isinstance(side.get(key), str) for key in ("python", "mesa", "builtin"))


def _level(row: Mapping[str, Any], name: str) -> Any:
    """As a table's cell."""
    value = row.get(name, "(not given)")
    return value if np.isscalar(value) else repr(value)


def _runs_of(model: Any, rows: list[dict[str, Any]], named: list[str], count: int, outputs: list[str]) -> pd.DataFrame:
    """Laid out as swathe's own tables are, so that no output passes for bookkeeping by its name."""
    records = []
    for seed in range(len(rows) * count):
        params = rows[seed // count]
        record = {name: _level(params, name) for name in named}
        record |= dict(zip(RUN_COLUMNS, (seed % count, seed, OK, "", np.nan), strict=True))
        try:
            run = simulate(model, params, seed)
        except SwatheError:
            raise
        except Exception as error:
            records.append(record | {"status": ERROR, "error": repr(error)})
            continue
        for name in () if outputs else record:
            if name in run.outputs and not _echoes(run, name, params.get(name, record[name])):
                raise SwatheError(
                    f"the model's output '{name}' has the name of a parameter or of bookkeeping; rename it, or name "
                    "the 'outputs' to compare."
                )
        records.append(record | run.outputs | run.series | record)
    table = pd.DataFrame(records)
    for row in np.flatnonzero((table["status"] == ERROR).to_numpy().reshape(-1, count).all(axis=1)).tolist():
        simulate(model, rows[row], row * count)  # For its traceback: nothing could be compared at this setting.
    return table


def _echoes(run: Run, name: str, value: Any) -> bool:
    """Whether an output only repeats a value that the model was given."""
    echo = as_run({name: value})
    returned, given = (each.series.get(name, each.outputs.get(name)) for each in (run, echo))
    return pd.Series(returned).equals(pd.Series(given))
