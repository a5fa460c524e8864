"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def timed(*command, cwd=None):
    """Seconds, and the largest process's peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


class Bench:
    """A study whose stages run as the workflow's jobs do, one process each."""

    def __init__(self, folder, study, model=""):
        from swathe.config import campaigns_for

        self.path, self.results = Path(folder) / "study.yaml", Path(folder) / "results"
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(json.dumps(study))
        self.path.with_name("model.py").write_text(model)
        [self.campaign] = campaigns_for(self.path, self.results)

    def _job(self, action, marker, launcher=(), cores=1):
        return timed(
            *launcher, "swathe", "stage", action, self.path, marker, "--results", self.results, "--cores", cores
        )

    def stage(self, name, cores=1):
        from swathe.stages.catalogue import Catalogue

        stamp = Catalogue(self.campaign).stamp(name)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
        return self._job(name.partition("-")[0], stamp, cores=cores)

    def schedule(self, design="main"):
        return self._job("schedule", self.campaign.schedule_folder(design) / "schedule.parquet")

    def chunk(self, ranks, design="main"):
        launcher = ["mpiexec", "-n", ranks] * (ranks > 1)
        return self._job("simulate", self.campaign.schedule_folder(design) / "0.done", launcher, ranks)
