"""Comparing two models by tables of their outputs."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from projects import jobs_in, snakemake
from projects import swathe as command

import swathe
from swathe import SwatheError
from swathe.campaign.progress import Progress

LEVELS = pd.MultiIndex.from_product([[0, 1, 2], [0, 1, 2], ["u", "v"]], names=["a", "b", "mode"]).to_frame(index=False)


def normal(seed, runs=150):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(runs, 3)), columns=["x", "y", "z"])


def walks(seed, runs=30, drift=0.0, start=0):
    steps = np.random.default_rng(seed).normal(size=(runs, 20)) + drift * (np.arange(20) >= 10)
    index = pd.MultiIndex.from_product([range(runs), range(start, start + 20)], names=["run", "step"])
    return pd.DataFrame({"size": steps.cumsum(axis=1).ravel()}, index).reset_index()


def on_levels(seed, shift=0.0, replicates=6, noise=None):
    rows = LEVELS.loc[LEVELS.index.repeat(replicates)].reset_index(drop=True)
    noise = np.random.default_rng(seed).normal(size=len(rows)) if noise is None else noise
    return rows.assign(y=50 * rows.a + (1 + 3 * rows.b) * (noise + shift * ((rows.a == 1) & (rows["mode"] == "v"))))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t.eval("x = x + 0.6"), r"^the mean of x is 0\.\d+ in the candidate"),
        (lambda t: t.eval("y = 1.7 * y"), "^the spread of y"),
        (lambda t: t.assign(z=np.sign(t.z) * 0.97 + 0.25 * t.z[::-1].to_numpy()), "^the distribution of z has another"),
        (lambda t: t.eval("x = 0.8 * x + 0.6 * z"), "^x and z go together"),
        (lambda t: t.assign(status=np.where(t.index % 10, "ok", "crash")), "^there is a failure in 10% of the cand"),
        (lambda t: t.assign(status="error")[["status"]], "^there is a failure in 100%"),
        (lambda t: t.assign(y=t.y.where(t.index % 10 > 0)), "^y has no value in 10%"),
        (lambda t: t.assign(y=t.y.where(t.index % 10 > 0, np.inf)), "^y is infinite in 10%"),
        (lambda t: t.assign(y=t.y.round()), "^y is a whole number|^the distribution of y"),
    ],
)
def test_each_kind_of_difference_is_found_and_named(spoil, words):
    verdict = swathe.compare(normal(0), spoil(normal(1)))
    assert not verdict.passed and re.search(words, verdict.findings[0]), verdict


def test_labels_and_units_of_any_size():
    old, new = (1e200 * normal(n) for n in (0, 1))
    old, new = old.assign(fate=np.where(old.x > 0, "up", "down")), new.assign(fate=np.where(new.x > 0, "up", "down"))
    assert (
        swathe.compare(old, new).p_value
        == swathe.compare(*(t.eval("x = x * 1e-300") for t in (old, new))).p_value
        > 0.05
    )
    assert "fate is '" in swathe.compare(old, new.assign(fate=["up", "up", "up", "up", "down"] * 30)).findings[0]
    old, new = (side.assign(status=np.where(side.index % 10, "ok", "error")) for side in (old, new))
    assert "fate is '" in swathe.compare(old, new.assign(fate=["up", "up", "up", "up", "down"] * 30)).findings[0]


def test_an_output_that_is_true_or_false_is_told_in_percent():
    old, same, new = (pd.DataFrame({"extinct": np.arange(100) % 10 < tenths}) for tenths in (2, 2, 6))
    assert swathe.compare(old, new[::-1]).findings == [
        "extinct is 1 (true) in 60% of the candidate's runs, against 20% of the reference's"
    ]
    assert "percentage points in how often extinct is 1 (true)" in str(swathe.compare(old, same[::-1]))


def test_an_exploding_run_or_setting_hides_no_difference_among_the_others():
    old, new = (normal(n, 40)[["x"]] + 3 * n for n in (0, 1))
    assert not swathe.compare(*(side.assign(x=side.x.mask(side.index == 0, 1e300)) for side in (old, new))).passed
    sides = (pd.concat([side.assign(a=0), (1e14 * old).assign(a=1)]) for side in (old, new))
    assert swathe.compare(*sides, "a").findings[0].startswith("where a = 0, the mean of x")


def test_what_cancellation_leaves_of_a_zero_is_rounding_but_an_infinity_is_not():
    old = pd.DataFrame({"x": [0.0, 1.5] * 10, "seed": range(20)})
    assert swathe.compare(old, old.replace({"x": {0: 1e-15}})).identical
    assert "x is infinite in 0%" in swathe.compare(old.replace({"x": {0: np.inf}}), old).findings[0]


@pytest.mark.parametrize(("value", "words"), [(np.nan, "has no value"), (np.inf, "is infinite")])
def test_an_output_that_never_ends_on_a_number_in_the_reference_is_compared(value, words):
    assert f"z {words} in 0%" in swathe.compare(normal(0, 20).assign(z=value), normal(0, 20)).findings[0]
    old = walks(0).assign(y=1.0, size=lambda table: table["size"].mask(table.step == 19, value))
    assert "series size" in swathe.compare(old, old.eval("size = size + 9")).findings[0]


def test_a_time_course_is_compared_as_rows_or_as_cells():
    old, new = walks(0), walks(1, drift=0.4)
    verdict = swathe.compare(old, new.sample(frac=1, random_state=0))
    assert not verdict.passed and "size" in verdict.findings[0] and "30 and 30 runs" in verdict.evidence
    cells = [side.groupby("run")[["size"]].agg(list).reset_index(drop=True) for side in (old, new)]
    assert swathe.compare(*cells).findings == swathe.compare(old, new).findings
    level = new.assign(size=walks(1)["size"] + 4 * new.step.between(5, 9))  # The last values are as they should be.
    assert re.search(r"steps? \d.* of the series size", " ".join(swathe.compare(old, level).findings))


def test_steps_that_one_table_lacks_are_named_and_an_early_end_fails():
    verdict = swathe.compare(walks(0), walks(1).query("step > 0"))
    assert verdict.passed and "1 step, such as 0, that only one table records" in str(verdict)
    assert not swathe.compare(walks(0), walks(1).query("step < 19").assign(status="ok")).passed


def test_the_same_series_passes_with_rounded_times_or_fewer_records():
    old = walks(0).rename(columns={"step": "time"}).eval("time = time / 3")
    assert swathe.compare(old, old.astype({"time": "float32"})).identical
    assert swathe.compare(old, old.assign(time=old.time.map("{:.6g}".format))).notes == []
    assert swathe.compare(walks(0), walks(0).query("step % 3 == 0")).identical
    with pytest.raises(SwatheError, match="at steps 0 to 19, and the candidate at 1 to 20"):
        swathe.compare(walks(0), walks(0, start=1))


def test_runs_with_times_of_their_own_are_compared_by_their_last_values():
    def events(seed, drift):
        return walks(seed, drift=drift).eval("time = step + (run + 1) / 40").drop(columns="step")

    verdict = swathe.compare(events(0, 0), events(1, 1))
    assert "the mean of size" in verdict.findings[0] and "times of their own" in str(verdict)


def test_a_few_differing_runs_among_identical_ones_are_in_the_headline():
    old = pd.DataFrame({"x": range(20)}).eval("y = x**2")
    verdict = swathe.compare(old, old.assign(y=old.y.mask(old.x == 7, 10_000)), "x")
    assert verdict.identical is False and "1 of 20 pairs" in str(verdict).splitlines()[0] and "x = 7" in str(verdict)
    failing = normal(0).assign(status=["ok", "error"] * 75)
    assert "75 of the reference's and 75 of the candidate's failed" in str(swathe.compare(failing, failing))


def test_runs_beside_the_identical_pairs_are_tested_too():
    more = normal(0, 200).assign(seed=range(200))
    assert swathe.compare(more[:60], more).passed and swathe.compare(more[:60], more).identical
    assert not swathe.compare(more[:60], more.assign(x=more.x + 9 * (more.seed >= 60))).passed


def test_a_level_is_matched_however_its_number_is_spelt():
    old = normal(0).assign(p=["auto", "1", "Inf"] * 50)
    new = normal(1).assign(p=["Auto", "1.0", "inf"] * 50).eval("x = x + 3 * (p == '1.0')")
    assert swathe.compare(old, new, "p").findings[0].startswith("where p = 1, the mean of x")


def test_all_levels_but_one_are_named_as_such():
    old, new = (normal(n).assign(a=list("pqr") * 50) for n in (0, 1))
    assert swathe.compare(old, new.eval("x = x + 5 * (a != 'p')"), "a").findings[0].startswith("where a is not p,")


def test_the_combination_at_which_the_models_differ_is_named():
    verdict = swathe.compare(on_levels(0), on_levels(1, 2).sample(frac=1, random_state=0), list(LEVELS))
    assert verdict.findings[0].startswith("where a = 1 and mode = v, the mean of y is") and len(verdict.findings) == 1
    assert (
        "where" not in swathe.compare(on_levels(0), on_levels(1, noise=normal(1, 108).x + 1), list(LEVELS)).findings[0]
    )


def test_combinations_that_the_settings_cannot_tell_apart_are_all_named():
    sides = [side.assign(c=side.a) for side in (on_levels(0), on_levels(1, 3))]
    assert "cannot tell that from mode = v and c = 1" in swathe.compare(*sides, [*LEVELS, "c"]).findings[0]


def test_a_range_of_a_continuous_parameter_is_named_even_if_one_side_rounds_it():
    settings = pd.DataFrame(np.random.default_rng(5).random((400, 2)), columns=["p", "q"])
    old = settings.assign(y=9 * settings.q + normal(0, 400).x)
    new = settings.map(lambda v: float(f"{v:.6g}")).assign(y=9 * settings.q + normal(1, 400).x + 2 * (settings.p > 0.8))
    cut = re.match(r"where p > ([\d.]+), the mean of y", swathe.compare(old, new, ["p", "q"]).findings[0])
    assert float(cut[1]) == pytest.approx(0.8, abs=0.05)


def test_shared_seeds_show_identical_runs_or_where_they_first_diverge():
    old = walks(0).rename(columns={"run": "seed"})
    same = swathe.compare(old, old.astype({"size": "float32"})[::-1])
    assert same.identical and same.p_value == 1 and "identical" in str(same)
    verdict = swathe.compare(old, old.assign(size=old["size"] + 0.5 * ((old.seed == 7) & (old.step >= 12))))
    assert verdict.identical is False and "1 of 30 pairs differ. They first diverge at step 12 of size (seed 7)" in str(
        verdict
    )
    assert swathe.compare(old, walks(1).assign(run=old.seed + 100).rename(columns={"run": "seed"})).identical is None


def test_shared_noise_shows_a_shift_far_below_the_noise_but_a_large_offset_hides_none():
    old = normal(0, 20)
    assert not swathe.compare(old, old.eval("x = x + 0.001")).passed
    assert not swathe.compare(old + 1e9, old + 1e9 + 0.5).passed


@pytest.mark.slow
@pytest.mark.parametrize("case", ["independent", "shared", "sorted", "reused", "reused and unlabelled"])
def test_false_alarms_keep_to_the_level(case):
    def sides(n):
        old, new, turn = normal(3 * n, 108), normal(3 * n + 1, 108), np.arange(108) % 9
        if case.startswith("reused"):  # Each side has one seed's luck at every setting.
            seeds = {"seed": turn} if case == "reused" else {}
            return [
                pd.DataFrame({"a": np.arange(108) // 9, "y": t.x[turn].to_numpy() + t.y / 3} | seeds)
                for t in (old, new)
            ]
        if case == "shared":
            return [(t / 3 + normal(3 * n + 2, 108)).assign(seed=range(108)) for t in (old, new)]
        return [t.sort_values("x") if case == "sorted" else t for t in (old, new)]

    p_values = np.array([swathe.compare(*sides(n), "a" if "reused" in case else None).p_value for n in range(60)])
    assert (p_values <= 0.05).sum() <= 7 and 0.3 < (p_values <= 0.5).mean() < 0.7  # 8 alarms have a chance of 1%.


def test_a_pass_gives_the_shift_that_it_could_detect():
    verdict = swathe.compare(10 * normal(0, 200), 10 * normal(1, 200))
    assert verdict.passed and verdict.detectable["x"] == pytest.approx(3.5, rel=0.15) and "mean of x" in str(verdict)
    assert "says little" in str(swathe.compare(normal(0, 8), normal(1, 8)))


def test_many_runs_go_in_groups_without_losing_power():
    assert swathe.compare(normal(0, 9001), normal(1, 7000)).passed
    assert "the mean of y" in swathe.compare(normal(0, 9001), normal(1, 7000).eval("y = y + 0.08")).findings[0]


@pytest.mark.parametrize(
    ("sides", "words"),
    [
        ((normal(0, 3), normal(1, 3)), "too few"),
        ((normal(0), normal(1)[["x", "y"]]), "no column 'z'"),
        ((normal(0), normal(1).assign(z="high")), "text in one table"),
        ((normal(0).assign(p=["a", "A"] * 75),) * 2 + ("p",), "both 'a' and 'A'"),
        ((normal(0), normal(1), "w"), "no column 'w'"),
        ((normal(0), normal(1), "x"), "no setting in common"),
        ((normal(0)[:0], normal(1)), "reference: the table has no rows"),
        ((normal(0).assign(status="error"),) * 2, "every run of both sides failed"),
    ],
)
def test_tables_that_cannot_be_compared_are_refused(sides, words):
    with pytest.raises(SwatheError, match=words):
        swathe.compare(*sides)


def test_what_is_left_out_is_named():
    verdict = swathe.compare(on_levels(0), on_levels(1).query("a < 2").assign(extra=1.5), list(LEVELS))
    assert "Only the candidate has extra" in str(verdict) and "Only one table has 6 settings" in str(verdict)
    verdict = swathe.compare(normal(0).assign(seconds=5), normal(0).assign(seconds=50))
    assert "Not compared, though the tables differ in it: seconds" in str(verdict)
    with pytest.raises(SwatheError, match="rename that column"):
        swathe.compare(normal(0).assign(seconds=5), normal(0).assign(seconds=50), outputs="seconds")


def test_the_command_exits_as_verify_does(tmp_path):
    for name, table in {"old": on_levels(0), "same": on_levels(1), "new": on_levels(1, 2)}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False, sep=";" if name == "new" else ",")
    old, options = tmp_path / "old.csv", ["--parameters", *LEVELS]
    assert command("compare", old, tmp_path / "same.csv", *options)[0] == 0
    status, printed = command("compare", old, tmp_path / "new.csv", *options, "--report", tmp_path / "page.html")
    assert status == 1 and "where a = 1 and mode = v" in printed and "a = 1 and" in (tmp_path / "page.html").read_text()
    assert command("compare", old, tmp_path / "absent.csv")[0] == 2


def test_the_helper_for_test_suites():
    def model(params, seed, scale=1, extra=0):
        draws = np.random.default_rng(seed).normal(params["mean"], scale, 5 + extra)[extra:]
        return {"path": draws.cumsum()}

    settings = [{"mean": 0}, {"mean": 3}]
    assert swathe.assert_same_model(model, model, settings, runs=10, identical=True).identical
    other = partial(model, extra=5)
    assert swathe.assert_same_model(model, other, settings, runs=30).passed
    with pytest.raises(AssertionError, match="first diverge at step 0 of path"):
        swathe.assert_same_model(model, other, settings, runs=30, identical=True)
    with pytest.raises(AssertionError, match="FAIL"):
        swathe.assert_same_model(model, lambda *given: model(*given, scale=2), settings, runs=30)
    with pytest.raises(ZeroDivisionError):
        swathe.assert_same_model(model, lambda *_: 1 / 0, settings)


def test_the_helper_hands_on_settings_as_they_are_and_hides_no_failure():
    def model(params, seed, scale=1):
        return {"y": scale * len(range(params["n"] or 1)) + params.get("b", 0) + np.random.default_rng(seed).random()}

    with pytest.raises(AssertionError, match="FAIL"):
        swathe.assert_same_model(model, partial(model, scale=9), [{"n": None}, {"n": 2, "b": 0.5}], runs=20)
    with pytest.raises(KeyError):
        swathe.assert_same_model(model, model, [{"n": 1}, {"b": 2}], runs=20)
    with pytest.warns(UserWarning, match="1 of the candidate's failed"):
        swathe.assert_same_model(model, lambda p, seed: model(p, seed) if seed else 1 / 0, {"n": 1}, runs=20)
    saved = pd.DataFrame({"n": 5, "y": 5 + np.random.default_rng(1).random(30)})
    assert swathe.assert_same_model(saved, model, {"n": 5}, runs=30).passed


@pytest.mark.parametrize(("name", "settings"), [("iteration", {"n": 1}), ("step", [{"n": 1}, {"n": 2}])])
def test_the_helper_compares_every_output_whatever_its_name(name, settings):
    def model(params, seed, value=1):
        return {"y": seed / 7, "n": params["n"], name: value, "path": [0, 1] if seed % 2 else value}

    with pytest.raises(AssertionError, match=f"(?s)FAIL(?=.* {name} )(?=.* path )"):
        swathe.assert_same_model(model, partial(model, value=5), settings, runs=30)


def test_the_helper_refuses_or_warns_of_what_it_cannot_compare():
    def model(params, seed):
        return {"y": seed / 7, "n": 3, "iteration": seed % 2}

    with pytest.raises(SwatheError, match="output 'n' has the name of a parameter"):
        swathe.assert_same_model(model, model, [{"n": 1}, {"n": 2}])
    saved = pd.DataFrame({"a": 5, "y": np.arange(20) / 7, "n": 3})
    with pytest.raises(SwatheError, match="no runs at a = 6"):
        swathe.assert_same_model(saved, model, [{"a": 5}, {"a": 6}], runs=20)
    with pytest.warns(UserWarning, match="Not compared.*iteration"):
        swathe.assert_same_model(saved.assign(iteration=9), model, {"a": 5}, runs=20)


DETOUR = """
import numpy as np

