"""Runs of a study's model, each turned into a result whatever happens to it."""

import errno
import os
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from swathe.campaign.workers.messages import KILLED, REDUCED, SERIES, Batch, Result
from swathe.errors import ImpossibleSettingError, SwatheError
from swathe.files.digests import PACKAGE_ROOT
from swathe.models.base import Model, Simulator
from swathe.models.local_code import is_installed
from swathe.models.outputs import Run, RunCrashedError, RunFailedError, refuse_unstorable
from swathe.models.packed_series import packed
from swathe.models.programs import OUTSIDE_SIGNALS
from swathe.models.series import STEPS, SeriesOptions
from swathe.models.shipping import Parcel
from swathe.models.stopwatch import STOPWATCH
from swathe.space.columns import CRASH, ERROR, OK, RUN_COLUMNS, refuse_reserved
from swathe.study.probe import Probe

MAX_ERROR_LENGTH = 2000
EXHAUSTION_WORDS = re.compile(
    r"bad_alloc|allocate memory|out of memory|start new thread|many open files", re.IGNORECASE
)
EXHAUSTION = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN)


class ExhaustedError(Exception):
    """A run lacked memory, files or threads. That is its own failure only if no earlier run can have used them up."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True)
class Task:
    model: Model
    probe: Probe | None
    names: list[str]
    fixed: dict[str, Any] | Parcel
    helpers: frozenset[str]
    outputs: list[str]
    series: SeriesOptions
    restarts: Path
    packed_series: str

    def simulator(self) -> Simulator:
        simulate = (self.probe or self.model).load()
        if unwanted := {name for name in self.helpers if not self.model.takes(name)}:
            return lambda params, seed: simulate({n: v for n, v in params.items() if n not in unwanted}, seed)
        return simulate

    def load(self) -> Callable[[Batch], list[Result]]:
        """A function from rows to their results. It raises only if the whole campaign must stop."""
        simulate: Any = self._loaded()
        names, fixed, clock = self.names, self.fixed, STOPWATCH.read
        used_names, wants_series = frozenset([*RUN_COLUMNS, *names, *self.series.reduce]), bool(self.series.needed)

        def perform(rows: Batch) -> list[Result]:
            params = fixed.copy() if isinstance(fixed, dict) else fixed.open(rows[0][-1], stream=1)
            start = clock()
            try:
                if len(rows) == 1:
                    params.update(zip(names, rows[0], strict=False))
                    runs = [simulate(params, rows[0][-1])]
                else:
                    *columns, seeds = zip(*rows, strict=True)
                    constants = {name: [value] * len(rows) for name, value in params.items()}
                    runs = simulate.together(constants | dict(zip(names, columns, strict=True)), seeds)
            except BaseException as error:
                failure = _failure(error, clock() - start)
                if not (half := len(rows) // 2):
                    return [failure]
                return perform(rows[:half]) + perform(rows[half:])  # Halving finds the runs that are at fault.
            seconds = (clock() - start) / len(rows)
            return [result_of(run, row, seconds) for run, row in zip(runs, rows, strict=True)]

        def result_of(run: Run, row: tuple[Any, ...], seconds: float) -> Result:
            if run.unstorable:
                self._refuse_wanted(run.unstorable)
            if not used_names.isdisjoint(run.outputs):
                self._drop_clashes(run, row)
            extras = self._extras(run) if wants_series else {}
            if not run.outputs and not extras:
                return ERROR, "the model gave no output", seconds, {}, {}
            if self.packed_series:
                extras[SERIES + self.packed_series] = packed(run, self.outputs)
            return OK, "", seconds, run.outputs, extras

        return perform

    def _loaded(self) -> Simulator:
        os.chdir(self.model.folder)
        try:
            simulate = self.simulator()
            self.model.warm_up()
        except SwatheError:
            raise
        except BaseException as error:
            raise SwatheError(f"the model {self.model.label} cannot be loaded: {describe(error)}") from None
        return simulate

    def _refuse_wanted(self, unstorable: Mapping[str, str]) -> None:
        names = [*self.outputs, *self.series.needed] if self.outputs else unstorable
        advice = ", or list the results that you want under the study's 'outputs'"
        refuse_unstorable({name: unstorable[name] for name in names if name in unstorable}, advice)

    def _drop_clashes(self, run: Run, row: tuple[Any, ...]) -> None:
        """Let a model echo its parameters, and let the study pass over other outputs whose names are taken."""
        given = dict(zip(self.names, row, strict=False))
        for name in [name for name in run.outputs if name in (*RUN_COLUMNS, *given, *self.series.reduce)]:
            value = run.outputs.pop(name)
            if not self.outputs and value != given.get(name) and name not in self.series.needed:
                refuse_reserved([name], "the model's output", "rename it, or list the wanted ones under 'outputs'")
                raise SwatheError(
                    f"the model's output '{name}' has the name of a parameter or a reduced series; rename it, or list "
                    "the wanted ones under 'outputs'."
                )

    def _extras(self, run: Run) -> dict[str, Any]:
        given = [name for name in self.series.needed if name in run.series]
        extras: dict[str, Any] = {SERIES + n: run.series[n] if n in self.series.keep else None for n in given}
        for name, steps in run.steps.items():
            if name in self.series.keep and (steps != np.arange(len(steps))).any():
                extras[SERIES + name + STEPS] = steps
        for formula, reduction in self.series.by_formula.items():
            if (name := reduction.series) in given:
                extras[REDUCED + formula] = reduction.apply(run.series[name], run.steps.get(name))
        return extras


def _failure(error: BaseException, seconds: float) -> Result:
    result: Result = _status_of(error), describe(error), seconds, {}, {}
    cause: BaseException | None = error
    while cause:
        lacks = isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno in EXHAUSTION)
        if lacks or EXHAUSTION_WORDS.search(str(cause)[:MAX_ERROR_LENGTH]):
            raise ExhaustedError(result)
        cause = cause.__context__
    return result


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
        frames = [(_place_of(frame.f_code), line) for frame, line in traceback.walk_tb(error.__traceback__)]
        outside = [(file, line) for file, line in frames if not file.is_relative_to(PACKAGE_ROOT / "swathe")]
        for file, line in ([place for place in outside if not is_installed(place[0])] or outside)[-1:]:
            text = f"{text[:MAX_ERROR_LENGTH]} ({file.name}, line {line})"
    return text[: MAX_ERROR_LENGTH + 200].encode(errors="replace").decode()


def _place_of(code: CodeType) -> Path:
    """A function that was sent by value has lost its file's name."""
    return Path(code.co_name if code.co_filename == "<dynamic-code>" else code.co_filename)
