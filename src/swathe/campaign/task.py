"""One run of a study's model, turned into a result whatever happens to it."""

import copy
import errno
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swathe.campaign.messages import KILLED, REDUCED, SERIES, Result
from swathe.columns import CRASH, ERROR, OK, RUN_COLUMNS, refuse_reserved
from swathe.errors import ImpossibleSettingError, SwatheError
from swathe.models.base import Model, Run, RunCrashedError, RunFailedError, Simulator
from swathe.models.local_code import is_installed
from swathe.models.series import SeriesSettings
from swathe.processes import OUTSIDE_SIGNALS
from swathe.sources import PACKAGE_ROOT

MAX_ERROR_LENGTH = 2000


@dataclass(frozen=True)
class Task:
    model: Model
    names: list[str]
    fixed: dict[str, Any]
    helpers: frozenset[str]
    outputs: list[str]
    series: SeriesSettings
    sources: frozenset[Path]

    def simulator(self) -> Simulator:
        simulate = self.model.load()
        if unwanted := {name for name in self.helpers if not self.model.takes(name)}:
            return lambda params, seed: simulate({n: v for n, v in params.items() if n not in unwanted}, seed)
        return simulate

    def load(self) -> Callable[[tuple[Any, ...]], Result]:
        """A function from a row of a batch to its result. It raises only if the whole campaign must stop."""
        watch = _ImportWatch(self.sources)
        simulate = _loaded(self.model, self.simulator)
        names, fixed, clock = self.names, self.fixed, time.perf_counter
        mutable = any(isinstance(value, list | dict) for value in fixed.values())
        taken, wants_series = frozenset([*RUN_COLUMNS, *names, *self.series.reduce]), bool(self.series.needed)

        def perform(row: tuple[Any, ...]) -> Result:
            params = copy.deepcopy(fixed) if mutable else fixed.copy()
            params.update(zip(names, row, strict=False))
            start = clock()
            try:
                run = simulate(params, row[-1])
            except BaseException as error:
                return _status_of(error), describe(error), clock() - start, {}, {}
            seconds = clock() - start
            if len(sys.modules) != watch.modules:
                watch.check()
            if not taken.isdisjoint(run.outputs):
                self._drop_clashes(run, row)
            extras = self._extras(run) if wants_series else {}
            if not run.outputs and not extras:
                hint = "; ask for its series under 'series'" if run.series else ""
                return ERROR, f"the model gave no number as an output{hint}", seconds, {}, {}
            return OK, "", seconds, run.outputs, extras

        return perform

    def _drop_clashes(self, run: Run, row: tuple[Any, ...]) -> None:
        """Let a model echo its parameters, and let the study pass over other outputs whose names are taken."""
        given = dict(zip(self.names, row, strict=False))
        for name in [name for name in run.outputs if name in (*RUN_COLUMNS, *given, *self.series.reduce)]:
            value = run.outputs.pop(name)
            if not self.outputs and value != given.get(name):
                refuse_reserved([name], "the model's output", "rename it, or list the wanted ones under 'outputs'")
                raise SwatheError(
                    f"the model's output '{name}' has the name of a parameter or a reduced series; rename it, or list "
                    "the wanted ones under 'outputs'."
                )

    def _extras(self, run: Run) -> dict[str, Any]:
        given = [name for name in self.series.needed if name in run.series]
        extras: dict[str, Any] = {SERIES + n: run.series[n] if n in self.series.keep else None for n in given}
        for formula, reduction in self.series.by_formula.items():
            if reduction.series in given:
                extras[REDUCED + formula] = reduction.apply(run.series[reduction.series])
        return extras


@dataclass(frozen=True)
class TraceTask:
    """Runs of one setting, of which only the trace is wanted. A row holds just the seed."""

    model: Model
    params: dict[str, Any]

    def load(self) -> Callable[[tuple[Any, ...]], Result]:
        simulate = _loaded(self.model, self.model.load)

        def perform(row: tuple[Any, ...]) -> Result:
            try:
                return OK, "", 0.0, {}, {"trace": simulate(copy.deepcopy(self.params), row[0]).trace}
            except BaseException as error:
                return _status_of(error), describe(error), 0.0, {}, {}

        return perform


def _loaded(model: Model, load: Callable[[], Simulator]) -> Simulator:
    os.chdir(model.folder)
    try:
        model.warm_up(simulate := load())
    except SwatheError:
        raise
    except BaseException as error:
        raise SwatheError(f"the model {model.label} cannot be loaded: {describe(error)}") from None
    return simulate


def _status_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise SwatheError(f"the disk is full ({error}). Free some space and run again; no finished run is lost.")
    if isinstance(error, SwatheError) and not isinstance(error, ImpossibleSettingError):
        raise error
    if isinstance(error, RunCrashedError):
        return KILLED if error.signal in OUTSIDE_SIGNALS else CRASH
    return KILLED if isinstance(error, KeyboardInterrupt) else ERROR


def describe(error: BaseException) -> str:
    """The error and the last place in the model's own code that it passed through."""
    text = str(error)
    if not isinstance(error, RunFailedError | ImpossibleSettingError):
        text = f"{type(error).__name__}: {text}".rstrip(": ")
        frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
        outside = [(file, line) for file, line in frames if not file.is_relative_to(PACKAGE_ROOT / "swathe")]
        for file, line in ([place for place in outside if not is_installed(place[0])] or outside)[-1:]:
            text = f"{text[:MAX_ERROR_LENGTH]} ({file.name}, line {line})"
    return text[: MAX_ERROR_LENGTH + 200].encode(errors="replace").decode()


class _ImportWatch:
    """Stops a campaign whose model has loaded local code that its fingerprint does not cover."""

    def __init__(self, sources: frozenset[Path]) -> None:
        self._sources, self._seen, self._since = sources, set(sys.modules), time.time()
        self.modules = 0

    def check(self) -> None:
        self.modules = len(sys.modules)
        for name in set(sys.modules) - self._seen:
            self._seen.add(name)
            origin = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if not isinstance(origin, str) or not os.path.isabs(origin) or is_installed(Path(origin)):
                continue
            file = Path(origin).resolve()
            generated = not file.is_file() or file.stat().st_mtime > self._since or ".cache" in file.parts
            if file not in self._sources and not is_installed(file) and not generated:
                raise SwatheError(
                    f"the model imports {file} in a way that swathe cannot follow, so an edit there would go "
                    "unnoticed. List that file, or its folder, under the model's 'files'."
                )
