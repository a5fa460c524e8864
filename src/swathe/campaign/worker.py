"""The process in which a model runs, so that its crash or hang costs one run and no rank."""

import faulthandler
import os
import pickle
import resource
import signal
import sys
from multiprocessing.connection import Connection
from typing import BinaryIO

from swathe.campaign.messages import FATAL, LENGTH, MEMORY, READY
from swathe.errors import SwatheError


def _die_with_parent(lifeline: int) -> None:
    """Leave a process that ends this group, whatever the model is stuck in, once the rank is gone."""
    if os.fork() == 0:
        os.closerange(3, lifeline)
        os.closerange(lifeline + 1, 1024)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)


def _say(channel: BinaryIO, message: tuple[object, ...]) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    channel.write(LENGTH.pack(len(data)) + data)
    channel.flush()  # Each result leaves at once, so that the next run cannot take it down.


def _peak_memory() -> int:
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak if sys.platform == "darwin" else 1024 * peak


def main(orders_fd: int, results_fd: int, lifeline: int) -> None:
    _die_with_parent(lifeline)
    faulthandler.enable()
    for descriptor in (orders_fd, results_fd):
        os.set_inheritable(descriptor, False)
    import swathe.campaign.task  # noqa: F401  Done while the rank is still reading the study.

    with Connection(orders_fd) as orders, open(results_fd, "wb") as results:
        try:
            perform = orders.recv().load()
            _say(results, (READY,))
            while True:
                *rows, last = orders.recv()
                for row in rows:
                    _say(results, perform(row))
                result = perform(last)
                _say(results, (MEMORY, _peak_memory()))
                _say(results, result)
        except SwatheError as error:
            _say(results, (FATAL, str(error)))


if __name__ == "__main__":
    descriptors = map(int, sys.argv[1:])
    del sys.argv[1:]  # A model that parses arguments when imported must see none.
    main(*descriptors)
