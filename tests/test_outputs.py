"""Whatever a model returns or prints is kept, or refused by name."""

import math
import random
import sys

import numpy as np
import pandas as pd
import pytest

import swathe
from swathe import SwatheError
from swathe.models import printed
from swathe.models.outputs import RunFailedError


def returned(result):
    return swathe.simulate(lambda params, seed: result)


def test_each_kind_of_result_has_its_place():
    run = returned(
        {"a": None, "b": "up", "c": {"d": 1, "e": {"f": np.float32(2)}}, "s": [1, None, 3], "t": pd.Series({"u": 4})}
    )
    assert math.isnan(run.outputs.pop("a"))
    assert run.outputs == {"b": "up", "c.d": 1, "c.e.f": 2, "s": 3, "t.u": 4}
    assert np.array_equal(run.series["s"], [1, np.nan, 3], equal_nan=True)


@pytest.mark.parametrize("value", [np.eye(2), [[1], [2, 3]], ["a", "b"], {1, 2}, 1j, b"x", pd.DataFrame({"a": [1]})])
def test_the_rest_is_refused_by_name(value):
    with pytest.raises(SwatheError, match=r"result 'odd\.one' is"):
        returned({"y": 1, "odd": {"one": value}})


def test_text_and_missing_values_reach_the_table(project):
    project.model("return {'kind': 'big' if x > 4 else None, 'n': {'a': x or None}, 's': [0, x], 'y': x or 'nil'}")
    runs = project.run()
    assert runs["status"].eq("ok").all() and runs["s"].tolist() == list(range(10))
    assert runs["kind"].fillna("").tolist() == [""] * 5 + ["big"] * 5
    assert runs["n.a"].isna().tolist() == [True] + [False] * 9
    assert runs["y"][:2].tolist() == ["nil", "1"]
    # The text of other runs in the same file makes no categories of these numbers.
    assert project.change(parameters={"x": [1, 2]}).run()["y"].tolist() == [1, 2]


def test_an_unstorable_result_stops_the_campaign_unless_the_study_passes_it_over(project):
    with pytest.raises(SwatheError, match="'grid' is a sequence of other things"):
        project.model("return {'y': x, 'grid': [[1], [2]]}").run()
    assert project.change(outputs=["y"]).run()["y"].tolist() == list(range(10))


def test_global_generators_follow_the_seed_and_are_put_back():
    def model(params, seed):
        return {"python": random.random(), "numpy": np.random.random(), "own": random.Random(seed).random()}  # noqa: NPY002

    before = random.getstate()
    first, again, other = (swathe.simulate(model, seed=seed).outputs for seed in (1, 1, 2))
    assert first == again and len({*first.values(), *other.values()}) == 6
    assert random.getstate() == before


def test_a_generator_in_a_module_that_the_model_imports_follows_the_seed(project, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    project.write("walkers.py", "import random\nrng = random.Random(1)\ndef step(): return rng.random()")
    path = project.write("walk.py", "from walkers import step\ndef run(params, seed): return {'y': step()}")
    first, again, other = (swathe.simulate({"python": f"{path}:run"}, seed=seed).outputs for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        ('loading {maps}\n{"y":[2.5],"kind":["up"]}\ndone\n', {"y": 2.5, "kind": "up"}),
        ('[{"step":1,"y":4},{"step":2,"y":5}]', {"step": 2, "y": 5}),
        ('{"y": 0}\nresult:\n{"y": 9, "days": [\n{"y": 4},\n{"y": Inf}\n]}\ndone', {"y": 9, "days.y": math.inf}),
        ('{"y": 9, "last":\n{"y": 4}\n}', {"y": 9, "last.y": 4}),
        ('[\n{"y": 4, "z": 1},\n{"y": 5}\n]', {"y": 5, "z": pytest.approx(math.nan, nan_ok=True)}),
        ('{no JSON}\n{"y": 4},\n{"y": 5},', {"y": 5}),
        ("step,name,value\n1,a,1\n1,b,2\n2,a,3\n2,b,4\n", {"step": 2, "a": 3, "b": 4}),
        ("name,value\npeak,7\nsize,9\n", {"peak": 7, "size": 9}),
        ("starting up\nstep,y,phase\n1,4,calm\n2,5,riot\n", {"step": 2, "y": 5, "phase": "riot"}),
    ],
)
def test_what_a_program_prints(text, outputs):
    assert printed.read_outputs(text.encode()).outputs == outputs


def test_a_step_that_a_long_table_leaves_out_is_missing_in_its_place():
    run = printed.read_outputs(b"step,state,n\n0,ill,2\n1,ill,1\n1,immune,1\n2,immune,2\n,size,7\n")
    assert np.array_equal([run.series["ill"], run.series["immune"]], [[2, 1, np.nan], [np.nan, 1, 2]], equal_nan=True)
    assert math.isnan(run.outputs.pop("ill")) and run.outputs == {"step": 2, "immune": 2, "size": 7}


def test_a_stray_word_among_numbers_fails_the_run():
    with pytest.raises(RunFailedError, match="oops"):
        printed.read_outputs(b"step,y\n1,4\n2,oops\n3,5\n")


def test_chatter_after_the_result_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(printed, "MAX_RESULT_BYTES", 1000)
    stream = printed.Printed()
    for data in [b'{"y": 1}\n', *[b"still working\n" * 20] * 500]:
        stream.add(data)
        assert len(stream.tail) <= 2000
    assert stream.run().outputs == {"y": 1}


@pytest.mark.parametrize(
    ("source", "refused"),
    [
        ("def run(p, seed): return {'y': p['x'] + p.get('dose', 1)}", True),
        ("def inner(x, **rest): return {'y': rest.get('dose')}\ndef run(p, seed): return inner(**p)", True),
        ("def run(p, seed): return {'y': p['x'] + p['doze']}", False),
        ("def run(p, seed): return {'y': sum(p.values())}", False),
        ("import lib\ndef run(p, seed): return lib.go(**p)", False),
    ],
)
def test_a_fixed_value_that_is_never_read_is_refused(project, source, refused):
    project.change(fixed={"doze": 2}).write("model.py", source)
    status, said = project.swathe("status")
    assert bool(status) == refused == ("never reads 'doze'. Did you mean 'dose'?" in said)
    assert project.change(model={"python": "model.py:run", "unused": "doze"}).swathe("status")[0] == 0


def test_a_command_gets_every_value_and_a_seed(project):
    project.change(model={"command": ["echo", "{x}"]}, replicates=2)
    assert "seeds_itself: true" in project.swathe("status")[1]
    project.change(model={"command": ["echo", "{x}"], "seeds_itself": True})
    assert project.swathe("status")[0] == 0
    assert "fixed.days: the model never receives it" in project.change(fixed={"days": 1}).swathe("status")[1]
