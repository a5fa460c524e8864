"""What the first release stored counts with no run made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import Project

from swathe.models.builtin import DEFINITIONS
from swathe.models.revisions import code_digest
from swathe.study.documents import read_yaml

RELEASED = Path(__file__).parent / "data" / "released" / "campaigns"


def released(folder, name):
    project = Project(folder)
    shutil.copytree(RELEASED / name, folder, dirs_exist_ok=True)
    return project, pd.read_parquet(folder / "runs.parquet")


@pytest.mark.parametrize("name", ["function", "program", *DEFINITIONS])
def test_released_runs_are_found(tmp_path, name):
    project, runs = released(tmp_path, name)
    version = project.workspace.version
    assert not version.others, f"see models/revisions.py; the digest is now {code_digest(version.files)}"
    project.run()
    now = pd.read_parquet(project.results / "study/runs/main.parquet")
    assert_frame_equal(now[list(runs)], runs, check_exact=True)  # With the seconds, which a new run would not repeat.


def test_released_runs_of_a_users_model_lack_steps(tmp_path):
    project, runs = released(tmp_path, "function")
    for statistic, are_kept in (("max", True), ("step_of_max", False)):
        series = {"keep": ["daily"], "reduce": {"new": {"series": "daily", "statistic": statistic}}}
        project.change(**read_yaml(tmp_path / "study.yaml") | {"series": series})
        project.run()
        now = pd.read_parquet(project.results / "study/runs/main.parquet")
        assert now["seconds"].equals(runs["seconds"]) == are_kept


@pytest.mark.parametrize("name", DEFINITIONS)
def test_built_in_models_still_give_their_released_runs(tmp_path, name):
    project, runs = released(tmp_path, name)
    shutil.rmtree(project.results)
    assert_frame_equal(project.run()[runs.columns.drop("seconds")], runs.drop(columns="seconds"), check_exact=True)


@pytest.mark.parametrize(("text", "counts"), [("1 2\n2 3\n", True), ("% bip unweighted\n1 1\n1 2\n", False)])
def test_released_runs_on_a_graph_that_was_misread_do_not_count(tmp_path, text, counts):
    project, _ = released(tmp_path, "sir")
    project.write("out.graph", text)
    project.change(model="sir", parameters={"steps": [5]}, fixed={"graph": {"file": "out.graph"}})
    assert len(project.workspace.lineage) == 1 + counts
