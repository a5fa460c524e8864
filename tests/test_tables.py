import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from swathe import SwatheError
from swathe.models.series import SeriesSettings
from swathe.run_tables import read_runs
from swathe.space.region import read_space
from swathe.tables import write_table

SPACE = read_space({"rate": {"min": 0, "max": 2000}, "kind": ["a", "b c", "NA"]})


def test_tables_saved_in_any_mix_of_ways_give_the_clean_result(tmp_path):
    random = np.random.default_rng(0)
    clean = pd.DataFrame({"rate": [0.5, 1500.25, 2.0], "kind": ["a", "b c", "NA"], "y": [-1.5e-7, np.nan, 3.0]})
    for _ in range(40):
        sep, decimal = [(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")][random.integers(5)]
        header = ["Rate", " KIND ", "y"] if random.integers(2) else True
        quoting = int(random.integers(2))
        lines = clean.to_csv(sep=sep, decimal=decimal, index=False, header=header, quoting=quoting).split("\n")
        lines.insert(random.integers(5), ["", sep * 2][random.integers(2)])
        lines = ["Results of March", ""][: random.integers(3)] + lines
        text = ["\n", "\r\n"][random.integers(2)].join(lines)
        (tmp_path / "t.csv").write_bytes(text.encode(["utf-8", "utf-8-sig"][random.integers(2)]))
        assert_frame_equal(read_runs(tmp_path / "t.csv", SPACE).runs[list(clean)], clean, check_dtype=False, obj=text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate;kind;y\n1.500;a;1", "line 2, column 'rate': '1.500' could have a decimal mark or a thousands"),
        ("rate,kind,y\n1,a,1\n2,a,oops", "line 3, column 'y': 'oops' is not a plain number"),
        ("rate,kind,y\n1,a,1\n2,a", "line 3 has 2 cell"),
        ("rate,kind,y\n1,z,1", "'z' is none of its levels"),
        ("rate,kind,y\n3000,a,1", "not within 0 to 2000"),
        ("rat,kind,y\n1,a,1", "no column 'rate'. Did you mean 'rat'"),
        ("1,a,1", "add a header"),
        ("rate,kind,step,y\n1,a,0,1\n1,a,0,2\n1,a,1,3\n1,a,1,4", "line 3 has the same 'step'"),
        ("rate,kind,error,y\n1,a,0.5,1", "'error' is for the reasons"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(SwatheError, match=message):
        read_runs(tmp_path / "t.csv", SPACE)


@pytest.mark.parametrize(
    "text",
    [
        "RunId,iteration,Step,rate,kind,y\n0,0,0,1,a,9\n0,0,1,1,a,2\n1,1,0,1,a,9\n1,1,1,1,a,8\n1,1,2,1,a,3",
        "# rate,kind,y\n1,a,2\n1,a,3",
        "rate,kind,y,error\n1,a,2,\n1,a,0,out of memory\n1,a,3,NA",
    ],
)
def test_other_programs_tables_give_the_runs_that_ended_well(project, text):
    runs = read_runs(project.write("t.csv", text), SPACE).runs
    assert runs["y"][runs["status"] == "ok"].tolist() == [2, 3]


def test_a_table_of_runs_stands_in_for_a_campaign(project):
    project.write("made.csv", "x,seed,status,y\n1,7,ok,0.5\n2,7,failed,9\n1,8,ok,0.7\n1,7,ok,0.5\n")
    runs = project.change(model=None, designs={"main": {"kind": "runs", "path": "made.csv"}}).run()
    assert runs[["x", "replicate", "status"]].to_numpy().tolist() == [[1, 0, "ok"], [1, 1, "ok"], [2, 0, "error"]]
    assert runs["y"].fillna(-1).tolist() == [0.5, 0.7, -1]


def test_a_behaviorspace_table_gives_each_runs_last_step(corpus):
    path = corpus / "tables" / "behaviorspace_segregation.csv"
    raw = pd.read_csv(path, skiprows=6).sort_values("[step]").groupby("[run number]")
    space = read_space({"density": {"min": 0, "max": 100}, "%-similar-wanted": {"min": 0, "max": 100}})
    series = SeriesSettings(reduce={"worst": {"series": "percent-unhappy", "statistic": "max"}})
    runs = read_runs(path, space, series=series).runs
    expected = raw.last().assign(worst=raw["percent-unhappy"].max())
    names = [*space.names, "percent-unhappy", "worst"]
    assert len(runs) == 540 and sorted(runs[names].to_numpy().tolist()) == sorted(expected[names].to_numpy().tolist())


def test_text_in_a_csv_file_is_no_formula(tmp_path):
    write_table(pd.DataFrame({"=name": ["=1+1", "-5", "@x", 'a,"b'], "n": [-1.5, 0, 1, 2]}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").to_dict("list") == {
        "'=name": ["'=1+1", "-5", "'@x", 'a,"b'],
        "n": [-1.5, 0, 1, 2],
    }
