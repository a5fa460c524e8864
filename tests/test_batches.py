"""Models with `batch: true`."""

import os
import time

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import swathe

STUDY = {
    "parameters": {"x": {"min": 0, "max": 99, "step": 1}, "kind": ["a", "bb"]},
    "fixed": {"scale": 2.5},
    "derived": {"half": "x / 2"},
    "series": {"keep": "path"},
}
ROWS = {"x": range(100), "kind": ["a", "bb"] * 50}


def campaign_of(model, folder, batch=True, **keys):
    return swathe.Campaign(STUDY | {"model": {"python": model, "batch": batch}} | keys, folder, cores=1)


def plain(params, seed):
    y = params["scale"] * params["half"] + np.random.default_rng(seed).random()
    return {"y": y, "path": [params["x"], y], "more": {"label": params["kind"] + "!"}}


def vectorised(params, seeds):
    y = params["scale"] * params["half"] + [np.random.default_rng(seed).random() for seed in seeds]
    return {"y": y, "path": np.column_stack([params["x"], y]), "more": {"label": np.char.add(params["kind"], "!")}}


def test_its_runs_equal_the_plain_models_in_few_calls(tmp_path):
    def counted(params, seeds):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(".")
        return vectorised(params, seeds)

    one, other = campaign_of(plain, tmp_path, batch=False), campaign_of(counted, tmp_path)
    assert_frame_equal(*(each.evaluate(ROWS, 3).drop(columns="seconds") for each in (one, other)), check_exact=True)
    assert_frame_equal(one.series(ROWS, 3), other.series(ROWS, 3), check_exact=True)
    assert len((tmp_path / "calls").read_text()) < 15


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda p, seeds: {"y": np.random.default_rng(seeds[0]).random(len(seeds))}, "'y' of the run with seed"),
        (lambda p, seeds: {"y": p["x"] - p["x"].mean()}, "must not depend on the others"),
        (lambda p, seeds: {"y": p["x"], "total": p["x"].sum()}, "'total' must have one entry for each"),
    ],
)
def test_a_result_that_depends_on_the_batch_is_refused_and_not_stored(tmp_path, model, message):
    with pytest.raises(swathe.SwatheError, match=message):
        campaign_of(model, tmp_path, series=None, fixed=None).evaluate(ROWS)
    assert not list(tmp_path.rglob("*.parquet"))
    assert len(list(tmp_path.rglob("store/*/refused.json"))) == ("one entry" not in message)


def test_only_the_runs_at_fault_fail(tmp_path):
    def troubled(params, seeds):
        assert 7 not in params["x"]
        if 30 in params["x"]:
            os.abort()
        time.sleep(60 * (61 in params["x"]))
        return vectorised(params, seeds)

    runs = campaign_of(troubled, tmp_path, execution={"timeout": 0.7}).evaluate(ROWS)
    assert runs.query("status != 'ok'")["status"].to_dict() == {7: "error", 30: "crash", 61: "timeout"}
