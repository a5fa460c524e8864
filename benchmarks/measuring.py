"""What the benchmarks share."""

import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def optional_folder(variable, contents):
    """A folder of files that are not ours to ship, if the environment names one."""
    if variable not in os.environ:
        print(f"{variable} is not set, so {contents} are left out.", flush=True)
        return None
    if not (folder := Path(os.environ[variable])).is_dir():
        sys.exit(f"{variable} names {folder}, which is no folder.")
    return folder


def yardsticks(*names):
    """Other kernels of the built-in models, each from the file of its name, or None for each."""
    if not (folder := optional_folder("SWATHE_YARDSTICKS", "the other kernels")):
        return [None] * len(names)
    sys.path.insert(0, str(folder))
    return list(map(importlib.import_module, names))


def cpu_seconds(function, *arguments, **keywords):
    began = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - began


# A child's peak memory starts from its parent's, so a small process stands between.
WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
sys.exit(status)
"""


def timed(*command, **options):
    """Seconds, and the largest process's peak memory in MB."""
    return usage(*command, **options)[:2]


def usage(*command, **options):
    """As `timed`, and then the CPU seconds of all its processes."""
    done = subprocess.run([sys.executable, "-c", WATCH, *map(str, command)], capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"failed: {command}\n{done.stderr[-4000:]}")
    return tuple(map(float, done.stdout.split()))


class Bench:
    """A study whose stages run as the workflow's jobs do, one process each."""

    def __init__(self, folder, study, model=""):
        from swathe.workflow.config import workspaces_for

        self.path, self.results = Path(folder) / "study.yaml", Path(folder) / "results"
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(json.dumps(study))
        self.path.with_name("model.py").write_text(model)
        [self.workspace] = workspaces_for(self.path, self.results)

    def _job(self, action, marker, launcher=(), cores=1):
        return timed(
            *launcher,
            "swathe",
            "stage",
            action,
            self.path,
            marker,
            "--results",
            self.results,
            "--ranks" if launcher else "--cores",
            cores,
        )

    def stage(self, name, cores=1):
        from swathe.stages.declarations import stages_of

        stamp = stages_of(self.workspace)[name].stamp
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
        return self._job(name.partition("-")[0], stamp, cores=cores)

    def schedule(self, design="main"):
        return self._job("schedule", self.workspace.schedule_folder(design) / "schedule.parquet")

    def chunk(self, ranks, design="main"):
        launcher = ["mpiexec", "-n", ranks] * (ranks > 1)
        return self._job("simulate", self.workspace.schedule_folder(design) / "0.done", launcher, ranks)
