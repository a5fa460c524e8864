"""Telling the rank of each file that its model opens, once, before the run that opened it can finish."""

import builtins
import os
import socket
import stat
import sys
from collections.abc import Collection
from typing import Any

from swathe.campaign.workers import seccomp
from swathe.campaign.workers.messages import LIST, OPENED, READ, RUN, UPDATE, WRITE, Opening, packed, signature_of

VIRTUAL = ("/proc/", "/sys/", "/dev/", "/run/")
BYTECODE = f"{os.sep}__pycache__{os.sep}"


class Notary:
    def __init__(self, notes: int) -> None:
        self._notes, self._seen = notes, set[tuple[str, int | None]]()
        self._scratch = os.path.realpath(os.environ["TMPDIR"]) + os.sep

    def note(self, path: str, flags: int | None) -> None:
        """`flags` are those of open(2), or None for a program to run."""
        if path.startswith(self._scratch) or f"{os.sep}.." in path:  # A run's folder links to the model's files.
            path = os.path.realpath(path)
        if path.startswith((self._scratch, *VIRTUAL)) or (path, flags) in self._seen:
            return
        self._seen.add((path, flags))
        purpose = _purpose(flags)
        if purpose == READ and path.endswith(".pyc") and BYTECODE in path:  # Python then never opens the source.
            folder, _, name = path.rpartition(BYTECODE)
            path = os.path.join(folder, name.partition(".")[0] + ".py")
        self.say(OPENED, Opening(os.path.normpath(path), purpose, signature_of(path)))

    def say(self, *message: object) -> None:
        os.write(self._notes, packed(message))


def _purpose(flags: int | None) -> str:
    if flags is None:
        return RUN
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL):
        return WRITE
    return LIST if flags & os.O_DIRECTORY else UPDATE if flags & os.O_RDWR else READ


def needs_privilege(program: str) -> bool:
    """A watched process cannot gain rights, as Singularity and sudo must."""
    try:
        status = os.stat(program)
        gains = status.st_mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(program)
    except OSError:
        return False
    return bool(gains) and stat.S_ISREG(status.st_mode) and os.geteuid() != 0


def start_watching(watched: Collection[str], keeper: socket.socket, notary: Notary) -> None:
    """In the worker, just before it loads the model."""
    with keeper:
        listener = seccomp.install() if keeper.recv(1) == b"y" and watched else None
        if listener is not None:
            socket.send_fds(keeper, [b"y" if "worker" in watched else b"n"], [listener])
            os.close(listener)
    if "worker" in watched:
        _watch_imports(notary)
        if listener is None:
            _watch_python(notary)


def _watch_imports(notary: Notary) -> None:
    """The libraries that swathe itself has loaded open no file when the model imports them."""
    loaded = {name: getattr(module, "__file__", None) for name, module in sys.modules.items() if "." not in name}
    loaded = {
        name: file for name, file in loaded.items() if file and name not in (*sys.stdlib_module_names, "__main__")
    }
    original = builtins.__import__

    def importing(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        file = None if level else loaded.get(name.partition(".")[0])
        if file and not str((globals or {}).get("__name__")).startswith("swathe."):
            notary.note(file, os.O_RDONLY)
        return original(name, globals, locals, fromlist, level)

    builtins.__import__ = importing


def _watch_python(notary: Notary) -> None:
    """Where the kernel cannot tell, Python still tells of the files that it opens itself."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            notary.note(os.path.abspath(os.fsdecode(arguments[0])), arguments[2])
        elif event == "os.rename":
            notary.note(os.path.abspath(os.fsdecode(arguments[1])), os.O_WRONLY)

    sys.addaudithook(audit)
