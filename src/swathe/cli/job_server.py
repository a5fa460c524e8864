"""One process that imports what a workflow's jobs need, and forks for each. A small job is mostly its imports.

The command that Snakemake starts stands in for the fork: it lends its files, passes signals on, and ends with its
status. Where there is no server, as on a cluster's nodes, that command does the job itself.
"""

import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from swathe.campaign.workers.descendants import children
from swathe.cli.handover import NUMBER, is_same_user
from swathe.cli.main import main, prepare_process
from swathe.errors import SwatheError

LIFELINE = 0


def serve(listener: socket.socket, studies: list[str], modules: list[str], later: list[str]) -> socket.socket | None:
    """Returns in each fork, with its job's connection; and in the server once the workflow has ended.

    The `later` modules are imported while the first job runs.
    """
    jobs: dict[int, tuple[int, socket.socket]] = {}  # By the end of a pipe that closes when the job does.
    while LIFELINE not in (ready := wait([LIFELINE, listener, *jobs])):
        for ended in jobs.keys() & ready:
            job, connection = jobs.pop(ended)
            with connection, suppress(ConnectionError):
                connection.sendall(NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])))
            os.close(ended)
        if listener in ready:
            if not is_same_user(connection := listener.accept()[0]):
                connection.close()
                continue
            if not gc.get_freeze_count():  # Jobs in a conda environment never come, so nothing is loaded before.
                _load(studies, modules)
            ended, alive = os.pipe()
            if (job := os.fork()) == 0:
                for other in (listener, *(other for _, other in jobs.values())):
                    other.close()
                return connection
            os.close(alive)
            jobs[ended] = job, connection
            while later:
                importlib.import_module(later.pop())
                gc.freeze()
    return None


def _load(studies: list[str], modules: list[str]) -> None:
    from swathe.study.loading import load_study

    for module in ["swathe.cli.stages", "swathe.stages.performing", "swathe.stages.declarations", *modules]:
        importlib.import_module(module)
    for study in studies:  # For the parsers that this builds.
        with suppress(SwatheError, OSError):
            load_study(Path(study))
    if jit := sys.modules.get("swathe.kernels.jit"):
        jit.warm_up()
    gc.freeze()


def _take_place_of(connection: socket.socket) -> list[str]:
    """Returns the command's arguments."""
    os.setsid()  # A signal to the workflow's group must come once, through the command.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    descriptors = socket.recv_fds(connection, 1, 4)[1]
    request = json.loads(connection.makefile("rb").readline())
    for number, descriptor in enumerate(descriptors[:3]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(request["environment"])
    for launcher in descriptors[3:]:
        os.environ["PMI_FD"] = str(launcher)
    os.chdir(request["folder"])
    os.sched_setaffinity(0, request["cores"])
    connection.sendall(NUMBER.pack(os.getpid()))
    threading.Thread(target=_end_with, args=[connection], daemon=True).start()
    return list(request["arguments"])


def _end_with(connection: socket.socket) -> None:
    with suppress(ConnectionError):
        connection.recv(1)
    os.killpg(0, signal.SIGKILL)


def _do_job(arguments: list[str]) -> None:
    """After a success it leaves at once, since clearing away the imports would take longer than most jobs."""
    try:
        main(arguments)
    except SystemExit as end:
        # MPICH takes leave of its launcher only at a proper exit, and without that the other ranks may be killed.
        if end.code or children() or "mpi4py.MPI" in sys.modules:
            raise
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    prepare_process()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # It has to outlast the jobs that these end.
        signal.signal(stop, lambda *_: None)
    descriptor, *wanted = json.loads(sys.argv[1])
    if command := serve(socket.socket(fileno=descriptor), *wanted):
        for stop in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.SIG_DFL)
        _do_job(_take_place_of(command))
