"""These need a cluster; `.ci/local-slurm up` starts one."""

import os
import subprocess
import sys

import pytest
from projects import CHECKOUT, snakemake, wait_until

from swathe.study.documents import read_yaml

QUICK = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]
ON_NODES = """
import socket
while os.path.exists("hold"): time.sleep(0.1)
time.sleep(0.05)
return {"y": x, "node": int(socket.gethostname()[-1])}
"""


@pytest.mark.slow
def test_a_cancelled_multi_node_job_is_retried_with_more_time(project, slurm):
    project.with_workflow().model(ON_NODES).change(replicates=8, execution={"ranks": 2, "minutes": 7}).write("hold", "")
    project.at_site(nodes=2).stage("design-main")
    target = "results/study/runs/main.parquet"
    workflow = subprocess.Popen(["snakemake", target, "--profile", "slurm", *QUICK], cwd=project.folder)

    def chunk_job():
        listed = subprocess.check_output(["squeue", "-h", "-t", "R", "-o", "%i|%D|%l|%m|%Z"], text=True)
        jobs = [line.split("|") for line in listed.splitlines()]
        return next((job[:4] for job in jobs if job[4] == str(project.folder) and job[1] == "2"), None)

    try:
        wait_until((project.folder / "calls.log").exists)
        first = chunk_job()
        subprocess.run(["scancel", first[0]], check=True)
        second = wait_until(lambda: (job := chunk_job()) and job[0] != first[0] and job)
        os.remove(project.folder / "hold")
        assert workflow.wait(180) == 0
    finally:
        workflow.kill()
    assert (first[2:], second[2:]) == (["7:00", "1000M"], ["14:00", "2000M"])
    runs = project.runs()
    assert runs["status"].eq("ok").all() and len(runs) == 80 and set(runs["node"]) == {1, 2}


def test_ranks_meet_across_nodes_whatever_their_memory_holds(slurm):
    """With UCX, MPICH 5 sends what lies past its address, which overruns Slurm's messages unless it compresses."""
    site = read_yaml(CHECKOUT / "profiles/slurm/site.yaml")
    littered = "import os; x = [os.urandom(n) for n in range(600, 9000, 2)]; del x[::2]"
    script = f"{littered}; from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))"
    command = [*site["launcher"].split(), "-K", "-N2", "-n2", "--time=1", "--mem=300", sys.executable, "-c", script]
    assert subprocess.check_output(command, env=os.environ | site["environment"], text=True).split() == ["2", "2"]


@pytest.mark.slow
def test_a_launcher_that_starts_unrelated_ranks_is_named(project, slurm):
    project.with_workflow().at_site({"launcher": "srun"}).schedule()
    printed = snakemake(project.folder, "--profile", "slurm", "--retries", "0", *QUICK, succeeds=False)
    assert "change the setting 'launcher'" in printed and project.calls() == []
