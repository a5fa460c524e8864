"""Finding other programs, and saying how they ended."""

import os
import signal
import sys
from pathlib import Path

# A scheduler, a user or the system's memory guard sends these, so they say nothing certain about the program.
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def search_path() -> str:
    """PATH with this Python's programs first, so that `python` is the same inside and outside the workflow."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def describe_exit(status: int) -> str:
    return f"killed by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
