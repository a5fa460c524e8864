"""`swathe init --from`, for Python functions and Mesa models."""

import sys
import textwrap
from contextlib import chdir

import pytest
from projects import CHECKOUT
from projects import swathe as command

from swathe.models import local_code
from swathe.starting import trials
from swathe.starting.yaml_text import Entry, comment_lines, entry_lines
from swathe.study.documents import read_yaml
from swathe.study.loading import load_study


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Gives the study as it is written, what was printed, and a function that makes a run as a worker would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    local_code._user_search_path()  # It is cached, and must not come to hold one test's folder, with its sim.py.
    for name in ("model", "sim"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    before = set(sys.modules)

    def start(code, source="sim.py", folder="study"):
        if code:
            (tmp_path / source.partition(":")[0]).write_text(textwrap.dedent(code), encoding="utf-8")
        status, printed = command("init", folder, "--from", source)
        if status:
            return None, printed, None
        study = load_study(tmp_path / folder / "study.yaml")

        def simulate(seed, **values):
            with chdir(folder):
                return study.model.load()(study.fixed_for_model | values, seed).outputs

        return read_yaml(study.path), printed, simulate

    yield start
    for name in set(sys.modules) - before:
        if name == "model" or str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]


ORDINARY = """
    import numpy as np
    from typing import Literal

    def plot(values): ...

    def simulate(n=40, rate=0.8, low: float = 2, mode: Literal["no", "1.0"] = "no", label="#1: x", wrap=True,
                 steps=5, verbose=False, offset=0, network=None, seed=None):
        total = np.random.default_rng(seed).binomial(n, rate) * low
        return total, [total] * steps
"""


def test_an_ordinary_function_gets_a_wrapper_and_marked_guesses(init, tmp_path):
    study, printed, simulate = init(ORDINARY)
    assert study["model"] == {"python": "model.py:run", "files": ["../sim.py"]}
    assert study["parameters"] == {
        "n": {"min": 20, "max": 60, "step": 1},
        "rate": {"min": 0.4, "max": 1},
        "low": {"min": 1, "max": 3},
        "mode": ["no", "1.0"],
        "wrap": [False, True],
    }
    assert study["fixed"] == {"label": "#1: x", "steps": 5, "verbose": False, "offset": 0}
    text = (tmp_path / "study/study.yaml").read_text()
    assert text.count("# a guess") == 4 and "'network' keeps its default" in text and "'network'" in printed
    assert simulate(1, n=9, rate=1.0) == {"total": 18, "result_2": 18}
    assert simulate(1, n=10**6) == simulate(1, n=10**6) != simulate(2, n=10**6)


def test_the_values_that_a_function_looks_up_are_found(init):
    study, printed, _ = init(None, str(CHECKOUT / "examples/python/model.py"))
    assert study["model"]["python"].endswith("examples/python/model.py:run") and "trial run" not in printed
    assert set(study["parameters"]) == {"population", "response", "response_day", "transmission", "recovery"}
    assert study["parameters"]["response"] == ["none", "masks", "closure"] and study["fixed"] == {"days": 100}


def test_defaults_are_followed_through_copies_and_calls(init):
    study, _, _ = init("""
        DEFAULTS = {"a": 0.5}
        def helper(p): return p.get("b", 4)
        def inner(c=10.0, **rest): return c
        def run(params, seed):
            merged = {**DEFAULTS, **params}
            return {"y": merged["a"] + helper(merged) + inner(**params) + seed}
    """)
    assert {name: each["max"] for name, each in study["parameters"].items()} == {"a": 0.75, "b": 6, "c": 15}


@pytest.mark.parametrize(
    "code",
    [
        "import numpy as np\nrng = np.random.default_rng()\ndef f(a=0.5): return rng.random() + a",
        "import random\ndef f(a=0.5): return random.random() + a",
        "def f(a=0.5, /, *, rng=None): return rng.normal(a)",
        "import random\ndef f(a, rng: random.Random): return rng.gauss(a, 1)",
        "def f(config, rng): return rng.normal(config['a'])",
        "def f(params): return params['a'] * params.get('n_seed', 1) + params['seed']",
        "import dataclasses\n@dataclasses.dataclass\nclass P:\n  a: float = 0.5\ndef f(p: P, seed): return p.a + seed",
    ],
    ids=range(7),
)
def test_the_seed_reaches_a_function_however_it_draws(init, code):
    study, printed, simulate = init(code, "my-sim.py")
    assert list(study["parameters"]) == ["a"] and "rial run" not in printed.replace("Trial runs suggest", "")
    assert simulate(1, a=0.5) == simulate(1, a=0.5) != simulate(2, a=0.5)


