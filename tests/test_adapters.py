import gc
import runpy
import shutil

import mesa.examples
import pytest
from projects import CHECKOUT

import swathe
from swathe.study.documents import read_yaml


def example(project, folder, name):
    shutil.copytree(CHECKOUT / "examples" / folder, project.folder, dirs_exist_ok=True)
    study = read_yaml(project.folder / name)
    study = {key: value for key, value in study.items() if key not in ("prediction", "sensitivity")}
    project.study = study | {"designs": {"train": study["designs"]["train"] | {"size": 3}}, "replicates": 2}
    runs = project.change().run()
    assert runs["status"].tolist() == ["ok"] * 6
    names = project.workspace.study.space.names
    return runs, study["fixed"] | runs[names].to_dict("records")[-1], int(runs["seed"].iloc[-1])


def test_the_python_example_gives_what_a_direct_call_does(project):
    runs, params, seed = example(project, "python", "study.yaml")
    direct = runpy.run_path(project.folder / "model.py")["run"](params, seed)
    assert runs["attack_rate"].iloc[-1] == direct["attack_rate"]
    assert runs["still_infected"].iloc[-1] == direct["infected"][-14:].mean()


def test_finished_mesa_models_are_freed():
    for seed in range(3):
        swathe.simulate({"mesa": "mesa.examples.basic.schelling.model:Schelling", "steps": 1}, seed=seed)
    gc.collect()
    assert not [own for own in gc.get_objects() if issubclass(type(own), mesa.Model)]


@pytest.mark.slow
def test_the_mesa_example_gives_what_mesa_does(project):
    from mesa.examples import Schelling

    runs, params, seed = example(project, "mesa", "schelling.yaml")
    try:
        model = Schelling(**params, seed=seed)
    except TypeError:  # Since Mesa 3.5.
        from mesa.examples.basic.schelling.model import SchellingScenario

        model = Schelling(SchellingScenario(**params, rng=seed))
    for _ in range(20):
        if model.running:
            model.step()
    assert runs["pct_happy"].iloc[-1] == model.datacollector.model_vars["pct_happy"][-1]


@pytest.mark.parametrize("name", mesa.examples.__all__)
def test_every_example_of_mesa_runs_as_it_is(name):
    model = {"mesa": f"{getattr(mesa.examples, name).__module__}:{name}", "steps": 2}
    first, again = (swathe.simulate(model, seed=1) for _ in range(2))
    assert first.series and repr(first) == repr(again)


def test_wolf_sheep_regrows_its_grass_by_scheduled_events():
    from mesa.examples import WolfSheep
    from mesa.experimental.devs import ABMSimulator

    WolfSheep(seed=3, simulator=(simulator := ABMSimulator()))
    simulator.run_for(12)
    run = swathe.simulate({"mesa": "mesa.examples.advanced.wolf_sheep.model:WolfSheep", "steps": 12}, seed=3)
    assert run.series["Grass"].tolist() == simulator.model.datacollector.model_vars["Grass"]


def test_a_mesa_model_is_given_its_keywords_and_refuses_a_misspelt_one(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(
        "town.py",
        """
        import mesa
        class Town(mesa.Model):
            def __init__(self, seed=None, **options):
                super().__init__(seed=seed)
                self.size = options.get("people", 1)
        """,
    )
    model = {"mesa": "town.py:Town", "steps": 1, "reporters": "size"}
    assert swathe.simulate(model, {"people": 7}).outputs == {"size": 7}
    with pytest.raises(swathe.SwatheError, match=r"never reads 'peeple'\. Did you mean 'people'"):
        swathe.simulate(model, {"peeple": 7})


def test_the_executable_example_matches_queueing_theory(project, monkeypatch):
    example(project, "executable", "counter.yaml")
    monkeypatch.chdir(project.folder)
    params = {"arrival_rate": 0.5, "service_rate": 1, "service": "fixed time", "customers": 200_000}
    assert swathe.simulate(project.study["model"], params, 1).outputs["mean_wait"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.slow
def test_the_r_example_gives_the_same_run_in_both_ways_and_keeps_every_digit(project, tool, monkeypatch):
    tool("Rscript", works=["Rscript", "-e", "library(jsonlite)"])
    runs, params, seed = example(project, "r", "study.yaml")
    monkeypatch.chdir(project.folder)
    params["disease"] = {name: params.pop(f"disease.{name}") for name in ("transmission", "recovery")}
    alone = swathe.simulate({"command": ["Rscript", "model.R", "{params}", "{seed}"]}, params, seed)
    assert alone.outputs == runs[list(alone.outputs)].iloc[-1].to_dict() and len(alone.series["infected"]) == 101
    assert set(runs["attack_rate"]) <= {1 - susceptible / 1000 for susceptible in range(1000)}


@pytest.mark.skipif(not shutil.which("julia"), reason="julia is not available")
def test_the_julia_example_runs(project):
    runs, *_ = example(project, "julia", "study.yaml")
    assert runs["eaten"].nunique() == 6 and runs["grass"].between(0, 3).all()


def test_an_executable_gets_whole_arguments_and_a_folder_of_its_own(project):
    project.write(
        "tool.py",
        """
        import os, sys
        text, seed = sys.argv[1:]
        fresh = not os.listdir()
        if text == "fail": sys.exit("out of cheese")
        row = f"{len(text)},0;{fresh};{int(seed).bit_length()}"
        if text != "quiet": open("out.csv", "w").write("length;fresh;bits\\n" + row)
        """,
    )
    project.write("x", "")
    command = {"command": ["python", "tool.py", "{text}", "{seed}"], "output": "out.csv"}
    runs = project.change(model=command, parameters={"text": ["a b; rm x", "$(id)", "fail", "quiet"]}).run()
    assert runs["length"][:2].tolist() == [9, 5] and runs["fresh"][:2].all() and runs["bits"].max() <= 31
    assert runs["error"][2:].tolist() == ["exit status 1: out of cheese", "the program wrote no 'out.csv'"]
    assert (project.folder / "x").exists()
    before = project.workspace.fingerprint
    project.write("tool.py", "")
    assert project.workspace.fingerprint != before


def test_a_generator_beside_a_mesa_model_is_seeded_for_each_run(project):
    project.write(
        "model.py",
        """
        import mesa, numpy
        draws = numpy.random.default_rng()
        class Town(mesa.Model):
            def step(self):
                self.size = draws.random()
            size = 0
        """,
    )
    simulate = project.change(
        model={"mesa": "model.py:Town", "steps": 1, "reporters": "size", "unused": "x"}
    ).workspace.study.model.load()
    first, other, again = (simulate({}, seed).outputs["size"] for seed in (1, 2, 1))
    assert first == again != other