def run(params, seed, detour=0):
    if params["x"] == 9:
        raise ValueError("boom")
    path = np.random.default_rng(seed).random(5) + [0, 0, detour, 0, 0]
    return {"path": path if params["x"] else path[-1]}

def port(params, seed):
    return run(params, seed, 3)
"""


def test_a_study_compares_the_whole_course_of_a_series_that_it_does_not_keep(project):
    project.write("model.py", DETOUR)
    project.change(verification={"compare": {"candidate": {"python": "model.py:port"}, "runs": 4}})
    project.run()
    with project.workspace.claim():  # As under Snakemake.
        for stage in ("outputs-candidate-1of1", "outputs-reference-1of1", "compare"):
            project.stage(stage)
    assert Progress(project.workspace).stored_runs == 40  # The design's ten are among them.
    note = project.table("verification/verdict").note[0]
    assert note.startswith("FAIL") and "32 of 40 pairs differ. They first diverge at step 2 of path" in note


PORT = """
import random

def run(params, seed):
    if params["x"] == 9 and seed % 2:
        raise ValueError("boom")
    return {"y": params["x"] + random.Random(seed).random()}
"""


@pytest.mark.slow
def test_a_study_runs_both_models_over_its_design(project):
    project.write("port.py", PORT)
    project.change(verification={"compare": {"candidate": {"python": "port.py:run"}}}, execution={"chunks": 2})
    assert jobs_in(snakemake(project.with_workflow().folder, "--cores", "2", "-n"))["simulate_side"] == 4
    snakemake(project.folder, "--cores", "2")
    verdict = project.table("verification/verdict").iloc[0]
    assert not verdict.passed and "where x = 9, there is a failure in" in verdict.note and len(project.calls()) == 200
    sides = (project.results / f"study/verification/sides/{side}.parquet" for side in ("reference", "candidate"))
    assert swathe.compare(*sides).p_value == pytest.approx(verdict.p_value)
    project.write("port.py", PORT.replace("== 9", "== 99"))
    campaign = swathe.run(project.path, project.results)
    assert "identical" in campaign.table("verification/verdict").note[0] and not project.calls()


def test_the_assertion_takes_a_model_as_a_study_names_it(project):
    entry = {"python": f"{project.folder / 'twice.py'}:run"}
    project.write("twice.py", "import random\ndef run(params, seed): return {'y': 2 * random.random()}")
    assert swathe.assert_same_model(entry, entry, runs=20, identical=True).passed
    with pytest.raises(AssertionError, match="differ"):
        swathe.assert_same_model(entry, lambda params, seed: {"y": 9 + seed / 20}, runs=20)
