"""Running a study from Python."""

import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import TypeAdapter

from swathe.campaign import acceptance
from swathe.campaign.evaluation import Evaluator
from swathe.campaign.progress import Progress
from swathe.campaign.workers.messages import Signature, signature_of
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, suggest
from swathe.files.tables import TableSource, describe_source, read_sheet
from swathe.report.summary import Summary
from swathe.schema import Count, FileName, at
from swathe.space.expressions import Columns
from swathe.space.frames import exact_settings, read_settings
from swathe.space.nested_rows import flat_rows
from swathe.stages.declarations import stages_of
from swathe.stages.loop import run_campaign, update_without_runs
from swathe.stages.tables import read_result
from swathe.study.loading import load_study, study_from

StudySource = str | os.PathLike[str] | Mapping[str, Any]
_COUNT, _NAME = TypeAdapter[int](Count), TypeAdapter[str](FileName)


class Campaign:
    """A study and its results: make runs at any settings, run the whole study, and read its tables.

    Runs are made on all cores, each in a worker process, and are stored as they finish. No stored run is made again,
    and a run counts only for the model that made it: an edit to the model, or to a value or file that it uses, takes
    effect at the next call. Under mpiexec or srun the ranks make the runs. Every rank must then make the same calls
    of `evaluate` and `run`, and all get the same answers.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys. In a dict, `model` may be any function ``run(params, seed)``, and
        paths start from the current folder. A study that is only evaluated needs no `designs`.
    results : path, default "results"
        The campaign's files go in ``results/<name>/``.
    name : str, optional
        By default the study file's name without its ending, or "study" for a dict.
    cores : int, optional
        By default all that this process may use.

    Examples
    --------
    >>> import swathe
    >>> study = {
    ...     "model": lambda params, seed: {"area": params["side"] ** 2},
    ...     "parameters": {"side": {"min": 0, "max": 10}},
    ... }
    >>> campaign = swathe.Campaign(study)
    >>> campaign.evaluate([{"side": 2}, {"side": 3}])[["side", "status", "area"]]
       side status  area
    0   2.0     ok   4.0
    1   3.0     ok   9.0
    """

    def __init__(
        self,
        study: StudySource,
        results: str | os.PathLike[str] = "results",
        *,
        name: str | None = None,
        cores: int | None = None,
    ) -> None:
        with at("name"):
            self._name = None if name is None else _NAME.validate_python(name)
        with at("cores"):
            self._cores = None if cores is None else _COUNT.validate_python(cores)
        self._results, self._home = Path(results).absolute(), Path.cwd()
        self._source = _copied(dict(study)) if isinstance(study, Mapping) else Path(study).absolute()
        self._process = 0
        self._current()

    def evaluate(self, rows: TableSource, replicates: int | None = None) -> pd.DataFrame:
        """Make the runs at these settings that the store lacks, and return them all.

        Parameters
        ----------
        rows : DataFrame, list of dicts, dict or path
            A value of each parameter in each row, within the study's ranges and constraints. A group, a vector or
            shares may be given as a dict or a list, or by their dotted names.
        replicates : int, optional
            Runs at each setting; by default the study's `replicates`. A run has the seed that a design would give it.

        Returns
        -------
        DataFrame
            The replicates of each row in turn: the parameters, `replicate`, `seed`, `status`, `error`, `seconds` and
            the outputs. A failed run is a row whose `status` is not "ok", and whose outputs are missing.

        Examples
        --------
        >>> import random, swathe
        >>> def throw(params, seed):
        ...     return {"total": sum(random.randint(1, 6) for _ in range(params["dice"]))}
        >>> campaign = swathe.Campaign({"model": throw, "parameters": {"dice": [1, 2, 3]}})
        >>> runs = campaign.evaluate([{"dice": 2}], replicates=1000)
        >>> round(runs["total"].mean())
        7
        """
        return self._on_pool("runs", rows, replicates)

    def series(self, rows: TableSource, replicates: int | None = None) -> pd.DataFrame:
        """As `evaluate`, but return the series that the study keeps, each cell an array.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": "sir", "parameters": {"beta": [0.1]}, "series": {"keep": ["infected"]}}
        >>> len(swathe.Campaign(study).series({"beta": 0.1})["infected"][0])
        101
        """
        if not self._current().study.options.series.keep:
            raise SwatheError("the study keeps no series; name them under series: {keep: [...]}.")
        return self._on_pool("series", rows, replicates)

    def run(self) -> Self:
        """Make whatever is out of date: designs, runs, analyses and the report. Snakemake then has nothing to do.

        An analysis that refuses its runs raises `SwatheError` once the rest, and the report, are done.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": "sir", "parameters": {"beta": [0.1, 0.2]}, "designs": {"both": {"kind": "factorial"}}}
        >>> (swathe.Campaign(study, name="epidemic").run().folder / "report.html").exists()
        True
        """
        with self._held():
            workspace = self._current(afresh=True)
            self._pool.lead(partial(run_campaign, workspace, self._pool))
        return self

    def table(self, name: str) -> pd.DataFrame:
        """One of the results, by its path in the campaign's folder without the ending.

        A table that is out of date is never returned. It is made again if that takes no new run, and else refused.

        Parameters
        ----------
        name : str
            Such as "runs/train", "prediction/scores" or "sensitivity/indices". `tables` lists them.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": "sir", "parameters": {"beta": [0.1, 0.2]}, "designs": {"both": {"kind": "factorial"}}}
        >>> swathe.run(study, name="epidemic").table("runs/both")["beta"].tolist()
        [0.1, 0.2]
        """
        with self._lock:
            workspace = self._current(afresh=True)
            if (name := name.removesuffix(".csv").removesuffix(".parquet")) not in (tables := _tables_of(workspace)):
                raise SwatheError(f"the campaign has no table '{name}'. {suggest(name, tables)}")
            stage, path = tables[name]
            if not path.exists():
                raise SwatheError(f"'{name}' has not been made; call run(), which also says if an analysis is refused.")
            update_without_runs(stage, self._pool.cores)
            return read_result(workspace, path)

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(_tables_of(self._current()))

    def figures(self) -> dict[str, Any]:
        """The report's figures as matplotlib objects, by the names of their files in `figures/`.

        Each call draws them afresh, so they are yours to change. They are never out of date, as with `table`.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": "sir", "parameters": {"beta": [0.1, 0.2]}, "designs": {"both": {"kind": "factorial"}}}
        >>> figure = swathe.run(study, name="epidemic").figures()["outputs"]
        >>> figure.axes[0].get_xlabel()
        'final_size'
        """
        from swathe.report.drawing import styled
        from swathe.report.page import pictures_in
        from swathe.stages.report import sections_of

        with self._lock:
            update_without_runs(
                report := stages_of(workspace := self._current(afresh=True))["report"], self._pool.cores
            )
            with styled(workspace.study.inputs.labels):
                return {name: picture.figure for name, picture in pictures_in(sections_of(report)).items()}

    @property
    def folder(self) -> Path:
        """Where the results are. The report is `report.html` in it."""
        return self._current().folder

    def status(self) -> pd.DataFrame:
        """The runs of each design that are done, failed and remaining, as `swathe status` gives them.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": "sir", "parameters": {"beta": [0.1, 0.2]}, "designs": {"both": {"kind": "factorial"}}}
        >>> swathe.Campaign(study, name="planned").status()
          design  runs  done  failed  remaining
        0   both     2     0       0          2
        """
        counts = [design.counts for design in Progress(self._current(afresh=True)).of_all()]
        return pd.DataFrame(counts, columns=["design", "runs", "done", "failed", "remaining"])

    def retry(self) -> None:
        """Have the next `evaluate` or `run` try the failed runs again.

        Examples
        --------
        >>> import swathe
        >>> study = {"model": lambda params, seed: {"y": 1 // int(params["x"])}, "parameters": {"x": [0, 1]}}
        >>> campaign = swathe.Campaign(study, name="division")
        >>> campaign.retry()
        >>> campaign.evaluate({"x": [0, 1]})["status"].tolist()
        ['error', 'ok']
        """
        self._pool.lead(self._current().store.request_retry)

    def accept(self, reason: str = "", *, runs: int | None = None, version: str | None = None) -> str:
        """Keep the stored runs after a change to the model, if some of them replay identically.

        Parameters
        ----------
        reason : str, optional
            Why the change alters no result, for the provenance.
        runs : int, optional
            How many to replay; by default 5 to 20, which hold every level. 0 needs a `reason`.
        version : str, optional
            The fingerprint of the version to accept; by default the last one used.

        Returns
        -------
        str
            What was checked. If a run differs, this raises `SwatheError` instead.

        Examples
        --------
        >>> import swathe
        >>> study = {"parameters": {"x": [1, 2]}}
        >>> before = swathe.Campaign(study | {"model": lambda params, seed: {"y": 2 * params["x"]}}, name="double")
        >>> runs = before.evaluate({"x": [1, 2]})
        >>> after = swathe.Campaign(study | {"model": lambda params, seed: {"y": params["x"] * 2}}, name="double")
        >>> after.accept().partition(".")[0]
        '2 stored runs were made again, and are identical'
        """
        return self._pool.lead(partial(acceptance.accept, self._current(afresh=True), version, reason, runs))

    def close(self) -> None:
        """End the worker processes, which otherwise wait for the next call for as long as the campaign exists."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """For optimisers that send their objective to other processes."""
        return {name: vars(self)[name] for name in ("_name", "_cores", "_results", "_home", "_source")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=0)
        self._current()

    def __repr__(self) -> str:
        return f"<swathe.Campaign '{self._workspace.study.name}' in {self._workspace.folder}>"

    def _repr_html_(self) -> str:
        workspace = self._current(afresh=True)
        made = [name for name, (stage, _) in _tables_of(workspace).items() if stage.is_current]
        progress = Progress(workspace)
        return Summary(workspace, progress.of_all(), progress.stored_runs, made).html()

    def _current(self, *, afresh: bool = False) -> Workspace:
        """The study as it is now. Unless `afresh`, it is read again only if a quick look shows a change."""
        if self._process != os.getpid():  # Workers and locks are of no use to a forked or unpickled copy.
            self._lock, self._pool = threading.RLock(), Pool.of_this_job(self._cores)
            weakref.finalize(self, self._pool.close)
            afresh, self._environment = True, dict[str, str]()
        if afresh or not self._is_current():
            source = self._source
            self._signature: Signature = signature_of(source) if isinstance(source, Path) else None
            study = (
                load_study(source, self._name)
                if isinstance(source, Path)
                else study_from(source, self._name or "study", self._home)
            )
            self._workspace, self._process = Workspace(study, self._results), os.getpid()
            self._evaluator: Evaluator | None = None
        return self._workspace

    def _is_current(self) -> bool:
        study = self._workspace.study
        same = signature_of(study.path) == self._signature if study.path else study.fixed_is_current()
        return same and (not study.options.model or self._workspace.version.is_current())

    @contextmanager
    def _held(self) -> Iterator[None]:
        """The pool, for one thread at a time."""
        if self._process != os.getpid():
            self._current()
        with self._lock:
            if (environment := dict(os.environ)) != self._environment:  # Workers have that of their start.
                self._environment = environment
                self._pool.close()
            yield

    def _on_pool(self, kind: str, rows: TableSource, replicates: int | None) -> pd.DataFrame:
        with self._held():
            columns, count = self._pool.agree(partial(self._request, rows, replicates))
            return self._pool.lead(partial(self._evaluate, kind, columns, range(count)))

    def _request(self, rows: TableSource, replicates: int | None) -> tuple[Columns, int]:
        study = self._current().study
        with at("replicates"):
            if (count := study.options.replicates if replicates is None else _COUNT.validate_python(replicates)) > 1:
                study.model.check_replicates()
        with at("rows" if (source := describe_source(rows)) == "table" else source):
            rows = flat_rows(rows, study.space)
            return exact_settings(rows, study.space) or self._read(rows), count

    def _read(self, rows: TableSource) -> Columns:
        study = self._workspace.study
        if not len(sheet := read_sheet(rows, study.space.names)):
            raise SwatheError("there is no row to evaluate.")
        columns, used = (
            read_settings(sheet, study.space),
            set(map(sheet.find, [*study.space.names, *study.space.remainders])),
        )
        for name in sheet.names:
            if name in study.inputs.fixed:
                raise SwatheError(f"'{name}' is fixed in the study; move it to 'parameters' to vary it.")
            if name in study.space.derived and name not in used:
                raise SwatheError(f"'{name}' is derived from the parameters; leave that column out.")
            if name not in used:
                raise SwatheError(
                    f"'{name}' is no parameter; leave that column out. {suggest(name, study.space.names)}"
                )
        return columns

    def _evaluate(self, kind: str, columns: Columns, replicates: range) -> pd.DataFrame:
        self._evaluator = self._evaluator or Evaluator(self._workspace, self._pool)
        with self._pool.bar.shown(self._workspace.study.name):
            return self._evaluator.evaluate(columns, replicates)[kind].to_pandas(use_threads=False)


def run(
    study: StudySource,
    results: str | os.PathLike[str] = "results",
    *,
    name: str | None = None,
    cores: int | None = None,
) -> Campaign:
    """Run a whole study, as `swathe run` and Snakemake do: its designs, their runs, the analyses and the report.

    Parameters
    ----------
    study, results, name, cores
        As for `Campaign`.

    Returns
    -------
    Campaign
        Its `table` gives any of the results.

    Examples
    --------
    >>> import swathe
    >>> study = {
    ...     "model": lambda params, seed: {"area": params["side"] ** 2},
    ...     "parameters": {"side": [1, 2, 3]},
    ...     "designs": {"all": {"kind": "factorial"}},
    ... }
    >>> swathe.run(study).table("runs/all")["area"].tolist()
    [1.0, 4.0, 9.0]
    """
    return Campaign(study, results, name=name, cores=cores).run()


def _tables_of(workspace: Workspace) -> dict[str, tuple[Any, Path]]:
    options = workspace.study.options
    stages = stages_of(workspace).values() if options.designs or options.calibration else ()
    return {
        path.relative_to(workspace.folder).with_suffix("").as_posix(): (stage, path)
        for stage in stages
        for path in stage.outputs
        if path.suffix in (".csv", ".parquet") and not path.is_relative_to(workspace.work)
    }


def _copied(given: Any) -> Any:
    """Later changes to the study's dicts and lists must not reach the campaign, but those to its objects must."""
    if type(given) is dict:
        return {key: _copied(value) for key, value in given.items()}
    return list(map(_copied, given)) if type(given) is list else given