@pytest.mark.parametrize(
    ("result", "outputs"),
    [
        ("pd.DataFrame({'y': [a, 2]})", {"y": 2}),
        ("collections.namedtuple('R', 'y z')(a, 2)", {"y": 1, "z": 2}),
        ("types.SimpleNamespace(y=a)", {"y": 1}),
        ("pd.DataFrame({'y': [a, 2]}, index=['sheep', 'wolves'])", {"y.sheep": 1, "y.wolves": 2}),
        ("[0] * 3 + [a]", {"result": 1}),
        ("[a, 2]", {"final_a": 1, "result_2": 2}),
    ],
)
def test_the_wrapper_makes_a_dict_of_the_result(init, result, outputs):
    _, _, simulate = init(f"import collections, types, pandas as pd\ndef f(a=2.0): return {result}")
    assert simulate(1, a=1) == outputs


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ("def step(): return lost, kept", ["peak", "total"]),
        ("if a > 9: return 0, 0", ["peak", "total"]),
        ("if a > 9: return lost, total", ["result_1", "total"]),
    ],
)
def test_a_result_is_named_only_as_the_function_itself_names_it(init, lines, names):
    _, _, simulate = init(f"def f(a=2.0):\n  peak, total = a, 5\n  {lines}\n  return peak, total")
    assert simulate(1, a=1) == dict(zip(names, [1, 5], strict=True))


def test_only_seeds_get_the_seed(init):
    study, printed, simulate = init("""
        import random
        def f(a=0.5, n_seed=5, energy_per_seed=4, generator="ring", map_seed=1, rng=None):
            draws = {"map": random.Random(map_seed).random(), "noise": rng.random()}
            return draws | {"cases": n_seed, "energy": energy_per_seed, "kind": generator}
    """)
    assert study["fixed"] == {"n_seed": 5, "energy_per_seed": 4, "generator": "ring"} and "one seed" not in printed
    one, other = simulate(1), simulate(2)
    assert {name: one[name] for name in one if one[name] == other[name]} == {"cases": 5, "energy": 4, "kind": "ring"}


@pytest.mark.parametrize(
    "code",
    [
        "def run(params={'a': 4.0, 'unread': 1}, seed=None): return {'y': params['a']}",
        "D = {'a': 4.0}\ndef run(params, seed):\n  params = params or D\n  return {'y': params['a']}",
        "def run(params, seed):\n  d = {'a': 4.0}\n  return {'y': {**d, **params}['a']}",
        "def run(params, seed):\n  p = dict(a=8 / 2)\n  p.update(params)\n  return {'y': p['a']}",
        "a = 50\ndef run(params, seed):\n  a = 4.0\n  return {'y': params.get('a', a)}",
        "def low(text): return text.lower()\ndef run(text='A', a=4.0): return {'y': a, 'z': low(text)}",
    ],
    ids=range(6),
)
def test_a_range_lies_around_the_default_wherever_that_is_written(init, code):
    assert init(code)[0]["parameters"] == {"a": {"min": 2, "max": 6}}


def test_trial_runs_narrow_the_guesses_and_say_what_they_show(init):
    study, printed, _ = init("""
        import os
        def f(a=10, b=True, size_min=4, size_max=5):
            assert a < 15 and b, "too many"
            return {"y": a,
                    "z": os.urandom(8).hex(), "a": a, "grid": [[1, 2], [3, 4]]}
    """)
    assert study["parameters"]["a"] == {"min": 5, "max": 10, "step": 1} and study["fixed"] == {"b": True}
    assert study["outputs"] == ["y", "z"] and study["constraints"] == ["size_min <= size_max"]
    for words in ("a = 15 (AssertionError: too many)", "'grid' is no output", "'a' is no output", "one seed gave"):
        assert words in printed


