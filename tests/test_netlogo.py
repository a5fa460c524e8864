"""From a NetLogo file to a study, to an experiment, and from BehaviorSpace's table back to runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from behaviorspace import NLOGO, NLOGOX, level, runs_in, write_table
from lxml import etree
from projects import swathe as command

import swathe
from swathe import SwatheError
from swathe.models.outputs import RunFailedError
from swathe.netlogo import export
from swathe.netlogo.language import constant, constants_in, one_line
from swathe.netlogo.model_files import read_model_file
from swathe.netlogo.protocol import read_protocol
from swathe.netlogo.results import Results
from swathe.run_tables import read_runs
from swathe.starting.project import create_project_from
from swathe.study.documents import read_yaml
from swathe.study.spaces import load_inputs

RULES = ["no", 'a "b" <&> é: #1', 2.5, "[1 x]"]
FIXED = {"crowd": 7, "show?": False, "note": "010"}


class Town:
    """A project of 6 settings with 2 replicates, whose runs take 3 steps."""

    def __init__(self, folder, text=NLOGO, name="Town.nlogo"):
        self.folder, self.model = folder, folder / name
        self.study, self.xml, self.table = folder / "study.yaml", folder / "e.xml", folder / "tables/e.csv"
        self.model.write_text(text, encoding="utf-8")
        self.draft = create_project_from(str(self.model), folder)
        self.written = read_yaml(self.study)
        self.edit("study.yaml", "size: 100", "size: 6", "replicates: 4", "replicates: 2", "sensitivity: {}", "")
        self.edit("netlogo.yaml", "steps: 100", "steps: 3")

    def edit(self, name, *changes):
        text = (self.folder / name).read_text(encoding="utf-8")
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            text = text.replace(old, new)
        (self.folder / name).write_text(text, encoding="utf-8")

    def export(self, **options):
        return swathe.export_experiment(self.study, self.xml, **options)

    def run_netlogo(self, **options):
        self.export()
        self.runs = runs_in(self.xml)
        return write_table(self.xml, self.table, **options)

    def save(self, lines, name="e.csv"):
        self.table.with_name(name).write_text("".join(lines), encoding="utf-8")

    def outcomes(self):
        """Each exported run's outputs, or the reason for its failure."""
        results, outcomes = Results(read_protocol(self.folder), self.folder), []
        for run in self.runs:
            params = run | {"rule": RULES[3] if isinstance(run["rule"], list) else run["rule"]}
            try:
                outcomes.append(results.outputs(params, run["random-seed"]))
            except RunFailedError as error:
                outcomes.append(str(error))
        return outcomes

    def failed(self, words=""):
        return [n for n, each in enumerate(self.outcomes(), 1) if isinstance(each, str) and words in each]


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


@pytest.mark.parametrize(("name", "text"), [("a.nlogo", NLOGO.replace("\n", "\r\n")), ("a.nlogox", NLOGOX)], ids="67")
def test_widgets_become_parameters_fixed_values_and_outputs(tmp_path, name, text):
    town = Town(tmp_path, text, name)
    assert town.written["parameters"] == {
        "%-similar": {"min": 0, "max": 100, "step": 1, "unit": "%"},
        "drift": {"min": 0, "max": 1e-4, "step": 1e-6},
        "wander?": [False, True],
        "rule": RULES,
    }
    assert town.written["fixed"] == FIXED and town.draft.usual["wander?"] is True
    protocol = read_protocol(tmp_path)
    assert protocol.reporters == {"percent_red": 'count turtles with [shape = "a<b"]', "level": "level"}
    assert protocol.netlogo.world == [-5, 5, -4, 4, 1, 0]
    assert ["'script'" in town.draft.notes[0], "'ages'" in town.draft.notes[1]] == [True, True]
    assert len(town.draft.notes) == 2  # A seed that is set in a comment is none.


