"""Seeing each file that a process and its descendants open or run, by Linux's seccomp_unotify(2).

The kernel holds each such call until the listener has seen it, and then makes it unchanged. That needs no privilege,
and works for any language and for compiled libraries.
"""

import ctypes
import fcntl
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from swathe.campaign.workers.descendants import PR_SET_NO_NEW_PRIVS, prctl


class Call(NamedTuple):
    """The positions of a system call's arguments; None where it has no such one."""

    path: int
    folder: int | None
    flags: int | None
    implied: int | None = None  # The flags that stand for it; None for running a program.


OPEN, OPEN_AT, EXECUTE, CREATE = Call(0, None, 1), Call(1, 0, 2), Call(0, None, None), Call(0, None, None, os.O_WRONLY)
RENAME, RENAME_AT = Call(1, None, None, os.O_WRONLY), Call(3, 2, None, os.O_WRONLY)
# By processor: its audit number, the number of seccomp(2), and the calls by their numbers.
MACHINES = {
    "x86_64": (
        0xC000003E,
        317,
        {2: OPEN, 257: OPEN_AT, 59: EXECUTE, 85: CREATE, 82: RENAME, 264: RENAME_AT, 316: RENAME_AT},
    ),
    "aarch64": (0xC00000B7, 277, {56: OPEN_AT, 221: EXECUTE, 38: RENAME_AT, 276: RENAME_AT}),
}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
SET_MODE_FILTER, NEW_LISTENER, KEEP_SPECULATION, WAIT_KILLABLE = 1, 8, 4, 32
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
NOTIFICATION, RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
AT_FDCWD, PATH_MAX = -100, 4096


def can_watch(process: int) -> bool:
    """Letting a call go on takes Linux 5.5, and a site may forbid reading another process's memory."""
    system = os.uname()
    if sys.platform != "linux" or system.machine not in MACHINES or _kernel() < (5, 5):
        return False
    try:
        os.close(os.open(f"/proc/{process}/mem", os.O_RDONLY))
    except OSError:
        return False
    return True


def _kernel() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def install() -> int | None:
    """Have this thread's calls, and those of all that it starts, wait for the listener that is returned."""
    architecture, seccomp, calls = MACHINES[os.uname().machine]
    program = [(LOAD, 0, 0, 4), (JUMP_IF_EQUAL, 0, len(calls) + 1, architecture), (LOAD, 0, 0, 0)]
    program += [(JUMP_IF_EQUAL, len(calls) - n, 0, number) for n, number in enumerate(calls)]
    program += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    flags = NEW_LISTENER | KEEP_SPECULATION | WAIT_KILLABLE * (_kernel() >= (5, 19))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = ctypes.CDLL(None).syscall(*map(ctypes.c_long, (seccomp, SET_MODE_FILTER, flags)), header)
    return listener if listener >= 0 else None


class Request(NamedTuple):
    thread: int
    path: str
    flags: int | None  # Those of open(2), or None for a program to run.


@contextmanager
def next_request(listener: int) -> Iterator[Request | None]:
    """The call goes on when the block ends. None where its process has died, or gave no valid path."""
    buffer = bytearray(NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, RECEIVE, buffer)
    except (FileNotFoundError, InterruptedError):
        yield None
        return
    identifier, thread, _, number, _, _, *arguments = NOTIFICATION.unpack(buffer)
    request = None
    with suppress(OSError, OverflowError):
        request = _request(thread, MACHINES[os.uname().machine][2][number], arguments)
    yield request
    with suppress(FileNotFoundError):
        fcntl.ioctl(listener, SEND, RESPONSE.pack(identifier, 0, 0, CONTINUE))


def _request(thread: int, call: Call, arguments: list[int]) -> Request:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        path = os.fsdecode(os.pread(memory, PATH_MAX, arguments[call.path]).partition(b"\0")[0])
    finally:
        os.close(memory)
    if not path.startswith("/"):
        folder = AT_FDCWD if call.folder is None else ctypes.c_int(arguments[call.folder]).value
        path = os.path.join(os.readlink(f"/proc/{thread}/{'cwd' if folder == AT_FDCWD else f'fd/{folder}'}"), path)
    return Request(thread, path, call.implied if call.flags is None else arguments[call.flags])
