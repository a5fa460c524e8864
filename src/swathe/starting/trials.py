"""A few runs of the model, which show its outputs and weed out guesses at which it fails."""

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from swathe.errors import SwatheError
from swathe.models.base import Simulator
from swathe.models.outputs import Run
from swathe.models.restarts import fresh_restarts
from swathe.models.seeding import global_generators_restored
from swathe.space.columns import RUN_COLUMNS
from swathe.starting.draft import Draft

PATIENCE = 20  # Seconds for one call of the user's code, and for all the ends of the ranges.


class _OutOfTime(BaseException):
    """No `except Exception` in the model can swallow it."""


def _interrupt(*_: object) -> None:
    raise _OutOfTime


@contextmanager
def users_code(seconds: float = PATIENCE) -> Iterator[None]:
    """Silences it, and turns whatever stops it into a SwatheError."""
    handler = signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        with open(os.devnull, "w") as sink, redirect_stdout(sink), redirect_stderr(sink), global_generators_restored():
            yield
    except _OutOfTime:
        raise SwatheError(f"it was stopped after {seconds:g} seconds") from None
    except SwatheError:
        raise
    except (Exception, SystemExit) as error:
        raise SwatheError(f"{type(error).__name__}: {str(error)[:300]}".removesuffix(": ")) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


def note_failure(draft: Draft, error: SwatheError) -> None:
    draft.notes.append(
        f"A trial run with the defaults and first guesses gave no result ({str(error).rstrip('.')}), so nothing here "
        "has been tried. Check the values in the study before you run it."
    )


def try_out(draft: Draft, simulate: Simulator) -> None:
    times = []

    def trial(setting: dict[str, Any], seed: int, seconds: float = PATIENCE) -> Run:
        with users_code(seconds), fresh_restarts():
            start = time.perf_counter()
            run = simulate(dict(setting), seed)
            times.append(time.perf_counter() - start)
            return run

    try:
        first, again, other = (trial(draft.usual, seed) for seed in (1, 1, 2))
    except SwatheError as error:
        note_failure(draft, error)
        return
    _choose_outputs(draft, first)
    if not _same(first, again):
        draft.notes.append(
            "Two trial runs with one seed gave different results, so no run can be repeated. Look for a generator "
            "that is made without the seed, a clock, or a value left from an earlier run."
        )
    elif _same(first, other):
        draft.notes.append(
            "Trial runs with two seeds gave the same results. If the model is meant to be random, check that it sets "
            "no seed of its own; if it is not, set replicates to 1."
        )
    deadline, limit = time.monotonic() + PATIENCE, math.ceil(3 + 10 * max(times))
    for name in list(draft.parameters):
        if time.monotonic() > deadline:
            draft.notes.append(f"The model is slow, so the ranges from '{name}' on have not been tried.")
            break
        failures = {}
        values = draft.parameters[name].value
        for end in values if isinstance(values, list) else (values["min"], values["max"]):
            setting = draft.usual | {name: end}
            try:
                if end != draft.usual[name] and all(setting[low] <= setting[high] for low, high in draft.ordered):
                    trial(setting, 1, limit)
            except SwatheError as error:
                failures[end] = str(error).rstrip(".")
        if failures:
            _narrow(draft, name, failures)
    draft.seconds = sum(times[1:]) / len(times[1:])  # The first may have compiled something.


def _same(one: Run, other: Run) -> bool:
    texts = (repr([run.outputs, {name: each.tolist() for name, each in run.series.items()}]) for run in (one, other))
    return len(set(texts)) == 1


def _choose_outputs(draft: Draft, run: Run) -> None:
    unusable = {name: f"it is {what}" for name, what in run.unstorable.items()}
    reserved = (*draft.usual, *RUN_COLUMNS)
    unusable |= {name: "an input or one of swathe's columns has that name" for name in run.outputs if name in reserved}
    draft.notes += [f"The result '{name}' is no output, since {reason}." for name, reason in unusable.items()]
    if not (usable := [name for name in run.outputs if name not in unusable]):
        raise SwatheError(" ".join([f"{draft.source} gives no number or text that could be an output.", *draft.notes]))
    draft.outputs = usable if unusable else []


def _narrow(draft: Draft, name: str, failures: dict[Any, str]) -> None:
    (values, comment), usual = draft.parameters[name], draft.usual[name]
    if isinstance(values, list):
        values = [level for level in values if level not in failures]
        is_constant = len(values) == 1
    else:
        values = values | {key: usual for key in ("min", "max") if values[key] in failures}
        is_constant = values["min"] == values["max"]
    draft.add(name, usual, None if is_constant else values, f"{comment}; narrowed after a trial")
    for end, error in failures.items():
        draft.notes.append(f"A trial run failed at {name} = {end!r} ({error}), so the study stays away from that.")