def test_an_experiment_in_the_model_gives_the_commands_and_the_length(tmp_path):
    experiment = (
        '<experiments><experiment name="old"><setup>setup ; first\nfill</setup><go>step</go><postRun>save</postRun>'
        '<timeLimit steps="250"/><exitCondition>level &gt; 5</exitCondition><metric>ticks</metric></experiment>'
        "</experiments>\n"
    )
    sections = NLOGO.split("@#$#@#$#@\n")
    town = Town(tmp_path, "@#$#@#$#@\n".join([*sections[:7], experiment, *sections[8:]]))
    protocol = read_protocol(tmp_path)
    assert (protocol.setup, protocol.go, protocol.stop, protocol.steps) == ("setup fill", "step", "level > 5", 250)
    assert protocol.reporters["ticks"] == "ticks" and "postRun commands are not used" in town.draft.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.nlogo", "to go end", "no NetLogo model"),
        ("a.nlogo", NLOGO.replace("\n30.0\n1\n1\n%", "\nmany\n1\n1\n%"), "line 70: this widget"),
        ("a.nlogo", NLOGO.replace("globals", '__includes ["more.nls"] globals'), "included file more.nls"),
        ("a.nlogox", NLOGOX[:-30], "XML is not valid"),
        ("a.nlogox", NLOGOX.replace('current="1"', 'current="9"'), "line 16: this widget"),
    ],
    ids=range(5),
)
def test_a_broken_model_file_is_refused(tmp_path, name, text, words):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(SwatheError, match=words):
        read_model_file(tmp_path / name)


def test_constants_survive_being_written_and_read():
    values = (True, -3, 0.1 + 0.2, 1e-7, 1e22, 'a; "b"\\\n\t]', (1, ("x y",), ()))
    assert constants_in(" ".join(map(constant, values))) == values
    assert one_line('show "a;  b" ; c\n  fd 1') == 'show "a;  b" fd 1'


def test_the_loop_gives_the_designs_rows_with_swathes_seeds(town, monkeypatch):
    monkeypatch.chdir(town.folder)
    status, printed = command("export", "--design", "main", "-o", "e.xml")
    assert status == 0 and f"--table {town.table}" in printed and town.xml.read_bytes().isascii()
    write_table(town.xml, town.table, fails=lambda run: run["random-seed"] == runs_in(town.xml)[0]["random-seed"])
    campaign = swathe.Campaign(town.study, results=town.folder / "results", cores=1)
    exported = pd.DataFrame(runs_in(town.xml))
    runs = campaign.evaluate(exported[::2][["%-similar", "drift", "wander?"]].assign(rule=_rules(exported)), 2)
    assert runs["seed"].tolist() == exported["random-seed"].tolist()
    assert runs["status"].tolist() == ["error"] + ["ok"] * 11 and "runtime error in step 1" in runs["error"][0]
    assert runs["level"][1:].tolist() == [level(run, 3) for run in runs_in(town.xml)[1:]]

    plain = read_runs(town.table, load_inputs(town.study).space).runs  # As a design of the kind `runs` reads it.
    assert plain["seed"].tolist() == runs["seed"].tolist() and plain["status"].equals(runs["status"].astype(str))


def _rules(exported):
    return [RULES[3] if isinstance(rule, list) else rule for rule in exported["rule"][::2]]


def test_both_versions_get_the_same_runs_in_their_own_xml(town, monkeypatch):
    town.export()
    runs, tags = runs_in(town.xml), [each.tag for each in etree.parse(town.xml).find("experiment")]
    assert list(dict.fromkeys(tags)) == [
        *("setup", "go", "timeLimit", "exitCondition", "metric", "enumeratedValueSet", "subExperiment")
    ]
    assert all(run.items() >= FIXED.items() and "script" not in run for run in runs)
    monkeypatch.setattr(export, "MOST_SETTINGS", 4)
    files = town.export(netlogo=7)
    assert [(file.path.name, file.table.name, file.runs) for file in files] == [
        ("e-1.xml", "e-1.csv", 8),
        ("e-2.xml", "e-2.csv", 4),
    ]
    assert [run for file in files for run in runs_in(file.path)] == runs
    experiment = etree.parse(files[0].path).find("experiment")
    assert experiment.get("timeLimit") == "3"
    assert [each.tag for each in experiment] == [
        "setup",
        "go",
        "exitCondition",
        "metrics",
        "constants",
        "subExperiments",
    ]


def test_common_seeds_tell_runs_apart_by_their_values(town):
    town.edit("study.yaml", "designs:", 'scenarios: {by: "wander?", outputs: [level], better: lower}\ndesigns:')
    town.run_netlogo()
    assert len(town.runs) == 24 == 2 * len({run["random-seed"] for run in town.runs})
    assert [each["level"] for each in town.outcomes()] == [level(run, 3) for run in town.runs]


def test_a_model_that_seeds_itself_from_an_input_gets_the_seed_there(tmp_path):
    town = Town(tmp_path, NLOGO.replace("clear-all", "clear-all random-seed Crowd random-seed 42"))
    assert "crowd" not in town.written["fixed"] and "`random-seed 42`" in town.draft.notes[-1]
    town.run_netlogo()
    assert len(town.runs) == 12 and all(run["crowd"] == run["random-seed"] for run in town.runs) and not town.failed()