def test_a_model_that_does_not_return_is_stopped():
    with pytest.raises(ValueError, match=r"stopped after 0\.05 seconds"), trials.users_code(0.05):
        while True:
            pass


def test_a_failed_trial_is_said_and_the_project_is_still_made(init):
    study, printed, _ = init("def f(path: str, a=1.0): return open(path).read()")
    assert list(study["parameters"]) == ["a"] and "'path' has no default" in printed and "TypeError" in printed


def test_a_project_in_the_models_own_folder_overwrites_nothing(init, tmp_path):
    study, _, simulate = init(code := "def f(a=2.0): return a\n", "model.py", ".")
    assert study["model"] == {"python": "swathe_model.py:run"} and simulate(1, a=3) == {"final_a": 3}
    assert (tmp_path / "model.py").read_text() == code and "already has" in init(None, "model.py", ".")[1]


@pytest.mark.parametrize(
    ("code", "source", "words"),
    [
        (None, "absent.py", "absent.py does not exist"),
        (None, "absent.module:run", "no module 'absent.module'"),
        ("x", "model.R", "--from takes"),
        ("def f(:", "sim.py", "line 1"),
        ("def f(a=1): ...\ndef g(a=1): ...", "sim.py", "f or g could be the model"),
        ("def simulate(a=1): ...", "sim.py:simulat", "Did you mean 'simulate'"),
        ("raise SystemExit(3)\ndef f(): ...", "sim.py", "SystemExit: 3"),
        ("def f(a=1): print(a)", "sim.py", "returns nothing"),
        ("def f(seed): return seed", "sim.py", "no input"),
        ("class Town: ...", "sim.py:Town", "no Mesa model"),
    ],
)
def test_a_source_of_no_use_is_refused_and_leaves_no_folder(init, tmp_path, code, source, words):
    study, printed, _ = init(code, source)
    assert study is None and words in printed and not (tmp_path / "study").exists()


def test_a_mesa_class_with_its_parents_arguments_and_its_sliders(init, tmp_path):
    (tmp_path / "app.py").write_text('model_params = {"n": Slider("N", 8, 6, 30), "seed": 1, "x": unknown()}')
    code = """
        import mesa
        class Base(mesa.Model):
            def __init__(self, rate=0.2, seed=None):
                super().__init__(seed=seed)
                self.rate = rate
        class Town(Base):
            def __init__(self, n, order="fixed", **kwargs):
                super().__init__(**kwargs)
                self.order, self.total = order, n
                self.datacollector = mesa.DataCollector({"total": "total"})
            def step(self):
                self.total += self.random.random() * self.rate * (self.order == "random")
                self.datacollector.collect(self)
    """
    assert "Base or Town could be" in init(code)[1]
    study, _, simulate = init(None, "sim.py:Town")
    assert study["model"]["mesa"] == "../sim.py:Town" and study["parameters"] == {
        "n": {"min": 6, "max": 12, "step": 1},
        "order": ["random", "fixed"],
        "rate": {"min": 0.1, "max": 0.3},
    }
    assert simulate(1, n=6, order="fixed") == {"total": 6}


def test_text_stays_text(tmp_path):
    texts = [
        "no",
        "1e3",
        "1,000",
        "2020-01-01",
        "a: b",
        "#",
        "*x",
        "",
        " ",
        "a\nb: 1",
        "\u2028\x00😀",
        "null",
        "~",
        "<<",
    ]
    entries = {text: Entry({"levels": [text, 1e-7]}, text) for text in texts}
    lines = [*comment_lines(texts), *entry_lines({"all": entries})]
    (tmp_path / "a.yaml").write_text("\n".join(lines), encoding="utf-8")
    assert read_yaml(tmp_path / "a.yaml") == {"all": {text: {"levels": [text, 1e-7]} for text in texts}}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["sim.py", "mesa.examples.basic.virus_on_network.model"])
def test_the_project_runs_at_once(init, tmp_path, source):
    init(ORDINARY if source == "sim.py" else None, source)
    with chdir("study"):
        assert command("run")[0] == 0
    assert (tmp_path / "study/results/study/sensitivity/indices.csv").exists()
