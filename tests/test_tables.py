import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from workbooks import write_workbook

from swathe import SwatheError
from swathe.files.tables import Sheet, parse_sheet, read_sheet, write_table
from swathe.models.series import SeriesOptions
from swathe.run_tables import read_runs
from swathe.space.frames import read_any_settings, read_settings
from swathe.space.region import read_space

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
        ("rate,kind,y\n1,a,0,5\n2,a,0,7", "line 2 has 4 cell"),
        ("rate;kind;y\n1;a;0,5\n1;a;31.856.378.915.202.400", "is not a plain number"),
        ("rate,kind,y\n1,a,0.5\n2,a,diverged\n3,a,stiff\n4,a,stiff", "'diverged' is not a plain number"),
        ('[[1, "a", 2]]', "names no columns"),
        ("%eval_id interface rate kind y\n1 FINE 1 a 2\n2 COARSE 1 a 3", "also varies 'interface'"),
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
        '"rate" "kind" "y"\n"7" 1 "b c" 2\n"rate" "kind" "y"\n"3" 1 "b c" 3',
        "rate\tkind\ty\n1\t1\ta\t2\n2\t1\ta\t3",
        '"";"X";"rate";"kind";"y"\n"1";4;0,5;"a";2\n"2";9;0,5;"a";3',
        "Sweep of rate and kind\n%eval_id interface  rate  kind  y \n1   NO_ID   1  a  2 \n2   NO_ID   1  a  3 ",
        "%   rate  kind  y\n  1  a  2\n%   rate  kind  y\n  1  a  3",
        "rate,kind,y\n1,a,2,\n1,a,3,",
        "rate,kind,y;;\n1,a,2;;\n1,a,3;;",
        '"rate,""kind"",""y""";\n"1,""a"",2";\n"1,""a"",3";',
        '"rate"",""kind"",""y"\n"1"",""a"",""2"\n"1"",""a"",""3"',
        '[{"rate": 1, "kind": "a", "y": 2, "_row": "p"}, {"rate": [1], "kind": ["a"], "y": [3], "_row": "q"}]',
        '{"rate": [1, 1], "kind": ["a", "a"], "y": [2, 3]}',
        '{"rate": 1, "kind": "a", "y": 2}\n{"rate": 1, "kind": "a", "y": 3}',
        '{"rate": {"0": 1, "1": 1}, "kind": {"0": "a", "1": "a"}, "y": {"0": 2, "1": 3}}',
        "rate,kind,y,error\n1,a,2,\n1,a,0,out of memory\n1,a,3,NA",
        "rate,kind,y,error\n1,a,2,FALSE\n1,a,0,TRUE\n1,a,3,FALSE",
    ],
)
def test_other_programs_tables_give_the_runs_that_ended_well(project, text):
    runs = read_runs(project.write("t.csv", text), SPACE).runs
    assert runs["y"][runs["status"] == "ok"].tolist() == [2, 3]
    assert list(runs)[-2:] == ["seconds", "y"]


def test_a_run_whose_error_is_true_has_failed():
    table = {"rate": 1, "kind": "a", "error": [False, True], "y": [2, 0]}
    assert read_runs(table, SPACE, ["y"]).runs["status"].tolist() == ["ok", "error"]


def test_a_table_of_runs_stands_in_for_a_campaign(project):
    project.write("made.csv", "x,seed,status,y\n1,7,ok,0.5\n2,7,failed,9\n1,8,ok,0.7\n1,7,ok,0.5\n")
    runs = project.change(model=None, designs={"main": {"kind": "runs", "path": "made.csv"}}).run()
    assert runs[["x", "replicate", "status"]].to_numpy().tolist() == [[1, 0, "ok"], [1, 1, "ok"], [2, 0, "error"]]
    assert runs["y"].fillna(-1).tolist() == [0.5, 0.7, -1]


def test_a_behaviorspace_table_gives_each_runs_last_step(corpus):
    path = corpus / "tables" / "behaviorspace_segregation.csv"
    raw = pd.read_csv(path, skiprows=6).sort_values("[step]").groupby("[run number]")
    space = read_space({"density": {"min": 0, "max": 100}, "%-similar-wanted": {"min": 0, "max": 100}})
    series = SeriesOptions(reduce={"worst": {"series": "percent-unhappy", "statistic": "max"}})
    runs = read_runs(path, space, series=series).runs
    expected = raw.last().assign(worst=raw["percent-unhappy"].max())
    names = [*space.names, "percent-unhappy", "worst"]
    assert len(runs) == 540 and sorted(runs[names].to_numpy().tolist()) == sorted(expected[names].to_numpy().tolist())


def test_the_numbers_of_a_data_frame_never_become_text(monkeypatch):
    monkeypatch.delattr(Sheet, "texts")
    table = pd.DataFrame(
        {"rate": 0.1 + 0.2, "seed": [2**62 + 1, 2**62 + 2], "y": pd.Series([1 / 3, None], dtype=object)}
    )
    runs = read_runs(table, read_space({"rate": {"min": 0, "max": 1}})).runs
    assert runs[list(table)].fillna({"y": -1}).to_dict("list") == {
        "rate": [0.1 + 0.2] * 2,
        "seed": [2**62 + 1, 2**62 + 2],
        "y": [1 / 3, -1],
    }


