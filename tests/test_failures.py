import numpy as np
import pytest

from swathe import SwatheError

TROUBLE = """
import ctypes, sys
if os.path.exists("mended"): pass
elif x == 1: raise ValueError("bad <x>")
elif x == 2: sys.exit(3)
elif x == 3: return {"other": "text", "z": 1}
elif x == 4: return {"y": float("nan")}
elif x == 5: ctypes.PyDLL(None).sleep(600)  # Compiled code that holds the interpreter's lock.
elif x == 6: ctypes.string_at(0)
elif x == 7: os._exit(0)
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_failure_is_a_row_and_the_rest_finish(project, ranks):
    runs = project.model(TROUBLE).change(execution={"timeout": 1}, outputs=["y"]).run(ranks)
    assert runs["status"].tolist() == ["ok", "error", "error", "error", "ok", "timeout", "crash", "crash", "ok", "ok"]
    reasons = {1: "ValueError: bad <x> (model.py, line", 2: "SystemExit: 3", 3: "no output 'y'", 5: "timeout of 1 s"}
    for row, reason in (reasons | {6: "Segmentation fault", 7: "exit status 0"}).items():
        assert reason in runs["error"][row]
    assert np.floor(runs["y"]).fillna(-1).tolist() == [0, *[-1] * 7, 8, 9]
    assert len(project.calls()) == 10


@pytest.mark.slow
def test_failures_stand_until_a_retry_or_a_longer_timeout(project):
    project.model(TROUBLE).change(parameters={"x": [0, 1, 5]}, execution={"timeout": 0.5})
    seeds = project.run()["seed"].tolist()
    assert "1 error, 1 timeout. The first: ValueError" in project.swathe("status")[1]
    project.write("mended", "")
    project.calls()
    assert project.run()["status"].tolist() == ["ok", "error", "timeout"] and project.calls() == []
    assert project.change(execution={"timeout": 9}).run()["status"].tolist() == ["ok", "error", "ok"]
    assert project.calls() == seeds[2:]
    assert "1 failed runs will be tried again" in project.swathe("retry")[1]
    assert project.run()["status"].tolist() == ["ok"] * 3 and project.calls() == seeds[1:2]


def test_replay_shows_a_traceback_or_the_outputs(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    runs = project.model(TROUBLE).change(parameters={"x": [0, 1]}).run()
    status, printed = project.swathe("replay")
    assert status == 1 and "Traceback" in printed and f"seed {runs['seed'][1]}" in printed
    assert f"y = {float(runs['y'][0])!r}" in project.swathe("replay", "--seed", runs["seed"][0])[1]


def test_a_model_that_always_fails_stops_early(project):
    project.model("raise KeyError('oops')").change(replicates=500)
    with pytest.raises(SwatheError, match="KeyError: 'oops'"):
        project.run()
    assert len(project.calls()) <= 12


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import nonesuch", "cannot be loaded: ModuleNotFoundError"),
        ("def rum(params, seed): pass", "Did you mean 'rum'"),
        ("def run(params, seed): return {'status': 1}", "output 'status' has the name of a column"),
    ],
)
def test_a_broken_model_is_named(project, source, message):
    project.write("model.py", source)
    with pytest.raises(SwatheError, match=message):
        project.run()


def test_replay_says_why_a_run_that_lacks_a_series_has_failed(project):
    project.model("return {'size': [1, 2] if x else 0}").change(series={"keep": ["size"]}).run()
    status, printed = project.swathe("replay")
    assert status == 1 and "no series 'size' but one number" in printed
