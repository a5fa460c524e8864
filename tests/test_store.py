"""Nothing lost and nothing twice."""

import errno
import os
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import Project, wait_until

from swathe import SwatheError
from swathe.campaign import collect, parquet, runner
from swathe.space.keys import run_seeds, setting_keys


@pytest.mark.slow
def test_heatbugs_is_the_same_for_any_ranks_and_chunks(tmp_path):
    tables = []
    for ranks, chunks in ((1, 3), (2, 1), (3, 1)):
        project = Project(tmp_path / str(ranks)).change(
            model="heatbugs",
            fixed={"ticks": 40},
            parameters={"bug_count": [10, 200], "diffusion_rate": {"min": 0, "max": 1, "step": 0.25}},
            replicates=3,
            execution={"chunks": chunks},
        )
        tables.append(project.run(ranks))
    assert tables[0]["avg_final"].nunique() == 30
    assert_frame_equal(tables[0], tables[1], check_exact=True)
    assert_frame_equal(tables[0], tables[2], check_exact=True)


@pytest.mark.parametrize("kind", ["sobol", "random"])
def test_any_sequence_of_extensions_runs_only_what_is_new(project, kind, monkeypatch):
    monkeypatch.setattr(collect, "BLOCK_BYTES", 2000)  # Several blocks, even for so few runs.
    random, known = np.random.default_rng(len(kind)), {}
    project.change(parameters={"x": {"min": 0, "max": 1}, "k": ["a", 2, True]}, constraints=["x > 0.1 or k == 'a'"])
    for _ in range(4):
        size, replicates, chunks = random.integers(1, [30, 4, 3]).tolist()
        project.change(designs={"main": {"kind": kind, "size": size, "chunks": chunks}}, replicates=replicates)
        runs = project.run()
        assert len(runs) == size * replicates
        assert sorted(project.calls()) == sorted(set(runs["seed"]) - set(known))
        assert all(known.setdefault(seed, y) == y for seed, y in zip(runs["seed"], runs["y"], strict=True))
        assert (runs["y"] - runs["x"]).between(0, 1).all()


def test_added_table_rows_and_rows_shared_between_designs_run_once(project):
    project.write("rows.csv", "x\n1\n2\n2.0\n")
    first = project.change(designs={"few": {"kind": "table", "path": "rows.csv"}}).run()
    assert first["x"].tolist() == [1, 2]
    project.write("rows.csv", "x\n5\n1\n2\n")
    project.change(designs=project.study["designs"] | {"main": {"kind": "factorial"}}).run()
    assert sorted(project.calls()) == sorted(project.runs()["seed"])
    assert_frame_equal(project.runs("few")[1:].reset_index(drop=True), first)


def test_a_seed_depends_on_values_and_not_on_their_form():
    key = setting_keys({"a": np.array([1]), "b": np.array(["x"], object)}, {"c": 0.5}, "1")
    assert key == setting_keys({"c": np.array([0.5]), "a": np.array([1.0])}, {"b": "x"}, "1")
    assert key != setting_keys({"a": np.array([1]), "b": np.array(["x"], object)}, {"c": 0.5}, "2")
    assert key != setting_keys({"a": np.array([0.5]), "b": np.array(["x"], object)}, {"c": 1}, "1")
    seeds = run_seeds(key, np.arange(100_000))
    assert len(set(seeds)) == len(seeds) and seeds.min() >= 0 and seeds.max() < 2**31
    assert seeds[:2].tolist() == [413081395, 647895649]  # Stored runs depend on these.


def test_an_edit_invalidates_runs_until_it_is_accepted_or_undone(project):
    project.write("helper.py", "OFFSET = 0\n")
    project.write("data.txt", "1")
    project.model("import helper; x += helper.OFFSET").change(model={"python": "model.py:run", "files": "data.txt"})
    first = project.run()
    project.calls()

    project.write("helper.py", "OFFSET = 5\n")
    for command in (["status"], ["plan", "--pilot-seconds", 0]):
        assert "(helper.py) invalidates 10 stored runs" in project.swathe(*command)[1]
    assert np.allclose(project.run()["y"], first["y"] + 5)
    assert sorted(project.calls()) == sorted(first["seed"])

    project.write("helper.py", "OFFSET = 0\n")
    assert_frame_equal(project.run(), first)
    project.write("data.txt", "2")
    assert "(data.txt) invalidates 10" in project.swathe("status")[1]
    assert project.swathe("accept", "--reason", "unused file")[0] == 0
    assert 5 <= len(project.calls()) <= 20
    assert_frame_equal(project.run(), first)
    assert project.calls() == []
    provenance = project.provenance()
    assert (provenance["format"], provenance["fingerprint"]) == (2, project.workspace.fingerprint)
    assert [(a["reason"], a["changed_files"]) for a in provenance["accepted"]] == [("unused file", ["data.txt"])]
    assert provenance["study"] == project.study


def test_runs_made_while_the_model_is_edited_are_not_stored(project):
    project.model("if x == 3: open('model.py', 'a').write('#')")
    with pytest.raises(SwatheError, match="changed after the work started"):
        project.run()
    assert not list(project.results.glob("study/store/*/runs/*/*.parquet"))


def test_an_input_file_is_known_by_its_content(project):
    project.write("a.txt", "7")
    project.model("x += int(open(params['data']).read())").change(fixed={"data": {"file": "a.txt"}})
    first = project.run()
    project.calls()
    (project.folder / "a.txt").rename(project.folder / "b.txt")
    assert_frame_equal(project.change(fixed={"data": {"file": "b.txt"}}).run(), first)
    assert project.calls() == []
    project.write("b.txt", "8")
    assert (project.run()["y"] - first["x"]).between(8, 9).all()


