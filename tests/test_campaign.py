"""swathe.Campaign, swathe.run and `swathe run`."""

import io
import json
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import projects
import pytest
from pandas.testing import assert_frame_equal
from projects import CHECKOUT, Project, jobs_in, snakemake, wait_until

import swathe
from swathe import SwatheError
from swathe.campaign import segment_index, segments

UNIT = {"min": 0, "max": 1}


def campaign_of(project, **options):
    return swathe.Campaign(project.path, project.results, **options)


def timeless(runs):
    return runs.drop(columns="seconds")


def store_files(project):
    return list(project.results.glob("study/store/*/runs/*/*"))


def test_evaluate_gives_a_designs_runs_and_makes_each_once(project):
    project.change(replicates=2, derived={"twice": "2 * x"})
    with campaign_of(project) as campaign:
        runs = campaign.evaluate([{"x": 7}, {"x": 2.0}, {"x": 7}])
        assert runs["x"].tolist() == [7, 7, 2, 2, 7, 7] and len(project.calls()) == 4
        more = campaign.evaluate(pd.DataFrame({"X": ["2"]}), replicates=3)
        assert project.calls() == [more["seed"][2]]
    whole = project.run()
    assert len(project.calls()) == 16
    assert_frame_equal(timeless(runs), whole.loc[[14, 15, 4, 5, 14, 15]].reset_index(drop=True), check_exact=True)
    assert_frame_equal(timeless(campaign.evaluate({"x": range(10)})), whole, check_exact=True)
    assert project.calls() == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"x": 10}], "line 1, column 'x': '10' is none of its levels"),
        ([{"x": 1}, {"x": 5}], "line 2 breaks the constraint"),
        ([{"x": 1}, {}], "line 2, column 'x'"),
        ([{"x": 1, "days": 9}], "'days' is fixed"),
        ([{"x": 1, "speed": 9}], "'speed' is no parameter"),
        ([{"y": 1}], "no column 'x'"),
        ([], "no row"),
    ],
)
def test_bad_rows_are_named_before_any_run(project, rows, message):
    project.change(constraints=["x != days"], fixed={"days": 5})
    with pytest.raises(SwatheError, match=message):
        campaign_of(project).evaluate(rows)
    assert not project.results.exists()


def test_a_failure_is_a_row_that_stands_until_a_retry(project):
    project.model("if x == 1 and not os.path.exists('mended'): os.abort()")
    campaign = campaign_of(project)
    campaign.evaluate({"x": 0})
    failed = campaign.evaluate({"x": 1})
    assert failed["status"].tolist() == ["crash"] and failed["y"].isna().all()
    project.write("mended", "")
    assert campaign.evaluate({"x": 1})["status"].tolist() == ["crash"]
    assert "will be tried again" in project.change(designs=None).swathe("retry")[1]
    assert campaign.evaluate({"x": 1})["y"].between(1, 2).all()


def test_edits_between_calls_take_effect(project):
    project.write("data.txt", "10")
    project.model("x += vars(run).setdefault('data', int(open('data.txt').read()))")
    campaign = campaign_of(project)
    assert campaign.evaluate({"x": 0})["y"][0] // 1 == 10
    project.write("data.txt", "20")
    assert campaign.evaluate({"x": 0})["y"][0] // 1 == 20
    project.model("x += 30")
    assert (first := campaign.evaluate({"x": 0}))["y"][0] // 1 == 30
    project.change(seed=2)
    assert campaign.evaluate({"x": 0})["seed"][0] != first["seed"][0]
    shutil.rmtree(project.results)
    project.calls()
    campaign.evaluate({"x": 0})
    assert len(project.calls()) == 1 and len(campaign_of(project).evaluate({"x": 0})) == 1 and project.calls() == []


def test_many_calls_leave_few_files_and_all_their_runs(project, monkeypatch):
    monkeypatch.setattr(segments, "FULL_BYTES", (2000, 2000))
    monkeypatch.setattr(segment_index, "MAX_UNMERGED", 2)
    project.change(parameters={"x": UNIT}, designs=None)
    values, campaigns = np.random.default_rng(0).random(150), [campaign_of(project) for _ in range(2)]
    singly = pd.concat([campaigns[n % 2].evaluate([{"x": x}]) for n, x in enumerate(values)], ignore_index=True)
    assert len(project.calls()) == 150 and 3 < len(store_files(project)) < 15
    for campaign in [*campaigns, campaign_of(project)]:
        assert_frame_equal(campaign.evaluate({"x": values}), singly, check_exact=True)
    assert project.calls() == []


def evaluate_all(campaign):
    return timeless(campaign.evaluate({"x": range(10)}))


