"""Real Snakemake on a copy of the checkout, whose code the tests edit."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import CHECKOUT, Project, jobs_in, snakemake, wait_until

BUGS = """
model: heatbugs
fixed: {ticks: 20}
parameters: {bug_count: [5, 10]}
designs: {main: {kind: factorial}}
"""
PREDICTION = {"outcomes": {"high": {"value": "y", "above": 4.25}}, "learners": "forest"}


class Checkout(Project):
    def snakemake(self, *arguments):
        return jobs_in(
            snakemake(
                self.folder, "--cores", "2", *arguments, env=os.environ | {"PYTHONPATH": str(self.folder / "src")}
            )
        )

    @contextmanager
    def edited(self, name, old, new):
        path = self.folder / name
        before, dates = path.read_text(), path.stat()
        assert old in before
        path.write_text(before.replace(old, new))
        os.utime(path, (dates.st_atime, dates.st_mtime))
        yield
        path.write_text(before)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Two studies, run to the end in one folder and then moved to another."""
    base = tmp_path_factory.mktemp("workflow")
    project = Checkout(base / "first").with_workflow().change(prediction=PREDICTION, execution={"ranks": 2})
    for name in ("src", "workflow"):
        shutil.copytree(CHECKOUT / name, project.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    project.write("bugs.yaml", BUGS + "execution: {ranks: 1}")
    project.write("config/config.yaml", "studies: [study.yaml, bugs.yaml]")
    assert project.snakemake()["write_report"] == 2
    project.folder = project.folder.rename(base / "moved here")
    project.results = project.folder / "results"
    return project


@pytest.mark.slow
def test_the_interface_files_are_written(finished):
    runs = pd.read_parquet(finished.results / "study/runs/main.parquet")
    assert list(runs) == ["x", "replicate", "seed", "status", "error", "seconds", "y"]
    assert list(pd.read_parquet(finished.results / "study/designs/main.parquet")) == ["x"]
    assert list(finished.table("prediction/scores"))[:4] == ["outcome", "learner", "test", "balanced_accuracy"]
    assert "The design has 2 runs" in (finished.results / "bugs/report.html").read_text()


@pytest.mark.slow
def test_snakemakes_own_report_is_written(finished):
    printed = snakemake(finished.folder, "--report", "all.html", env=os.environ | {"PYTHONPATH": "src"})
    assert printed.count("Adding report.html") == 2 and (finished.folder / "all.html").exists()


@pytest.mark.slow
def test_a_second_invocation_in_a_moved_checkout_does_nothing(finished):
    assert not finished.snakemake()


@pytest.mark.slow
def test_touching_files_and_changing_resources_reruns_nothing(finished):
    for path in sorted(finished.folder.rglob("*"), reverse=True):
        if path.is_file() and ".snakemake" not in path.parts:
            path.touch()
    with finished.edited("study.yaml", '"ranks": 2', '"ranks": 3, "memory_mb": 77'):
        assert not finished.snakemake("-n", "--default-resources", "mem_mb=123")


@pytest.mark.slow
def test_repeating_an_interrupted_job_does_not_hide_the_other_work(finished):
    with finished.edited("study.yaml", "4.25", "6"):
        assert finished.snakemake("-n", "--forcerun", "simulate_chunk")["write_report"] == 1


@pytest.mark.slow
def test_editing_a_threshold_simulates_nothing(finished):
    with finished.edited("study.yaml", "4.25", "6"):
        assert set(finished.snakemake("-n")) == {"discard_stale", "fit_predictor", "score_predictor", "write_report"}


@pytest.mark.slow
def test_editing_plotting_code_only_writes_the_reports(finished):
    with finished.edited("src/swathe/report/drawing.py", "#0072B2", "#0072B3"):
        assert finished.snakemake("-n") == {"discard_stale": 2, "write_report": 2}


@pytest.mark.slow
def test_editing_a_message_keeps_a_built_in_models_runs(finished):
    with finished.edited("src/swathe/errors.py", "Did you mean", "Do you mean"):
        assert "simulate_chunk" not in finished.snakemake("-n")


@pytest.mark.slow
def test_editing_a_kernel_reruns_only_its_model_with_new_code_even_without_snakemakes_records(finished):
    path = finished.results / "bugs/runs/main.parquet"
    before = pd.read_parquet(path)
    finished.calls()
    shutil.rmtree(finished.folder / ".snakemake")
    # A function that the cached kernel only imports, in an edit that keeps the file's size and date.
    with finished.edited("src/swathe/models/heatbugs/diffusion.py", "2.0**-80", "2.0**+80"):
        jobs = finished.snakemake("--until", "collect_runs")
    after = pd.read_parquet(path)
    assert jobs["simulate_chunk"] == 1 and finished.calls() == []
    assert (after["seed"] == before["seed"]).all() and (after["avg_all"] > before["avg_all"]).all()


@pytest.mark.slow
def test_a_dry_run_lists_every_job_of_the_paper_and_makes_nothing(project):
    project.with_workflow()
    jobs = jobs_in(snakemake(project.folder, "-n", "--config", f"studies={CHECKOUT}/config/heatbugs-paper.yaml"))
    assert jobs["simulate_chunk"] > 100 and jobs["search_forests"] == 300 and jobs["write_report"] == 1
    assert not project.results.exists()


@pytest.mark.slow
def test_a_bad_study_stops_the_workflow_without_a_traceback(project):
    printed = snakemake(project.with_workflow().change(replicate=2).folder, "--cores", "1", succeeds=False)
    assert "study.yaml: unknown key 'replicate'" in printed and "Traceback" not in printed


def test_a_launcher_that_gives_too_few_ranks_is_named(project):
    project.schedule()
    done = subprocess.run(project.chunk_command(2)[3:], capture_output=True, text=True)
    assert (
        done.returncode
        and "asked for 2 MPI ranks but the launcher gave 1" in done.stderr
        and "'launcher'" in done.stderr
    )


@pytest.mark.slow
def test_a_late_refusal_leaves_the_report_of_the_rest(project):
    project.with_workflow().model("assert x < 5").change(sensitivity={}, execution={"ranks": 1})
    assert "max_failed_share" in snakemake(project.folder, "--cores", "2", succeeds=False)
    assert "Sensitivity gave no answer" in (project.results / "study/report.html").read_text()
    assert not list(project.results.glob("study/sensitivity/*"))


@pytest.mark.slow
def test_a_killed_snakemake_resumes(project, tmp_path):
    project.with_workflow().model("time.sleep(0.15 * os.path.exists('slow'))").change(replicates=40).write("slow", "")
    workflow = subprocess.Popen(["snakemake", "--cores", "2"], cwd=project.folder, start_new_session=True)
    [saved] = wait_until(lambda: list(project.results.glob("study/store/*/runs/*/*.parquet")))
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.wait()
    kept = set(pd.read_parquet(saved)["seed"])
    os.remove(project.folder / "slow")
    project.calls()
    snakemake(project.folder, "--unlock")
    snakemake(project.folder, "--cores", "2", "--rerun-incomplete")
    assert kept.isdisjoint(project.calls())
    assert_frame_equal(project.runs(), Project(tmp_path / "undisturbed").change(replicates=40).run())


@pytest.mark.slow
def test_the_workflow_shows_only_progress_and_the_report_and_logs_the_rest(project):
    project.change(scenarios={"by": "x", "outputs": "y", "better": "lower"}, replicates=2)
    printed = snakemake(project.with_workflow().folder, "--cores", "2").partition("\ntotal")[2]
    assert list(project.table("scenarios/contrasts")["difference"]) == pytest.approx(range(10))
    assert "the report is results/study/report.html" in printed and "(100%) done" in printed
    assert len(printed.splitlines()) < 10
    assert "rule simulate_chunk" in next(project.folder.glob(".snakemake/log/*")).read_text()
