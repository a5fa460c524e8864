"""Real jobs, forked from a real server."""

import os
import signal
import subprocess

import psutil
import pytest
from projects import Project, wait_until

from swathe.stages.declarations import stages_of
from swathe.workflow.job_server import job_server


@pytest.fixture
def served(project):
    project.model("while os.path.exists('hold') and x > 4: time.sleep(0.05)\nx += int(os.environ.get('ADDED', 0))")
    project.schedule()
    with job_server(stages_of(project.workspace).values(), {}):
        yield project


def forks():
    """An earlier test's child may be a zombie, which has no command."""
    children = psutil.Process().children()
    servers = [child for child in children if "swathe.cli.job_server" in child.as_dict(["cmdline"], [])["cmdline"]]
    return [job for server in servers for job in server.children()]


@pytest.mark.slow
def test_ranks_are_forked_with_their_jobs_environment_and_give_the_usual_runs(served, tmp_path):
    served.write("hold", "")
    job = subprocess.Popen(served.chunk_command(2), env=os.environ | {"ADDED": "100"}, stdin=subprocess.DEVNULL)
    wait_until(lambda: len(forks()) == 2)
    os.remove(served.folder / "hold")
    assert job.wait() == 0
    served.stage("runs-main")
    assert served.runs()["y"].tolist() == pytest.approx(Project(tmp_path / "plain").run()["y"] + 100)


def test_a_job_that_fails_ends_its_command_with_its_status_and_message(served):
    command = served.chunk_command(1)[3:]
    served.change(seed=5)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "changed after the work started" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_command_ends_the_job(served, stop):
    served.write("hold", "")
    command = subprocess.Popen(served.chunk_command(1)[3:], preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    log = served.folder / "calls.log"
    wait_until(lambda: log.exists() and len(log.read_text().split()) > 1)
    processes = [*forks(), *forks()[0].children(recursive=True)]
    command.send_signal(stop)
    assert command.wait() == (-stop if stop == signal.SIGKILL else 128 + stop)
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes))
    assert stop == signal.SIGKILL or list(served.results.glob("study/store/*/runs/*/*.parquet"))


def test_a_job_whose_server_is_elsewhere_does_its_own_work(served):
    environment = os.environ | {"SWATHE_JOB_SERVER": os.environ["SWATHE_JOB_SERVER"] + "-gone"}
    subprocess.run(served.chunk_command(1)[3:], env=environment, check=True)
    assert len(served.calls()) == 10


@pytest.mark.slow
def test_ranks_take_leave_of_the_launcher_which_might_otherwise_kill_them(served):
    done = subprocess.run(["mpiexec", "-v", *served.chunk_command(2)[1:]], capture_output=True, text=True, check=True)
    assert done.stdout.count("cmd=finalize_ack") == 2