def test_threads_and_processes_share_the_runs(project):
    campaign = campaign_of(project.model("time.sleep(0.02)"), cores=1)
    campaign.evaluate({"x": 0})
    with multiprocessing.get_context("fork").Pool(2) as others, ThreadPoolExecutor(2) as threads:
        waiting = others.map_async(evaluate_all, [campaign] * 2, chunksize=1)
        tables = [*threads.map(evaluate_all, [campaign] * 2), *waiting.get()]
        campaign.close()
    assert sorted(project.calls()) == sorted(tables[0]["seed"]) and all(map(tables[0].equals, tables))
    assert evaluate_all(pickle.loads(pickle.dumps(campaign))).equals(tables[0])


def test_all_cores_work_at_once(project):
    project.model("""
        open(f"at-{x}", "w")
        while not os.path.exists(f"at-{1 - x}"): time.sleep(0.01)
    """).change(execution={"timeout": 30})
    assert campaign_of(project, cores=2).evaluate({"x": [0, 1]})["status"].tolist() == ["ok", "ok"]


def test_an_interrupt_keeps_the_finished_runs_and_the_campaign_goes_on(project):
    project.model(f"""
        if os.path.exists("stop") and len(open("calls.log").read().split()) == 3:
            os.kill({os.getpid()}, {signal.SIGINT}); time.sleep(60)
    """)
    project.write("stop", "")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background jobs ignore it.
    campaign = campaign_of(project, cores=1)
    with pytest.raises(KeyboardInterrupt):
        campaign.evaluate({"x": range(10)})
    finished = project.calls()[:2]
    os.remove(project.folder / "stop")
    runs = campaign.evaluate({"x": range(10)})
    assert runs["status"].eq("ok").all() and sorted(project.calls() + finished) == sorted(runs["seed"])


def test_runs_that_a_stopped_workflow_has_scheduled_are_not_made_twice(project):
    project.schedule()
    with project.workspace.claim(), pytest.raises(SwatheError, match="another workflow"):
        campaign_of(project).evaluate({"x": 3})
    campaign_of(project).evaluate({"x": 3})
    assert not project.schedule_file("main").exists()


def test_a_table_is_never_out_of_date(project):
    campaign = campaign_of(project.change(series={"keep": "s"}).model("return {'s': [x, 2 * x]}"))
    with pytest.raises(SwatheError, match="has not been made"):
        campaign.table("runs/main")
    assert campaign.run().tables == ["designs/main", "runs/main", "series/main"]
    assert campaign.series({"x": 3})["s"][0].tolist() == campaign.table("series/main")["s"][3].tolist() == [3, 6]
    with pytest.raises(SwatheError, match="Did you mean 'runs/main'"):
        campaign.table("runs/man")
    project.change(series={"keep": "s", "reduce": {"top": {"series": "s", "statistic": "max"}}})
    assert campaign.table("runs/main")["top"][4] == 8 and len(project.calls()) == 10
    project.change(replicates=2)
    with pytest.raises(SwatheError, match="takes new runs"):
        campaign.table("runs/main")


def test_a_refused_analysis_leaves_the_runs_and_the_report(project):
    campaign = campaign_of(project.model("assert x < 5").change(sensitivity={}))
    with pytest.raises(SwatheError, match="max_failed_share"):
        campaign.run()
    assert len(campaign.table("runs/main")) == 10 and not list(campaign.folder.glob("sensitivity/*"))
    assert "Sensitivity gave no answer" in (campaign.folder / "report.html").read_text()


