"""The page of findings: its words, its figures' files, its explorer in a real browser, and its size."""

import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import swathe
from swathe.report.page import Explorer, Section
from swathe.report.writing import write_page
from swathe.surrogates import validation
from swathe.surrogates.learners import LEARNERS

PARAMETERS = {
    "a": {"min": 0.01, "max": 1, "log": True, "label": "Rate β", "unit": "1/day"},
    "b": {"min": 0, "max": 20, "step": 1},
    "plan": {"levels": ["wait", "</script>"], "label": "Plan"},
}
OUTCOMES = {"y": "y", "big": {"value": "y", "above": 1}, "thirds": {"value": "y", "quantiles": 3}, "phase": "phase"}
# Moves the sliders as a reader would, and notes each setting with its answers.
READER = """<script>
const seen = [];
for (const share of [0.05, 0.3, 0.55, 0.8, 0.97]) {
  document.querySelectorAll("input[type=range]").forEach((slider, n) => {
    slider.value = +slider.min + ((share * (n + 1)) % 1) * (slider.max - slider.min);
    slider.dispatchEvent(new Event("input"));
  });
  const rows = [...document.querySelectorAll("[data-answer]")];
  const answers = Object.fromEntries(rows.map((row) => [row.dataset.outcome, JSON.parse(row.dataset.answer)]));
  seen.push([Object.fromEntries(setting), answers, !!document.querySelector(".outside")]);
}
document.title = JSON.stringify(seen);
</script>"""


def model(params, seed):
    random = np.random.default_rng(seed)
    y = 2 * params["a"] ** 0.5 * (1 + params["b"] / 20) - 0.2 * (params["plan"] != "wait") + random.normal(0, 0.05)
    return {"y": y, "cost": params["b"] + (params["plan"] != "wait"), "phase": "ABC"[int(np.clip(y, 0, 2))]} | {
        "course": y * np.arange(6) + params["b"] / 10
    }


def campaign_of(results, cores=None, **keys):
    study = {"model": model, "parameters": PARAMETERS, "constraints": ["a * b < 12"], "replicates": 2}
    study |= {"designs": {"train": {"kind": "sobol", "size": 60}}, "prediction": {"outcomes": OUTCOMES}}
    return swathe.run(study | keys, name="study", results=results, cores=cores)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return campaign_of(
        tmp_path_factory.mktemp("report"),
        outputs={"y": {"label": "Yield", "unit": "kg"}},
        series={"keep": "course"},
        sensitivity={"outputs": "y"},
        scenarios={"by": "plan", "outputs": ["y", "cost"], "better": "lower"},
    )


def words_of(campaign):
    page = re.sub(r"<(script|style).*?</\1>", "", (campaign.folder / "report.html").read_text(), flags=re.S)
    return html.unescape(re.sub(r"<[^>]*>", "", page))


@pytest.mark.slow
def test_the_page_opens_with_findings_and_ends_with_methods(campaign):
    words = words_of(campaign)
    places = [words.index(part) for part in ("plan = </script> gives the lowest mean y", "Explorer", "We studied")]
    assert places[0] < places[2] and "(s)" not in words and "call for a trade-off" in words and "rises with a" in words
    scores, indices = campaign.table("prediction/scores"), campaign.table("sensitivity/indices")
    assert (
        not (scores["balanced_accuracy"].fillna(scores["r_squared"]) > scores["ceiling"]).any()
        and not (indices["dgsm_l2"] < indices["total"]).any()
    )


@pytest.mark.slow
def test_each_figure_is_saved_with_its_data_and_can_be_had_in_python(campaign):
    figures, folder = campaign.figures(), campaign.folder / "figures"
    kinds = ("svg", "pdf", "csv")
    assert {path.name for path in folder.iterdir()} == {f"{name}.{kind}" for name in figures for kind in kinds}
    assert len(figures) == (campaign.folder / "report.html").read_text().count("<img")
    for name, figure in figures.items():
        assert isinstance(figure, Figure) and len(pd.read_csv(folder / f"{name}.csv"))
        assert ElementTree.parse(folder / f"{name}.svg").getroot().tag.endswith("svg")
        assert re.fullmatch(rb"%PDF.*%%EOF\s*", (folder / f"{name}.pdf").read_bytes(), re.S)
    texts = {text.get_text() for figure in figures.values() for text in figure.findobj(Text)}
    assert {"Rate β (1/day)", "Yield (kg)"} <= texts


