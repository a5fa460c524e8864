"""Requests to one process of a persistent program, and its answers.

An answer does not say which run it is for, and a line of a log can look like one. So the opening brace of the next
request is sent ahead. When the program has taken that from the pipe, it has finished the run and printed all that it
will. The answer is then the last JSON object, just as if the program had ended.
"""

import array
import fcntl
import math
import os
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from swathe.errors import SwatheError
from swathe.models.agreement import DependentRunsError
from swathe.models.outputs import Run, RunFailedError
from swathe.models.processes import LONGEST_PAUSE, Process
from swathe.models.stopwatch import STOPWATCH

BRACE = b"{"
SHORTEST_PAUSE = 2e-5
START_SECONDS = 120  # After these, starting counts towards the timeout.
Result = TypeVar("Result")


class Conversation:
    def __init__(self, arguments: list[str], folder: Path, *, quiet: bool = False) -> None:
        theirs, ours = os.pipe()
        # Holding the program's end too shows what it has not yet read.
        self._theirs, self._ours = open(theirs, "rb", 0), open(ours, "wb", 0)  # noqa: SIM115
        os.set_blocking(ours, False)
        self._process, self._asked = Process(arguments, folder, theirs, quiet=quiet), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.close()
        self._theirs.close()
        self._ours.close()

    @property
    def ended(self) -> bool:
        return self._process.ended

    def ask(self, request: bytes, patience: float, *, timed: bool = True) -> Run | None:
        """None if the program has read on for `patience` seconds without answering."""
        self._request(request)
        self._send(BRACE)
        self._process.drain()
        run = self._answer() or self._wait(self._answer, patience, timed=timed)
        if self.ended:
            return self._last_answer()
        if run:
            self._process.forget()
        return run

    def ask_last(self, request: bytes, patience: float = math.inf) -> Run:
        """The program's input closes after this request. Once it has answered, it has `patience` seconds to end."""
        self._request(request)
        self._ours.close()
        self._wait(self._process.printed.has_json)
        self._wait(lambda: None, patience)
        if not self.ended:
            raise SwatheError(
                f"with persistent: true, the program must end when its input closes, but it was still running "
                f"{patience:.0f} s after it printed a JSON object. Leave the loop at the end of the input, and print "
                "no JSON but the answers."
            )
        return self._last_answer()

    def _request(self, request: bytes) -> None:
        if not self._asked:
            with STOPWATCH.stopped():
                self._ours.write(BRACE)
                self._wait(self._has_read_all, START_SECONDS, timed=False)
            self._wait(self._has_read_all)
        self._process.drain()
        if self._asked and self._process.printed.has_json():
            raise DependentRunsError(
                self._process.with_last_words(
                    "with persistent: true, the program printed a JSON object between two runs, so its answers cannot "
                    "be matched to their runs. Print one for each run, and send logs to standard error. It printed"
                )
            )
        if not self.ended:
            self._process.forget()
        self._asked = True
        if not self._send(request.removeprefix(BRACE) + b"\n"):
            self._process.finish()
            reason = "the program ended before it read the run's line from its standard input"
            raise RunFailedError(self._process.with_last_words(reason))

    def _send(self, data: bytes) -> bool:
        """Whether the program read it all before it ended."""
        unsent = memoryview(data)

        def is_read() -> bool:
            nonlocal unsent
            if unsent:
                unsent = unsent[self._ours.write(unsent) or 0 :]
            return not unsent and self._has_read_all()

        return bool(self._wait(is_read))

    def _has_read_all(self) -> bool:
        fcntl.ioctl(self._theirs, termios.FIONREAD, unread := array.array("i", [0]))
        return not unread[0]

    def _wait(self, result: Callable[[], Result], seconds: float = math.inf, *, timed: bool = True) -> Result:
        """Listen until there is a result, the program has ended, or the time is up."""
        pause, renewed = SHORTEST_PAUSE, (began := time.monotonic())
        while not (value := result()):
            if self.ended or (now := time.monotonic()) > began + seconds:
                return result()
            if not timed and now > renewed + LONGEST_PAUSE / 2:
                STOPWATCH.renew_timeout()
                renewed = now
            pause = SHORTEST_PAUSE if self._process.listen(pause) else min(1.5 * pause, LONGEST_PAUSE)
        return value

    def _answer(self) -> Run | None:
        with suppress(RunFailedError):  # The rest of it may be on its way.
            if self._process.printed.has_json():
                return self._process.printed.run()
        return None

    def _last_answer(self) -> Run:
        if not (printed := self._process.finish()).has_json():
            raise RunFailedError(self._process.with_last_words("the program printed no JSON object for this run"))
        return printed.run()
