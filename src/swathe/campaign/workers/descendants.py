"""Finding and ending every process that descends from this one, however it has detached itself."""

import ctypes
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # The usual case, which this tells in a microsecond.
        return []
    import psutil

    return [child.pid for child in psutil.Process().children()]


def end_descendants(spared: Collection[int] = ()) -> bool:
    """Returns whether any was still running. Each generation is adopted as the one above it dies."""
    any_running = False
    while doomed := [child for child in children() if child not in spared]:
        for child in doomed:
            with suppress(ChildProcessError, ProcessLookupError):
                if os.waitpid(child, os.WNOHANG)[0] == 0:
                    any_running = True
                    try:
                        os.kill(child, signal.SIGKILL)
                    except PermissionError:
                        spared = [*spared, child]
                    else:
                        os.waitpid(child, 0)
    return any_running
