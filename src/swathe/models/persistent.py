"""A program that is started once for many runs, and the checks that it gives what a process for each run would."""

import re
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.models.agreement import DependentRunsError, differing
from swathe.models.conversation import Conversation
from swathe.models.launcher import RESTART, Launcher, working_folder
from swathe.models.outputs import Run, RunFailedError
from swathe.models.placeholders import as_json
from swathe.models.restarts import restart_folder
from swathe.models.stopwatch import STOPWATCH

RESTART_LINK = "swathe-restart"
FIRST_PATIENCE, SURE_PATIENCE, END_PATIENCE = 0.5, 3, 10  # Seconds to wait for an answer, and for the program's end.
CHECKED_RUNS = frozenset([2, *(16**power for power in range(1, 8))])  # By their number in one process.
MAX_CHECKED_SHAPES = 8
# As whole words of a name, since "epidemic" holds "pid" and "secondary" holds "sec".
OF_THE_MACHINE = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:run|wall|cpu|date)?time(?:stamp)?|sec(?:ond)?s?|elapsed|duration|took|wall|(?:wall)?clock|cpu|date|pid"
    r"|process|host(?:name)?|mem(?:ory)?)(?![a-z])"
)


class PersistentSimulator:
    """Unless the program is `repeatable`, a run made again need only give some of the same names."""

    def __init__(self, launcher: Launcher, *, repeatable: bool) -> None:
        self._launcher, self._repeatable = launcher, repeatable
        self._resources, self._patience, self._flushes = ExitStack(), FIRST_PATIENCE, False
        self._serving: tuple[Conversation, Path] | None = None
        self._served, self._checked_number, self._seconds = 0, 0, 0.0
        self._first_params: str | None = None  # Empty once a run with others has been checked.
        self._shapes: set[frozenset[str]] = set()
        self._unrepeatable: set[str] = set()
        weakref.finalize(self, self._resources.close)

    def __call__(self, params: dict[str, Any], seed: int) -> Run:
        request = f'{{"params": {(text := as_json(params))}, "seed": {seed}}}'.encode()
        has_served = self._serving is not None
        try:
            run = self._ask(params, request, self._patience)
        except RunFailedError:
            if not has_served:
                raise
            run = self._ask(params, request, self._patience)  # Only a new process shows that this run is to blame.
        run = run or self._after_silence(params, request)
        if self._serving and self._is_due(text, run):
            with STOPWATCH.stopped():
                self._check(params, request, run, seed)
        return run

    @contextmanager
    def _started(self, params: Mapping[str, Any], *, quiet: bool = False) -> Iterator[tuple[Conversation, Path]]:
        # A restart folder ends with its run, so the shared working folder lies beside them.
        with working_folder(restart_folder().parent if self._launcher.parallel else None) as folder:
            arguments = self._launcher.prepare(folder, {RESTART: folder / RESTART_LINK, **params})
            with Conversation(arguments, folder, quiet=quiet) as conversation:
                yield conversation, folder

    def _lend_restart_folder(self, params: Mapping[str, Any], folder: Path, *, empty: bool = False) -> None:
        """The command is filled once, so its {restart} is a link that leads to each run's folder in turn."""
        if RESTART in self._launcher.asks_for and RESTART not in params:
            (link := folder / RESTART_LINK).unlink(missing_ok=True)
            link.mkdir() if empty else link.symlink_to(restart_folder())

    def _ask(self, params: Mapping[str, Any], request: bytes, patience: float, *, timed: bool = True) -> Run | None:
        """The process is kept only if it has answered and is ready for more."""
        serving, self._serving = self._serving, None
        with self._resources.pop_all() as resources:
            if not serving:
                serving, self._served = resources.enter_context(self._started(params)), 0
            conversation, folder = serving
            self._lend_restart_folder(params, folder)
            began = STOPWATCH.read()
            if (run := conversation.ask(request, patience, timed=timed)) and not conversation.ended:
                self._serving, self._served, self._flushes = serving, self._served + 1, True
                self._seconds = STOPWATCH.read() - began
                self._resources.push(resources.pop_all())
        return run

    def _after_silence(self, params: Mapping[str, Any], request: bytes) -> Run:
        """It read on without answering. It may have failed, never flush, or only read ahead, as mpiexec does."""
        began = time.monotonic()
        with self._started(params) as (conversation, folder):
            self._lend_restart_folder(params, folder)
            run = conversation.ask_last(request)
        self._patience = max(self._patience, SURE_PATIENCE + 3 * (time.monotonic() - began))
        if not self._flushes:
            with STOPWATCH.stopped():
                if not (answer := self._ask(params, request, self._patience, timed=False)):
                    raise SwatheError(
                        "with persistent: true, the program must answer each line as it comes, but it answers only "
                        "once its input closes. Read one line at a time, and flush standard output after each answer."
                    )
            return answer
        return run

    def _is_due(self, params: str, run: Run) -> bool:
        """A line of a log has other names than an answer, and kept values show only when the parameters change."""
        due = self._served in CHECKED_RUNS and self._served > self._checked_number
        if due:
            self._checked_number = self._served
        if self._served == 1 and self._first_params != "":
            self._first_params = params
        elif self._first_params not in ("", params):
            self._first_params, due = "", True
        if (shape := frozenset(run.outputs)) not in self._shapes and len(self._shapes) < MAX_CHECKED_SHAPES:
            self._shapes.add(shape)
            return True
        return due and self._repeatable

    def _check(self, params: Mapping[str, Any], request: bytes, run: Run, seed: int) -> None:
        try:
            alone = self._alone(params, request)
            if self._repeatable and set(differing(run, alone)) - self._unrepeatable:
                # What two new processes disagree on, such as a time taken, is no sign of the runs before.
                self._unrepeatable.update(differing(alone, self._alone(params, request)))
                for name in sorted(name for name in self._unrepeatable if not OF_THE_MACHINE.search(name)):
                    raise SwatheError(
                        f"two new processes gave different values of '{name}' for the seed {seed}, so no run could be "
                        "repeated. Seed the program's generator from each line's seed, or add seeds_itself: true "
                        "under 'model'."
                    )
        except RunFailedError as error:
            if not self._repeatable:
                return
            raise SwatheError(
                f"with persistent: true, the run with seed {seed} was checked in a second process, which got that "
                f"line alone and then the end of its input. It must answer and end, but it failed: {error}"
            ) from None
        if not self._repeatable and not run.outputs.keys().isdisjoint(alone.outputs):
            return
        for name in differing(run, alone):
            if name not in run.outputs or name not in alone.outputs:
                advice = (
                    "Print one JSON object for each run, send logs to standard error, and keep nothing between runs"
                )
            else:
                advice = "Seed the generator for each run, and keep nothing that one run changes for the next"
            if name not in self._unrepeatable:
                raise DependentRunsError(
                    f"with persistent: true, a run must give what it gives in a process of its own, but '{name}' of "
                    f"the run with seed {seed} differs. {advice}."
                )

    def _alone(self, params: Mapping[str, Any], request: bytes) -> Run:
        with self._started(params, quiet=True) as (conversation, folder):
            self._lend_restart_folder(params, folder, empty=True)
            return conversation.ask_last(request, END_PATIENCE + 3 * self._seconds)