def test_the_command_runs_every_study_in_the_projects_environment(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("OFFSET", "0")
    project.model("x += int(os.environ['OFFSET'])").write("broken.py", "run = lambda params, seed: 1 / 0")
    project.write("broken.yaml", json.dumps(project.study | {"model": {"python": "broken.py:run"}}))
    project.write("config/config.yaml", "{studies: [broken.yaml, study.yaml], environment: {OFFSET: 100}}")
    status, printed = projects.swathe("run")
    assert status == 2 and "ZeroDivisionError" in printed and project.runs()["y"].min() > 100


def test_a_command_given_its_study_and_results_needs_no_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("config/config.yaml", "samples: another tool's")
    assert project.swathe("status")[0] == 0


def test_new_runs_get_the_present_environment(project, monkeypatch):
    campaign = campaign_of(project.model("x = int(os.environ['RATE'])"))
    for rate in (1, 5):
        monkeypatch.setenv("RATE", str(rate))
        assert campaign.evaluate({"x": rate})["y"][0] // 1 == rate


def test_a_terminal_shows_one_bar_for_all_designs_and_analyses(project, monkeypatch):
    designs = {"main": {"kind": "sobol", "size": 30}, "more": {"kind": "random", "size": 5}}
    campaign = campaign_of(project.change(parameters={"x": {"min": 0, "max": 9}}, designs=designs, sensitivity={}))
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    campaign.run()
    drawn = [line for line in re.split(r"[\r\n]", terminal.getvalue()) if line.strip()]
    assert all(line.startswith("study: ") for line in drawn) and "35/35" in drawn[-1]


def test_upgrade_replaces_the_first_releases_snakefile_and_keeps_added_rules(project):
    added = "\n\nrule mine:\n    shell: 'true'\n"
    project.write("Snakefile", (CHECKOUT / "tests/data/released/Snakefile").read_text() + added)
    assert "Replaced" in projects.swathe("upgrade", project.folder)[1]
    assert (project.folder / "Snakefile").read_text() == (CHECKOUT / "Snakefile").read_text() + added
    assert "up to date" in projects.swathe("upgrade", project.folder)[1]


SCRIPT = """
import sys, swathe
from mpi4py import MPI
campaign = swathe.Campaign("study.yaml")
runs = campaign.evaluate({"x": [0, 1]})
for name, scale in (("refusal", 1), ("invalid", 99)):
    try:
        campaign.evaluate({"x": scale * MPI.COMM_WORLD.rank})
    except swathe.SwatheError as error:
        runs[name] = str(error)
runs.assign(total=len(campaign.run().table("runs/main"))).to_json(f"{MPI.COMM_WORLD.rank}.json")
"""


@pytest.mark.slow
def test_under_mpiexec_the_ranks_make_the_runs_and_all_get_them(project):
    project.model("""
        import psutil
        return {"rank": int(psutil.Process().parent().parent().environ()["PMI_RANK"])}
    """)
    command = ["mpiexec", "-n", "2", sys.executable, project.write("script.py", SCRIPT)]
    subprocess.run(command, cwd=project.folder, check=True, stdin=subprocess.DEVNULL, timeout=120)
    first, second = (json.loads((project.folder / f"{rank}.json").read_text()) for rank in range(2))
    assert first == second and set(first["rank"].values()) == {0, 1} and first["total"]["0"] == 10
    assert "'99' is none of its levels" in first["invalid"]["0"]
    assert "different rows" in first["refusal"]["0"] and len(project.calls()) == 10


@pytest.mark.slow
def test_the_optimiser_of_the_example_resumes_after_a_kill(tmp_path):
    command = [sys.executable, CHECKOUT / "examples/optimise/vaccinate.py"]
    first, files = subprocess.Popen(command, cwd=tmp_path), "results/study/store/*/runs/*/*.parquet"
    wait_until(lambda: list(tmp_path.glob(files)))
    first.send_signal(signal.SIGKILL)
    assert first.wait()
    vaccinated, distancing = map(int, re.findall(r"(\d+)%", subprocess.check_output(command, cwd=tmp_path, text=True)))
    assert 2.5 * (1 - vaccinated / 100) * (1 - distancing / 100) == pytest.approx(1, abs=0.1)  # Herd immunity.
    stored = pd.concat(map(pd.read_parquet, tmp_path.glob(files)))
    assert len(stored) > 4000 and not stored.duplicated(["setting", "replicate"]).any()


@pytest.mark.slow
def test_snakemake_and_run_give_the_same_and_each_finds_the_others_work_done(tmp_path):
    prediction = {"outcomes": {"high": {"value": "y", "above": 1}}}
    designs = {"train": {"kind": "sobol", "size": 64}, "test": {"kind": "random", "size": 30}}
    study = {"parameters": {"x": UNIT, "z": UNIT}, "designs": designs, "replicates": 2, "sensitivity": {}}
    one, other = (Project(tmp_path / n).with_workflow().change(**study, prediction=prediction) for n in "ab")
    snakemake(one.folder, "--cores", "2")
    assert "done." in other.swathe("run")[1]
    assert "nothing to do" in one.swathe("run")[1] and not jobs_in(snakemake(other.folder, "--cores", "2"))
    for path in one.results.glob("study/*/*.csv"):
        assert path.read_bytes() == (other.results / path.relative_to(one.results)).read_bytes(), path
    assert_frame_equal(one.runs("train"), other.runs("train"), check_exact=True)

    assert "done." in one.change(replicates=3).swathe("run")[1]  # Snakemake's own records are now out of date.
    assert not jobs_in(snakemake(one.folder, "--cores", "2"))
    other.change(designs=designs | {"more": {"kind": "random", "size": 5}})
    assert jobs_in(snakemake(other.folder, "-n"))["simulate_chunk"] == 1


def test_a_retry_finds_an_evaluated_run_that_only_lacks_an_output(project):
    project.model('if x == 1: return {"z": 0}').change(designs={}, outputs=["y"])
    with swathe.Campaign(project.path, project.results, cores=1) as campaign:
        assert campaign.evaluate({"x": [1, 2]})["status"].tolist() == ["error", "ok"]
    assert "will be tried again" in project.swathe("retry")[1]