@pytest.mark.slow
def test_killed_ranks_lose_only_their_last_seconds(project, tmp_path):
    project.model("time.sleep(0.15 * os.path.exists('slow'))").change(replicates=40, execution={"chunks": 1})
    project.write("slow", "")
    project.schedule()
    job = subprocess.Popen(project.chunk_command(2), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    [saved] = wait_until(lambda: list(project.results.glob("study/store/*/runs/*/*.parquet")))
    assert "2 rank(s) are running. Time left: about" in project.swathe("status")[1]
    [proxy] = subprocess.check_output(["pgrep", "-P", str(job.pid)]).split()
    for rank in subprocess.check_output(["pgrep", "-P", proxy]).split():
        subprocess.run(["kill", f"-{signal.SIGKILL}", rank], check=False)
    assert job.wait() != 0
    os.remove(project.folder / "slow")
    kept = set(pd.read_parquet(saved)["seed"])
    assert kept and len(project.calls()) - len(kept) <= 2 * 1.5 / 0.15  # What two ranks make in a second and a half.

    project.simulate()
    project.stage("runs-main")
    assert sorted(project.calls()) == sorted(set(project.runs()["seed"]) - kept)
    assert_frame_equal(project.runs(), Project(tmp_path / "undisturbed").change(replicates=40).run())


def test_a_full_disk_keeps_what_was_saved(project, monkeypatch):
    saves, sync = [], os.fsync

    def filling(descriptor):
        saves.append(descriptor)
        if len(saves) > 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    project.model("time.sleep(0.02)").change(replicates=3).schedule()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(runner, "SAVE_SECONDS", (0, 0))
        patch.setattr(os, "fsync", filling)
        project.simulate()
    [saved] = project.results.glob("study/store/*/runs/*/*.*")
    kept = set(pd.read_parquet(saved)["seed"])
    project.calls()
    runs = project.run()
    assert kept and sorted(project.calls()) == sorted(set(runs["seed"]) - kept)


def test_series_are_kept_and_reduced_also_afterwards(project):
    project.model("return {'y': x, 's': [9, x, x + 2]}").change(series={"keep": "s"}).run()
    project.calls()
    reduce = {name: {"series": "s", "statistic": name, "window": 2} for name in ("mean", "std", "min", "max", "last")}
    runs = project.change(series={"keep": "s", "reduce": reduce}).run()
    assert project.calls() == []
    assert runs.loc[3, list(reduce)].tolist() == [4, 1, 3, 5, 5]
    assert pd.read_parquet(project.workspace.table("series", "main"))["s"][3].tolist() == [9, 3, 5]


def test_plan_finds_misspelt_outputs_and_series(project):
    status, printed = project.change(prediction={"outcomes": {"o": "yy"}}).swathe("plan", "--pilot-seconds", 0.1)
    assert status == 2 and "Did you mean 'y'" in printed
    status, printed = project.change(series={"keep": ["daily"]}).swathe("plan", "--pilot-seconds", 0.1)
    assert status == 1 and "no series 'daily'" in printed and "Advised" not in printed


def test_plan_times_a_pilot_whose_runs_count(project):
    project.model("time.sleep(0.002)").change(replicates=5000)
    status, printed = project.swathe("plan", "--pilot-seconds", 0.3)
    assert status == 0 and "Runs to make: 50,000" in printed
    assert float(printed.split("Core-hours:")[1].split(",")[0]) >= 50_000 * 0.002 / 3600
    assert all(word in printed for word in ("Memory:", "Disk:", "execution: {chunks:"))
    assert 3 <= (made := len(project.calls())) < 1000
    assert f" {50_000 - made:,}\n" in project.swathe("status")[1]


def test_any_flipped_bit_of_a_store_file_is_found(project):
    project.run()
    [path] = project.results.glob("study/store/*/runs/*/*.parquet")
    whole = path.read_bytes()
    assert not parquet.damage_to(path.read_bytes())
    for bit in np.random.default_rng(0).choice(8 * len(whole), 400, replace=False):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        assert parquet.damage_to(path.read_bytes()), bit


@pytest.mark.parametrize("fate", ["is damaged", "has been deleted"])
def test_a_lost_file_is_named_and_its_runs_are_made_again(project, fate):
    first = project.change(execution={"chunks": 2}).run()
    path, _ = project.results.glob("study/store/*/runs/*/*.parquet")
    lost = pd.read_parquet(path)["seed"]
    path.write_bytes(path.read_bytes()[:-9]) if fate == "is damaged" else path.unlink()
    project.calls()
    assert f"{path} {fate}" in project.swathe("status")[1]
    assert_frame_equal(project.run(), first)
    assert sorted(project.calls()) == sorted(lost)


def test_one_workflow_at_a_time_has_a_results_folder(project):
    claim = project.workspace.claim()
    with pytest.raises(SwatheError, match=f"another workflow .*process {os.getpid()}"):
        project.workspace.claim()
    claim.release()
    project.workspace.claim().release()


def test_runs_scattered_over_many_small_files_are_the_same_runs_and_the_later_claim_wins(project):
    expected = project.change(replicates=5).run()
    [path] = project.results.glob("study/store/*/runs/*/*.parquet")
    with parquet.reading(path) as file:
        runs, about = file.read(), parquet.provenance_of(file, path)
    failed = runs.set_column(runs.column_names.index("status"), "status", [["error"] * len(runs)])
    parquet.write(path, failed, about, sealed=True)
    for number, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(len(runs)), 17)):
        parquet.write(path.with_name(f"{number}-x.parquet"), runs.take(rows), about | {"retries": 1}, sealed=True)
    project.stage("runs-main")
    assert_frame_equal(project.runs(), expected)
