"""swathe's own costs in a campaign, and how well `swathe plan` foresees a real one."""

import shutil
import subprocess
import tempfile
import time

import pandas as pd
from measuring import CHECKOUT, Bench, timed

TRIVIAL = "def run(params, seed): return {'y': params['x']}"
UNEVEN = """
import time
def run(params, seed):
    end = time.perf_counter() + params["x"]
    while time.perf_counter() < end: pass
    return {"y": 0}
"""
BUGS = {
    "model": "heatbugs",
    "fixed": {"bug_count": 200, "ticks": 2000},
    "parameters": {"evaporation_rate": {"min": 0.01, "max": 1}},
}
TOWNS = {"model": "civil_violence", "fixed": {"days": 60}, "parameters": {"leo_vision": {"min": 12, "max": 16}}}


def python_study(low=0, high=1):
    return {"model": {"python": "model.py:run"}, "parameters": {"x": {"min": low, "max": high, "log": low > 0}}}


def chunk(study, size, ranks, model="", plan=False):
    """The job's seconds, its runs, the wait for the first, and the core-hours planned."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder, study | {"designs": {"main": {"kind": "random", "size": size, "chunks": 1}}}, model)
        command = ["swathe", "plan", bench.path, "--results", bench.results, "--pilot-seconds", "3"]
        planned = subprocess.check_output(command, text=True).split("Core-hours:")[1].split(",")[0] if plan else 0
        shutil.rmtree(bench.results, ignore_errors=True)  # With the pilot's runs.
        bench.stage("design-main"), bench.schedule()
        began, (seconds, _) = time.time(), bench.chunk(ranks)
        bench.stage("runs-main")
        wait = next(bench.results.glob("*/store/*/runs/*/works")).stat().st_mtime - began
        return seconds, pd.read_parquet(bench.workspace.table("runs", "main")), wait, float(planned)


if __name__ == "__main__":
    print(f"swathe --help: {min(timed('swathe', '--help')[0] for _ in range(3)):.2f} s")
    dry = ["snakemake", "-n", "--quiet", "all", "--config", "studies=config/heatbugs-paper.yaml"]
    print(f"Dry run of the paper's study: {timed(*dry, cwd=CHECKOUT)[0]:.1f} s")
    chunk(BUGS, 2, 2)  # Compiles the kernel.
    print(f"From launch to the first finished Heatbugs run, 2 ranks: {chunk(BUGS, 2, 2)[2]:.2f} s")
    print(f"A trivial run, start-up included: {chunk(python_study(), 1_000_000, 1, TRIVIAL)[0]:.1f} us")
    seconds, runs, _, _ = chunk(python_study(0.002, 0.2), 1500, 2, UNEVEN)
    print(f"Efficiency of 2 ranks on runs of 2 to 200 ms, start-up included: {runs['x'].sum() / 2 / seconds:.1%}")
    (one, _, _, planned), (two, *_) = chunk(BUGS, 2400, 1, plan=True), chunk(BUGS, 2400, 2)
    print(f"Heatbugs, 2 ranks against 1: {one / two:.2f}x ({two:.1f} s against {one:.1f})")
    print(f"Planned over real cost, Heatbugs: {planned * 3600 / one:.2f}")
    seconds, _, _, planned = chunk(TOWNS, 300, 1, plan=True)
    print(f"Planned over real cost, civil violence: {planned * 3600 / seconds:.2f}")