def test_text_in_a_csv_file_is_no_formula(tmp_path):
    write_table(pd.DataFrame({"=name": ["=1+1", "-5", "@x", 'a,"b'], "n": [-1.5, 0, 1, 2]}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").to_dict("list") == {
        "'=name": ["'=1+1", "-5", "'@x", 'a,"b'],
        "n": [-1.5, 0, 1, 2],
    }


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_table_is_read_whole_or_refused(tmp_path, ending, module):
    packed, path = module.compress(b"rate,kind,y\n1,a,2\n1,a,3\n"), tmp_path / f"t.csv.{ending}"
    path.write_bytes(packed)
    assert read_runs(path, SPACE).runs["y"].tolist() == [2, 3]
    path.write_bytes(packed[:-9])
    with pytest.raises(SwatheError, match="cannot be read"):
        read_runs(path, SPACE)


def test_a_workbook_gives_the_one_sheet_that_holds_the_runs(tmp_path):
    runs = [["March"], ["rate", "kind", "y"], [1.234, "a", 2], [1.234, "a", 3]]
    sheets = {"notes": [["rate", "per day"]], "design": [["rate", "kind"], [1.234, "a"]], "runs": runs}
    table = read_runs(write_workbook(tmp_path / "t.ods", sheets), SPACE).runs
    assert table[["rate", "y"]].to_numpy().tolist() == [[1.234, 2], [1.234, 3]]
    with pytest.raises(SwatheError, match="'runs' and 'more' could both"):
        read_runs(write_workbook(tmp_path / "t.ods", sheets | {"more": runs}), SPACE)


def test_cells_that_are_merged_down_a_column_all_hold_the_value():
    """pandas wrote the file, from a table with the index (rate, kind)."""
    runs = read_runs(Path(__file__).parent / "data" / "merged_cells.xlsx", SPACE).runs
    assert runs[["rate", "kind", "y"]].to_numpy().tolist() == [[1, "a", 2], [1, "a", 3], [1, "b c", 4], [5, "a", 6]]


def test_a_column_of_text_is_a_categorical_output(project):
    rows = [{"rate": 1, "kind": "a", "fate": fate, "peak": {"size": 2}} for fate in ("died", "none", "NA", "1", "died")]
    runs = read_runs(project.write("t.json", json.dumps(rows)), SPACE).runs
    assert runs["fate"].fillna("?").tolist() == ["died", "none", "?", "1", "died"]
    assert runs["peak.size"].tolist() == [2] * 5


def test_a_model_may_print_with_write_table_but_chatter_is_no_table():
    sheet = parse_sheet('Loading the model\n"step" "fate"\n"1" 0 "so \\"far\\" good"\n"2" 1 ""\n')
    assert sheet.cells.to_dict("list") == {"step": ["0", "1"], "fate": ['so "far" good', ""]}
    with pytest.raises(SwatheError, match="no header"):
        parse_sheet("Starting run\n[1] 5\nstopped early\n")


@pytest.mark.parametrize(
    ("parameter", "cells", "meant", "outside"),
    [
        ({"min": 0.7, "max": 1.1}, np.float32([0.7, 1.1]), [0.7, 1.1], 1.101),
        ({"min": 0, "max": 0.3}, [0.3 - 0.1 - 0.1 - 0.1, 0.1 + 0.2], [0, 0.3], -0.001),
        ({"min": -np.pi, "max": np.pi}, [-3.142, 3.142], [-np.pi, np.pi], 3.143),
        ({"min": 1e-9, "max": 1, "log": True}, np.float32([1e-9]), [1e-9], 0),
        ({"min": 0, "max": 1, "step": 0.1}, np.float32([0.1, 0.7]), [0.1, 0.7], 0.11),
        ([1 / 3, 2 / 3, 1], [0.3333, 0.6667, 1], [1 / 3, 2 / 3, 1], 0.3),
        ([1, 1024], [1.0000000000000002], [1], 1020),
        (["auto", 0.1], np.float32([0.1]), [0.1], 0.101),
    ],
)
def test_a_rounded_value_is_its_bound_or_level(parameter, cells, meant, outside):
    space = read_space({"x": parameter})
    assert read_settings(read_sheet({"x": cells}, ["x"]), space)["x"].tolist() == meant
    with pytest.raises(SwatheError, match=r"not within|none of its levels"):
        read_settings(read_sheet({"x": [outside]}, ["x"]), space)


def test_a_question_for_a_predictor_loses_only_the_noise_of_arithmetic():
    sheet = read_sheet({"x": [0.33, 0.1 + 0.2, 5]}, ["x"])
    assert read_any_settings(sheet, read_space({"x": [0.3, 0.333]}))["x"].tolist() == [0.33, 0.3, 5]


def test_a_rounded_setting_on_a_constraints_edge_meets_it():
    space = read_space({"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}}, ["a + b <= 1"])
    sheet = read_sheet({"a": np.float32([0.4]), "b": np.float32([0.6])}, ["a", "b"])
    assert [values.tolist() for values in read_settings(sheet, space).values()] == [[0.4], [0.6]]
    with pytest.raises(SwatheError, match="breaks the constraint"):
        read_settings(read_sheet({"a": 0.4001, "b": 0.6}, ["a", "b"]), space)


def test_a_long_table_is_written_whole_and_read_back_exactly(tmp_path):
    rates = np.random.default_rng(0).random(40_000)
    table = pd.DataFrame({"rate": rates, "kind": np.where(rates > 0.5, "a", "b c")})
    write_table(table, tmp_path / "long.csv")
    settings = read_settings(read_sheet(tmp_path / "long.csv", SPACE.names), SPACE)
    assert settings["rate"].tolist() == rates.tolist() and settings["kind"].tolist() == table["kind"].tolist()
