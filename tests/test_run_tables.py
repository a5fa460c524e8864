"""Which rows of a table make a run: steps, agents, joined tables and aborted experiments."""

import numpy as np
import pandas as pd
import pytest

from swathe import SwatheError
from swathe.models.series import SeriesOptions
from swathe.run_tables import read_runs
from swathe.space.region import read_space

SPACE = read_space({"food": {"min": 0, "max": 20}})
TITLE = (
    '"BehaviorSpace results (NetLogo 6.4.0)"\n"Pond.nlogo"\n"sweep"\n"03/14/2025"\n"min-pxcor","max-pxcor"\n"0","9"\n'
)


def histories(settings=12, replicates=3, ends=4, seed=0):
    """A row for each run and step. `ends` has each run's last step."""
    random = np.random.default_rng(seed)
    rows = [
        (run + 1, run // replicates + 1, step, fish)
        for run, end in enumerate(np.resize(ends, settings * replicates))
        for step, fish in enumerate(np.cumsum(random.uniform(1, 9, end + 1)).round(3))
    ]
    return pd.DataFrame(rows, columns=["run", "food", "step", "fish"])


def finals(*tables):
    return sorted(fish for table in tables for fish in table.groupby("run")["fish"].last())


def results(source, output="fish"):
    runs = read_runs(source, SPACE).runs
    assert list(runs)[-2:] == ["seconds", output]
    return sorted(runs[output][runs["status"] == "ok"])


def netlogo(table, threads=1, header=True):
    """The table form, with `threads` runs writing by turns."""
    table = table.iloc[np.lexsort([table["run"], table["step"], (table["run"] - 1) // threads])]
    table = table.rename(columns={"run": "[run number]", "step": "[step]"})
    return TITLE * header + table.to_csv(index=False, header=header, quoting=1, lineterminator="\n")


@pytest.mark.parametrize("name", ["time", "Time (days)", "t", "sim_year", "iteration", "krok"])
@pytest.mark.parametrize("ends", [4, [2, 5, 3, 4, 5]])
def test_a_labelled_runs_last_row_counts_whatever_the_time_is_called(name, ends):
    table = histories(ends=ends)
    assert results(table.sample(frac=1, random_state=0).rename(columns={"step": name})) == finals(table)


@pytest.mark.parametrize(
    "clock",
    [
        lambda step: {"day": step},
        lambda step: {"time": step * np.linspace(1, 1.1, len(step))},
        lambda step: {"date": [f"0{day + 1}/03/2025" for day in step]},
        lambda step: {"day": step % 3, "year": step // 3},
    ],
)
def test_without_labels_a_run_starts_where_the_time_does(clock):
    table = histories(ends=5)
    assert results(table[["food", "fish"]].assign(**clock(table["step"]))) == finals(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="run").sort_values("step"), "same 'step'"),
        (lambda table: table.drop(columns="run").sample(frac=1, random_state=0), "runs, or steps"),
        (lambda table: table.drop(columns="run").rename(columns={"step": "krok"}), "'krok' goes through"),
        (lambda table: table.drop(columns="step"), "follow each other like steps"),
        (lambda table: pd.concat([table.assign(kind=kind) for kind in "ab"]), "'kind' goes through"),
        (lambda table: table.assign(run=table["run"].mask(table.index == 7)), "line 8, column 'run'"),
    ],
)
def test_rows_that_may_be_steps_are_never_replicates(change, message):
    with pytest.raises(SwatheError, match=message):
        read_runs(change(histories(ends=7)), SPACE)


def test_an_output_named_time_and_a_counter_of_replicates_leave_the_rows_alone():
    random = np.random.default_rng(0)
    time = random.geometric(0.4, 100)
    table = pd.DataFrame({"food": np.arange(100) // 5, "k": np.arange(100) % 5, "time": time})
    runs = read_runs(table.assign(fish=time + random.random(100)), SPACE).runs
    assert list(runs)[-3:] == ["seconds", "time", "fish"] and runs["time"].tolist() == time.tolist()


def test_equal_results_count_once_only_where_the_seed_fixes_the_run():
    assert results({"food": 1, "seed": [1, 2, 1], "fish": [5, 6, 5]}) == [5, 6]
    assert results({"food": 1, "seed": 42, "fish": [5, 6, 5]}) == [5, 5, 6]


def test_any_table_with_steps_has_series():
    table = pd.DataFrame({"run": [1, 1, 1, 1, 2, 2, 2], "food": 1, "t": [0, 1, 2, 3, 0, 2, 3], "fish": range(7)})
    settings = SeriesOptions(keep=["fish"], reduce={"low": {"series": "fish", "statistic": "min"}})
    runs, series = read_runs(table, SPACE, ["low"], settings)
    assert runs["low"].tolist() == [0, 4]
    np.testing.assert_array_equal(series["fish"], [[0, 1, 2, 3], [4, np.nan, 5, 6]])


def batch(table):
    return table.rename(columns={"run": "RunId", "step": "Step"}).assign(iteration=(table["run"] - 1) % 3)


def test_mesas_batches_give_a_run_each_whatever_was_collected():
    table, other = histories(ends=[2, 4, 3, 1]), histories(ends=[3, 1, 4], seed=1)
    ends = batch(other.groupby("run").tail(1))
    agents = batch(table).merge(pd.DataFrame({"AgentID": [1, 2], "wealth": [0, 5]}), how="cross")
    assert results(batch(table.loc[table.index.repeat(2)])) == results(agents) == finals(table)
    assert results(pd.concat([batch(table), ends])) == finals(table, other)
    assert results(pd.concat([ends, ends])) == finals(other, other)
    assert read_runs(batch(table), SPACE, ["Step"]).runs["Step"].tolist() == [2, 4, 3, 1] * 9
    with pytest.raises(SwatheError, match="'wealth' differs among the agents"):
        read_runs(agents, SPACE, ["wealth"])
    with pytest.raises(SwatheError, match="also varies 'stock'"):
        read_runs(pd.concat([ends.assign(stock=1), ends.assign(stock=2, RunId=ends["RunId"] + 99)]), SPACE)


def test_joined_experiments_keep_their_runs_apart(project):
    first, second = histories(ends=[2, 4, 3]), histories(ends=[4, 1, 2, 4], seed=1)
    for text in (netlogo(second, 2), netlogo(second, header=False)):
        assert results(project.write("t.csv", netlogo(first, 3) + text)) == finals(first, second)
    last_rows = "".join(netlogo(table.groupby("run").tail(1)) for table in (first, second))
    assert results(project.write("t.csv", last_rows)) == finals(first, second)


def test_nlrx_and_rs_spelling_of_its_columns(project):
    table = histories()
    nlrx = table.assign(siminputrow=table["food"], run=1, seed=(table["run"] - 1) % 3 - 99)
    nlrx = nlrx.rename(columns={"run": "X.run.number.", "step": "X.step.", "seed": "random.seed"})
    assert results(nlrx) == finals(table)
    assert read_runs(nlrx, SPACE).runs["seed"].tolist() == [-99, -98, -97] * 12


@pytest.mark.parametrize("ends", [9, [9, 4, 7, 9, 6]])
def test_an_aborted_experiments_unfinished_runs_fail(project, ends):
    table = histories(ends=ends)
    assert results(project.write("t.csv", netlogo(table, 4))) == finals(table)
    text = netlogo(table.query("run <= 28 or (run <= 32 and step < 3)"), 4)
    for saved in (text, text[:-4]):
        runs = read_runs(project.write("t.csv", saved), SPACE).runs
        assert runs["error"].str.startswith("unfinished").tolist() == [False] * 28 + [True] * 4
        assert sorted(runs["fish"].dropna()) == finals(table.query("run <= 28"))


def test_runs_that_a_stop_condition_ends_at_the_last_setting_count(project):
    table = histories(ends=[4] * 33 + [1, 3, 2])
    assert results(project.write("t.csv", netlogo(table))) == finals(table)


@pytest.mark.parametrize(
    "text",
    [
        '"[run number]","1","1","2","2"\n"food","1",,"2",\n"[reporter]","[step]","fish","[step]","fish"\n'
        '"[final]","1","5","2","7"\n"[total steps]","1","1","2","2"\n\n"[all run data]","[step]","fish","[step]","fish"'
        '\n,"0","9","0","9"\n,"1","5","1","8"\n,,,"2","7"\n',
        "[run number];1;2\nfood;1;2\n[steps];1;2\n;;\n[all run data];fish;fish\n;9;9\n;5,0;8\n;;7\n",
        '"[run number]","1","2"\n"food","1","2"\n"[steps]","1","2"\n\n"[initial & final values]","fish","fish"\n'
        ',"5","7"',
        '"[run number]","food","mode","[step]","fish","ticks","food"\n"1","1","""a""","1","5","1","1"\n'
        '"2","2","""a""","1","<RuntimePrimitiveException>","1","2"\n"2","2","""a""","2","7","2","2"\n',
    ],
)
def test_each_form_of_behaviorspace_gives_the_same_runs(project, text):
    path = project.write("t.csv", TITLE + text)
    assert results(path) == [5, 7]
    assert read_runs(path, SPACE, ["[step]"]).runs["[step]"].tolist() == [1, 2]


def test_each_item_of_a_list_is_an_output(project):
    lists = (
        '"[reporter]","[run number]","food","[step]","[0]","[1]"\n"ages","1","1","0","9"\n"ages","1","1","1","3","4"\n'
    )
    table = '"[run number]","food","[step]","ages"\n"1","1","0","[9]"\n"1","1","1","[3 4]"\n'
    for text in (lists, table):
        runs = read_runs(project.write("t.csv", TITLE + text), SPACE).runs
        assert runs.iloc[:, -2:].to_dict("list") == {"ages[0]": [3], "ages[1]": [4]}


def test_statistics_count_only_where_all_runs_reach_the_last_step(project):
    text = TITLE + '"food","[step]","(mean) y","(std) y"\n"1","0","9","0"\n"1","1","5","1"\n"2","0","9","0"\n'
    runs = read_runs(project.write("t.csv", text + '"2","1","7","1"\n'), SPACE).runs
    assert runs["(mean) y"].tolist() == [5, 7]
    for rest in ('"2","1","7","N/A"\n', '"2","1","7","1"\n"2","3","7","1"\n'):
        with pytest.raises(SwatheError, match="end at different steps"):
            read_runs(project.write("t.csv", text + rest), SPACE)
