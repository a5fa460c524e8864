"""A model that is given as a function counts with its code and with every value that it uses."""

import dataclasses
import enum
import functools
import importlib
import random
import threading
import time
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from numpy.random import normal
from scipy import stats

import swathe
from swathe.models.function import Snapshot

RATE = 1
BASE = """
import dataclasses, functools, numba, numpy as np, pandas as pd
WEIGHTS, TABLE, NAMES, UNUSED = np.arange(2000.0), pd.DataFrame({"a": [1, 2]}), {"x", "y", "z"}, 0
ORDER = {"a": 1, "b": 2}
@dataclasses.dataclass
class Agent:
    speed: float = 1.5
    @property
    def reach(self): return self.speed * 3
@functools.cache
def helper(x): return x + 4
@numba.njit
def compiled(x): return x + 5
def make(scale):
    def run(params, seed, power=6):
        return {"y": scale * helper(compiled(Agent().reach)) ** power + WEIGHTS.sum() + TABLE["a"].sum() + 7,
                "n": len(NAMES), "first": next(iter(ORDER))}
    return run
run = make(8)
"""


def digests(source):
    exec(compile(source, f"cell-{random.random()}", "exec"), names := {"__name__": "__main__"})
    return Snapshot(names["run"]).digests


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("np.arange(2000.0)", "np.where(np.arange(2000) == 999, 0, np.arange(2000.0))", "WEIGHTS"),
        ("[1, 2]", "[1, 3]", "TABLE"),
        ('"z"', '"w"', "NAMES"),
        ('"a": 1, "b": 2', '"b": 2, "a": 1', "ORDER"),
        ("1.5", "2.5", "Agent"),
        ("* 3", "* 3.0", "Agent"),
        ("x + 4", "x - 4", "helper"),
        ("x + 5", "x - 5", "compiled"),
        ("power=6", "power=2", "its code"),
        ("+ 7", "- 7", "its code"),
        ("make(8)", "make(9)", "scale"),
        ('"z"}, 0', '"z"}, 1', None),
        ("def make", "# A comment.\n\ndef make", None),
    ],
)
def test_an_edit_changes_the_digest_of_just_what_it_touches(old, new, named):
    before, after = digests(BASE), digests(BASE.replace(old, new))
    assert old in BASE and [name for name in before if before[name] != after[name]] == [named] * bool(named)


def campaign_of(model, folder, **keys):
    return swathe.Campaign({"model": model, "parameters": {"x": [1, 2]}} | keys, folder, cores=1)


def test_a_changed_global_takes_effect_and_changing_it_back_makes_no_run(tmp_path, monkeypatch, caplog):
    campaign = campaign_of(lambda params, seed: {"y": RATE * params["x"]}, tmp_path)
    first = campaign.evaluate({"x": 2})
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "RATE", 5)
        assert campaign.evaluate({"x": 2})["y"].tolist() == [10] and "A change to the model (RATE)" in caplog.text
        with pytest.raises(swathe.SwatheError, match=r"'y' was 2\.0 and is now 10\.0"):
            campaign.accept()
    assert campaign.evaluate({"x": 2}).equals(first)


def test_the_users_modules_run_as_they_are_in_memory(tmp_path, monkeypatch):
    (tmp_path / "town_model.py").write_text("BETA, SCALE = 0, 1\ndef spread(): return BETA * SCALE")
    monkeypatch.syspath_prepend(tmp_path)
    town = importlib.import_module("town_model")

    def run(params, seed):
        town.BETA = params["x"]
        return {"y": town.spread()}

    campaign = campaign_of(run, tmp_path)
    assert campaign.evaluate({"x": [1, 2]})["y"].tolist() == [1, 2]
    town.SCALE = 10
    assert campaign.evaluate({"x": [1, 2]})["y"].tolist() == [10, 20]

    def importing(params, seed):
        from town_model import SCALE

        return {"y": SCALE * params["x"]}

    assert campaign_of(importing, tmp_path).evaluate({"x": 2})["y"].tolist() == [20]


@pytest.mark.slow
def test_generators_made_outside_the_function_are_seeded_for_each_run(tmp_path):
    outside, plain, frozen = np.random.default_rng(0), random.Random(0), stats.norm()

    def run(params, seed):
        drawn = outside.random(), outside.spawn(1)[0].random(), plain.random(), frozen.rvs(), normal(), random.random()  # noqa: NPY002
        return dict(zip("abcdef", drawn, strict=True))

    forwards, backwards = campaign_of(run, tmp_path / "a"), campaign_of(run, tmp_path / "b")
    backwards.evaluate({"x": 2}, 3)
    one, other = (each.evaluate({"x": [1, 2]}, 3)[list("abcdef")] for each in (forwards, backwards))
    assert one.equals(other) and len(np.unique(one)) == 36


