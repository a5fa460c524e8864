"""The worker's parent. It sees what the model opens, and ends all its processes once it or the rank is gone."""

import gc
import os
import select
import signal
import socket
import sys
from contextlib import suppress

from swathe.campaign.workers import seccomp
from swathe.campaign.workers.descendants import PR_SET_PDEATHSIG, adopt_orphans, end_descendants, prctl
from swathe.campaign.workers.messages import ENDED, PRIVILEGED
from swathe.campaign.workers.openings import Notary, needs_privilege


def main(orders: int, results: int, notes: int, lifeline: int, rank: int, watching: int) -> None:
    adopt_orphans()
    for descriptor in (orders, results, notes, lifeline):
        os.set_inheritable(descriptor, False)
    notary, (ours, theirs) = Notary(notes), socket.socketpair()
    if (worker := os.fork()) == 0:
        ours.close()
        os.close(lifeline)
        os.setpgid(0, 0)  # A script's `kill 0` must not reach the keeper.
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        gc.set_threshold(200_000)  # Imports leave little garbage.
        from swathe.campaign.workers.worker import work

        work(orders, results, theirs, notary)
        return
    theirs.close()
    os.close(orders)
    os.close(results)
    # This signal ends a job, so it is the rank's to act on. The keeper has to outlast it.
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(rank, number) if os.getppid() == rank else None)
    try:
        with suppress(ConnectionError):
            ours.send(b"y" if watching and seccomp.can_watch(worker) else b"n")
            _keep(worker, lifeline, ours, notary)
    finally:
        with suppress(ChildProcessError):
            if not os.waitpid(worker, os.WNOHANG)[0]:
                os.kill(worker, signal.SIGKILL)
                os.waitpid(worker, 0)
        end_descendants()
    os._exit(0)


def _keep(worker: int, lifeline: int, channel: socket.socket, notary: Notary) -> None:
    """Returns when the worker has ended, or the rank has closed the lifeline."""
    woken, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    os.write(waking, b"\0")  # It may have ended already.
    events, listener, watches_worker = select.poll(), -1, False
    for descriptor in (lifeline, woken, channel.fileno()):
        events.register(descriptor, select.POLLIN)
    while True:
        for descriptor, event in events.poll():
            if descriptor == lifeline:
                return None
            if descriptor == woken:
                os.read(woken, 4096)
                if (ended := os.waitpid(worker, os.WNOHANG))[0]:
                    return notary.say(ENDED, os.waitstatus_to_exitcode(ended[1]))
            elif descriptor != listener:
                events.unregister(descriptor)
                answer, descriptors, *_ = socket.recv_fds(channel, 1, 1)
                for listener in descriptors:
                    events.register(listener, select.POLLIN)
                watches_worker = answer == b"y"
            elif not event & select.POLLIN:
                events.unregister(listener)
            else:
                with seccomp.next_request(listener) as request:
                    if request and request.flags is None and needs_privilege(request.path):
                        notary.say(PRIVILEGED)
                        os.kill(worker, signal.SIGKILL)
                    elif request and (watches_worker or not os.path.exists(f"/proc/{worker}/task/{request.thread}")):
                        notary.note(request.path, request.flags)


if __name__ == "__main__":
    descriptors = list(map(int, sys.argv[1:]))
    del sys.argv[1:]  # A model that parses arguments when imported must see none.
    main(*descriptors)