def test_missing_runs_fail_and_can_be_exported_alone(town):
    lines = town.run_netlogo()
    town.save([*lines[:8], *lines[9:-1], lines[7], lines[-1][:-20]])  # Also a row twice, and the end cut off.
    assert town.failed("no table holds this run") == town.failed() == [2, 12]
    (rest,) = town.export(missing=True)
    assert runs_in(town.xml) == [town.runs[1], town.runs[11]] and rest.table.name == "e.2.csv"
    write_table(town.xml, rest.table)
    shutil.copy(town.table, town.table.with_name("copy.csv"))
    assert not town.failed() and town.export(missing=True) == []


def test_one_run_with_two_results_is_refused(town):
    lines = town.run_netlogo()
    other = lines[7].replace('"3","7"', '"3","8"')
    town.save([*lines[:7], other], "other.csv")
    with pytest.raises(SwatheError, match=r"tables/e.csv, line 8 and tables/other.csv, line 8 have the same"):
        town.outcomes()
    town.save([*lines, other])
    with pytest.raises(SwatheError, match="lines 8 and 20 are of one run"):
        town.outcomes()


def test_a_table_counts_only_for_the_model_and_the_values_that_made_it(town):
    town.run_netlogo()
    town.edit("Town.nlogo", "to go", "TO  go ; A comment.")
    assert not town.failed()
    stamp = read_protocol(town.folder).stamp
    town.edit("Town.nlogo", "> 1000", "> 999")
    assert len(town.failed(f"accept: [{stamp}]")) == 12
    town.edit("netlogo.yaml", "steps:", f"accept: [{stamp}]\nsteps:")
    assert not town.failed()
    town.runs[0]["crowd"] = 8
    assert town.failed("another value of 'crowd'") == [1]
    town.edit("netlogo.yaml", "count turtles", "COUNT turtles")
    assert town.failed() == [1]
    town.edit("netlogo.yaml", "a<b", "A<B")
    assert len(town.failed("no column 'COUNT turtles")) == 12


def test_a_word_means_the_same_in_every_table(town):
    town.edit("netlogo.yaml", "reporters:", "reporters:\n  f: fate")
    lines = town.run_netlogo()
    town.save(lines[:-1])
    town.save([*lines[:7], lines[-1].replace("grows", "none")], "rest.csv")
    assert [(each["f"], each["level"]) for each in town.outcomes()] == [
        (fate, level(run, 3)) for fate, run in zip(["grows"] * 11 + ["none"], town.runs, strict=True)
    ]


def test_every_step_gives_series_and_shows_runs_that_are_not_whole(town):
    town.edit("netlogo.yaml", "every_step: false", "every_step: true", "reporters:", "reporters:\n  a: ages\n  f: fate")
    lines = town.run_netlogo(stops=lambda run: 2 if run["random-seed"] == town.runs[2]["random-seed"] else None)
    first, _, stopped, *_ = town.outcomes()
    assert first["level"].tolist() == [level(town.runs[0], step) for step in range(4)] and first["f"] == "grows"
    assert np.array_equal(stopped["a[0]"], [0, 1, 2]) and not town.failed()
    town.save([*lines[:8], *lines[9:-6]])
    assert (town.failed("lacks some"), town.failed("unfinished"), town.failed("no table")) == ([1], [11], [12])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("crowd: 7", "level2: 7", "fixed.level2: the NetLogo model has no slider"),
        ("crowd: 7", "crowd: many", 'crowd: this slider takes a number, not "many"'),
        ("crowd: 7", "max-pxcor: 7.5", "whole numbers"),
        ("crowd: 7", "DRIFT: 7", "given twice"),
        ('"show?": false', '"show?": 0', "this switch takes true or false"),
        ('["no",', '["No",', 'the chooser has no choice "No"'),
        ('"010"', '"\\x01"', "control character"),
        ("designs:", "series: {keep: [level]}\ndesigns:", "every_step: true"),
        ("designs:", "outputs: [levle]\ndesigns:", "Did you mean 'level'"),
        ("sobol, size: 6", "adaptive, runs: 99, goal: {fit: level}", "in rounds"),
    ],
)
def test_what_netlogo_would_not_run_as_meant_is_not_exported(town, old, new, words):
    town.edit("study.yaml", old, new)
    with pytest.raises(SwatheError, match=words):
        town.export()
    assert not town.xml.exists()