def test_any_callable_and_any_fixed_value_reach_the_worker_as_they_are(tmp_path):
    class Colour(enum.Enum):
        RED = 3

    @dataclasses.dataclass
    class Model:
        counts: dict

        def __call__(self, offset, params, seed):
            return {"y": offset + self.counts["a"] + Colour.RED.value + (params["w"] * 2).sum() + params["t"].a[0]}

    model, fixed = functools.partial(Model(defaultdict(lambda: 100)), 1000), {"t": pd.DataFrame({"a": [0.5]})}
    for weights, total in ((np.array([10, 20]), 1163.5), (np.array([10, 21]), 1165.5)):
        assert campaign_of(model, tmp_path, fixed=fixed | {"w": weights}).evaluate({"x": 1})["y"].tolist() == [total]


def test_no_run_sees_what_another_has_changed_but_caches_stay(tmp_path):
    people = np.zeros(3)

    @functools.cache
    def loaded():
        return time.time()

    def run(params, seed):
        np.add(people, 1, out=people)
        params["tally"]["new"] += 1
        return {"y": people.sum() + params["tally"].total(), "loaded": loaded()}

    runs = campaign_of(run, tmp_path, fixed={"tally": Counter()}).evaluate({"x": [1, 2]}, 3)
    assert runs["y"].tolist() == [4] * 6 and runs["loaded"].nunique() == 1


@pytest.mark.slow
def test_fixed_objects_are_followed_and_seeded_as_the_functions_values_are(tmp_path, monkeypatch):
    fixed = {
        "f": lambda x: RATE * x,
        "d": stats.norm(),
        "g": np.random.default_rng(1),
        "w": {(0, 1): np.datetime64(1, "D")},
    }

    def run(params, seed):
        return {"y": params["f"](params["x"]), "a": params["d"].rvs(), "b": params["g"].random(), "n": len(params["w"])}

    campaign = campaign_of(run, tmp_path, fixed=fixed)
    first, _ = (campaign.evaluate({"x": [1, 2]}, 3) for _ in range(2))
    assert len(np.unique(first[["a", "b"]])) == 12
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "RATE", 100)
        assert campaign.evaluate({"x": [1, 2]})["y"].tolist() == [100, 200]
    assert campaign.evaluate({"x": [1, 2]}, 3).equals(first)


def test_what_cannot_reach_the_model_is_named(tmp_path):
    lock = threading.Lock()
    with pytest.raises(swathe.SwatheError, match=r"uses something \(lock\) that cannot be sent"):
        campaign_of(lambda params, seed: {"y": lock.locked()}, tmp_path)

    def run(params, seed):
        return {"y": params.get("days", 1)}

    with pytest.raises(swathe.SwatheError, match=r"fixed\.days: cannot be sent"):
        campaign_of(run, tmp_path, fixed={"days": lock})
    with pytest.raises(swathe.SwatheError, match=r"never reads 'dyas'\. Did you mean 'days'"):
        campaign_of(run, tmp_path, fixed={"dyas": 3})


CELL = """
import swathe
RATE = {rate}
def model(params, seed):
    return {{"y": RATE {sign} params["x"]}}
campaign = swathe.Campaign({{"model": model, "parameters": {{"x": [3]}}, "designs": {{"b": {{"kind": "factorial"}}}}}})
"""


@pytest.mark.slow
def test_in_a_notebook_an_edited_cell_gets_new_runs_and_a_new_kernel_finds_the_old(tmp_path):
    def session(*cells):
        manager, client = start_new_kernel(cwd=str(tmp_path))
        shown = []
        try:
            for cell in cells:
                reply = client.execute_interactive(cell, output_hook=shown.append, timeout=120)["content"]
                assert reply["status"] == "ok", reply
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
        return [message["content"]["data"] for message in shown if message["msg_type"] == "execute_result"]

    ask = "campaign.evaluate({'x': 3})[['y', 'seconds']].values[0].tolist()"
    cells = [CELL.format(rate=2, sign="*"), ask, CELL.format(rate=2, sign="+"), ask, "RATE = 4", ask, "campaign"]
    *answers, campaign = session(*cells)
    assert [eval(answer["text/plain"])[0] for answer in answers] == [6, 5, 7]
    assert "<td>b</td>" in campaign["text/html"] and "Stored runs" in campaign["text/html"]
    assert session("import os", *cells[:2]) == answers[:1]  # With the seconds, which a new run would not repeat.
