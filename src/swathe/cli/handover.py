"""Handing a job to the workflow's job server, and standing in for it. This must import next to nothing."""

import json
import os
import signal
import socket
import struct
import sys
from contextlib import suppress

NUMBER = struct.Struct("i")
CREDENTIALS = struct.Struct("3i")
PASSED_ON = {number: number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCONT)}
PASSED_ON[signal.SIGTSTP] = signal.SIGSTOP


def is_same_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
    return bool(CREDENTIALS.unpack(credentials)[1] == os.getuid())


def hand_over(ranks: int) -> int | None:
    """The job's exit status, or None if this process must do the job itself."""
    python, _, address = os.environ.get("SWATHE_JOB_SERVER", "").rpartition(":")
    # Other launchers than the bundled mpiexec may confine their ranks, or know them by their process numbers.
    if python != sys.prefix or (ranks > 1 and "MPI_LOCALRANKID" not in os.environ):
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        if (job := _start(connection, address, ranks)) is None:
            return None

        def pass_on(number: int, _: object) -> None:
            with suppress(ProcessLookupError):
                os.killpg(job, PASSED_ON[signal.Signals(number)])

        for number in PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, pass_on)
        if (status := _receive_number(connection)) is None:
            print("Error: the workflow that started this job has ended.", file=sys.stderr)
            return 1
    if status < 0:
        print(f"Error: the job was killed by signal {-status} ({signal.strsignal(-status)}).", file=sys.stderr)
    return 128 - status if status < 0 else status


def _start(connection: socket.socket, address: str, ranks: int) -> int | None:
    """Returns the job's process number."""
    request = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "cores": list(os.sched_getaffinity(0)),
    }
    launcher = [int(os.environ["PMI_FD"])] if ranks > 1 and "PMI_FD" in os.environ else []
    with suppress(ConnectionError):
        connection.connect(f"\0{address}")
        if is_same_user(connection):
            socket.send_fds(connection, [b"\0"], [0, 1, 2, *launcher])
            connection.sendall(json.dumps(request).encode() + b"\n")
            return _receive_number(connection)
    return None


def _receive_number(connection: socket.socket) -> int | None:
    data = connection.recv(NUMBER.size, socket.MSG_WAITALL)
    return NUMBER.unpack(data)[0] if data else None
