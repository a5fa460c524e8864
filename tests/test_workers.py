"""One run harms no other, and no process outlives its run."""

import os
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
from projects import wait_until

from swathe.campaign.workers.pool import Pool


def stored_seeds(project):
    return {
        seed for path in project.results.glob("study/store/*/runs/*/*.parquet") for seed in pd.read_parquet(path).seed
    }


def test_a_pool_keeps_to_a_containers_quota(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    assert Pool.of_this_job().cores == 1


def test_detached_processes_end_with_their_run(project):
    project.model("""
        import subprocess
        print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, file=open("pids", "a"), flush=True)
        time.sleep(600 * x)
    """)
    runs = project.change(parameters={"x": [0, 1]}, execution={"timeout": 0.5}).run()
    assert runs["status"].tolist() == ["ok", "timeout"]
    assert [psutil.pid_exists(int(pid)) for pid in (project.folder / "pids").read_text().split()] == [False, False]


def test_a_leak_fails_no_run(project):
    project.model("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        vars(run).setdefault("kept", []).extend(open(os.devnull) for _ in range(6))
    """)
    assert project.run()["status"].eq("ok").all()


@pytest.mark.slow
def test_a_suspended_job_does_not_time_out(project):
    project.model("while not os.path.exists('go'): time.sleep(0.01)")
    project.change(parameters={"x": [0]}, execution={"timeout": 1.5}).schedule()
    job = subprocess.Popen(project.chunk_command(1)[3:])
    wait_until((project.folder / "calls.log").exists)
    job.send_signal(signal.SIGSTOP)
    time.sleep(2)
    job.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    project.write("go", "")
    assert job.wait() == 0
    project.stage("runs-main")
    assert project.runs()["status"].tolist() == ["ok"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_finished_runs_of_every_rank(project, number):
    project.model("""
        if x > 7:
            open(f"long-{seed}", "w"); time.sleep(600)
    """).schedule()
    job = subprocess.Popen(project.chunk_command(2), stdin=subprocess.DEVNULL, start_new_session=True)
    wait_until(lambda: len(list(project.folder.glob("long-*"))) == 2)
    os.killpg(job.pid, number)
    job.wait()
    long = {int(path.name[5:]) for path in project.folder.glob("long-*")}
    assert stored_seeds(project) == set(project.calls()) - long != set()
    if number == signal.SIGTERM:  # As at a time limit.
        assert any(f"The run with seed {seed}" in project.swathe("status")[1] for seed in long)