@pytest.mark.slow
def test_a_phase_map_and_a_tipping_point_follow_the_threshold(campaign):
    cells = campaign.table("prediction/phases").query("outcome == 'big' and `class` != ''").dropna(subset="probability")
    mean = 2 * cells["value"].astype(float) ** 0.5 * (1 + cells["other_value"].astype(float) / 20) - 0.1
    assert len(cells) > 150 and ((cells["class"] == "true") == (mean > 1))[(mean - 1).abs() > 0.15].all()
    [tip] = campaign.table("prediction/tipping").query("outcome == 'big'").itertuples()
    assert tip.parameter == "a" and tip.low < (1.1 / 3) ** 2 < tip.high


@pytest.mark.slow
def test_the_fan_chart_and_the_trade_off_show_the_runs(campaign):
    last = np.stack(campaign.table("series/train")["course"])[:, -1]
    fan = pd.read_csv(campaign.folder / "figures/series.csv").iloc[-1]
    assert list(fan[["q05", "median", "q95"]]) == pytest.approx(np.quantile(last, [0.05, 0.5, 0.95]))
    means = campaign.table("runs/train").groupby("plan", sort=False)[["y", "cost"]].mean()
    [panel] = campaign.figures()["trade_off"].axes
    assert np.allclose([line.get_xydata()[0] for line in panel.lines], means)


def check_explorer(campaign, browse, learner="best"):
    page = (path := campaign.folder / "report.html").read_text()
    assert browse(path).count("data-answer=") == len(OUTCOMES)
    # The page's own policy lets no other script run.
    (path := path.with_name("read.html")).write_text(re.sub(r'<meta http-equiv="Content-Sec[^>]*>', "", page) + READER)
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", browse(path))[1]))
    settings = pd.DataFrame(setting for setting, *_ in seen)
    expected = swathe.predict(campaign.folder / "prediction/predictor.zip", settings, learner=learner)
    assert settings["a"].nunique() == 5
    for (_, answers, outside), row in zip(seen, expected.to_dict("records"), strict=True):
        estimate = [row[name] for name in ("y", "y:low", "y:high") if name in row and not np.isnan(row[name])]
        assert answers["y"]["estimate"] == pytest.approx(estimate, abs=1e-4) and outside == bool(row["outside"])
        assert answers["big"]["probabilities"][1] == pytest.approx(row["big:p"], abs=1e-3)
        assert answers["thirds"]["probabilities"] == pytest.approx([row[f"thirds:p{n}"] for n in "123"], abs=1e-3)
        assert answers["phase"]["probabilities"] == pytest.approx([row[f"phase:p{n}"] for n in "ABC"], abs=1e-3)
        assert (answers["thirds"]["chosen"] + 1, "ABC"[answers["phase"]["chosen"]]) == (row["thirds"], row["phase"])


@pytest.mark.slow
def test_the_explorer_agrees_with_predict(campaign, browse):
    check_explorer(campaign, browse)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_the_explorer_agrees_with_every_learner(name, tmp_path, browse, monkeypatch):
    monkeypatch.setattr(validation, "LEARNERS", {name: LEARNERS[name]._replace(least_rows=0, on_request=False)})
    campaign = campaign_of(tmp_path, prediction={"outcomes": OUTCOMES, "learners": "best"}, cores=1)
    assert set(campaign.table("prediction/selection")["candidate"]) == {name}
    check_explorer(campaign, browse)


@pytest.mark.slow
def test_the_explorer_agrees_with_a_forest(tmp_path, browse):
    check_explorer(campaign_of(tmp_path, prediction={"outcomes": OUTCOMES, "learners": "forest"}), browse, "forest")


def test_a_page_leaves_out_the_fits_that_would_take_it_past_5_mb(tmp_path):
    fits = [
        {"outcome": name, "forest": "w" * size}
        for name, size in {"one": 2_000_000, "two": 2_000_000, "three": 9}.items()
    ]
    write_page(path := tmp_path / "page.html", "", [Section("Explorer", [], ["t" * 1_500_000, Explorer({}, fits)])])
    assert path.stat().st_size < 5e6 and re.findall(r'"outcome": "(\w+)"', path.read_text()) == ["one", "three"]


@pytest.mark.slow
def test_a_page_of_40_parameters_and_20_outputs_stays_small(tmp_path):
    def wide(params, seed):
        x, random = np.array(list(params.values())), np.random.default_rng(seed)
        return {f"y{n}": 3 * x[n] * x[n + 1] + x[n + 20] ** 2 + random.normal(0, 0.05) for n in range(20)}

    study = {"model": wide, "parameters": {f"x{n}": {"min": 0, "max": 1} for n in range(40)}, "sensitivity": {}}
    study |= {"prediction": {"outcomes": {"y0": "y0"}, "learners": "best"}}
    campaign = swathe.run(study | {"designs": {"d": {"kind": "sobol", "size": 256}}}, name="wide", results=tmp_path)
    assert (campaign.folder / "report.html").stat().st_size < 5e6
    assert all(figure.get_figheight() < 30 for figure in campaign.figures().values())
