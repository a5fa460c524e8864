"""Starting and ending the job server of a workflow that runs on this machine; see `swathe.cli.job_server`."""

import json
import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from swathe.stages.stage import Stage


@contextmanager
def job_server(stages: Iterable[Stage], environment: Mapping[str, str]) -> Iterator[None]:
    due = [stage for stage in stages if not stage.is_current]
    studies = {str(stage.workspace.study.path) for stage in due}
    modules = [stage.function.partition(":")[0] for stage in due]
    last = modules[-1:]  # The report's.
    modules = [module for module in modules if module not in last]
    modules += ["swathe.campaign.chunk", "swathe.campaign.schedule"] * any(stage.simulated_design for stage in due)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{(address := f'swathe-{uuid.uuid4().hex}')}")  # With no file, a kill leaves nothing behind.
        listener.listen(socket.SOMAXCONN)
        orders = json.dumps([listener.fileno(), sorted(studies), list(dict.fromkeys(modules)), last])
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "swathe.cli.job_server", orders],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env={**os.environ, **environment},
        )
    os.environ["SWATHE_JOB_SERVER"] = f"{sys.prefix}:{address}"
    with server:  # It ends when its input closes.
        yield
    del os.environ["SWATHE_JOB_SERVER"]
