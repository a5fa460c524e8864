"""The simulators here share no code with swathe's, and have faults of their own."""

import gzip
import shutil
from itertools import pairwise

import lxml.html
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projects import CHECKOUT
from projects import swathe as command
from scipy import stats

import swathe
from swathe import SwatheError
from swathe.study.documents import read_yaml
from swathe.verification.context import COUNT, DEGREE, row_of
from swathe.verification.law import BIN_OF, BINS, FRACTION_BINS, learn_law
from swathe.verification.residuals import ResidualStatistics
from swathe.verification.sides import read_side

NODES = 150
GRAPH = nx.watts_strogatz_graph(NODES, 6, 0.2, seed=1)
MATRIX = nx.to_numpy_array(GRAPH)
RANKS = np.arange(NODES) // 50


def seirs(seed, matrix=MATRIX, beta=0.15, fault="", steps=30, keys=slice(None)):
    random, trace = np.random.default_rng(seed), [2 * (np.arange(NODES) % 25 == 0)]
    draws = random.random(NODES)
    for step in range(steps):
        states = trace[-1].copy()
        draws = np.where((fault == "reused draws") & (step % 2 == 1), draws, random.random(NODES)[keys])
        for part in np.array_split(np.arange(NODES), 10 if fault == "in place" else 1):
            exposure = matrix[part] @ (states == 2)
            exposure = exposure.clip(max=2) if fault == "capped" else exposure
            chance = np.choose(states[part], [1 - (1 - beta) ** exposure, 0.5, 0.2, 0.05])
            chance[(part == 7) & (states[part] == 2) & (fault == "stuck")] = 0
            states[part] = (states[part] + (draws[part] < chance)) % 4
        trace.append(states)
    return np.array(trace)


def side(first, runs=20, **options):
    return np.array([seirs(first + n, **options) for n in range(runs)])


@pytest.fixture(scope="module")
def graph():
    return swathe.read_graph(GRAPH)


SMALL = nx.watts_strogatz_graph(30, 4, 0.2, seed=1)


def small_epidemics(draws):
    """SIS runs on the small graph, from uniform numbers by step, run and node."""
    matrix, states = nx.to_numpy_array(SMALL), [draws[0] < 0.3]
    for step in draws[1:]:
        states.append(np.where(states[-1], step > 0.3, step > 0.8 ** (states[-1] @ matrix)))
    return np.stack(states, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("shared_steps", [0, 4])
def test_false_alarms_are_as_common_as_the_level_says(shared_steps, comparisons=500):
    """Each count lies within the binomial's central 99%. Sides with shared seeds begin alike, and then part."""
    graph, random, p_values = swathe.read_graph(SMALL), np.random.default_rng(shared_steps), []
    for number in range(comparisons):
        old, new = random.random((2, 7, 9, 30))
        new[:shared_steps] = old[:shared_steps]
        ranks, paired = np.arange(30) // 15 if number % 4 else None, bool(shared_steps or number % 3)
        p_values.append(
            swathe.verify(graph, *map(small_epidemics, (old, new)), ranks, paired=paired, seed=number).p_value
        )
    for level in (0.05, 0.2, 0.5):
        least, most = stats.binom.interval(0.99, comparisons, level)
        assert least <= np.count_nonzero(np.array(p_values) <= level) <= most, level


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"beta": 0.18}, "% more often to state 1 than"),
        ({"fault": "in place"}, "in state 2"),
        ({"fault": "capped"}, "of their neighbours in state 2 change "),
        ({"fault": "reused draws"}, "steps"),
        ({"fault": "stuck"}, "most of all 7"),
    ],
)
def test_a_fault_is_found_and_described(graph, options, words):
    verdict = swathe.verify(graph, side(0), side(100, **options))
    assert verdict.p_value <= 0.05 and words in "\n".join(verdict.findings), verdict


def test_lost_edges_are_named(graph):
    lost = [edge for edge in GRAPH.edges if {*RANKS[list(edge)]} == {1, 2}]
    broken = nx.to_numpy_array(nx.restricted_view(GRAPH, [], lost))
    verdict = swathe.verify(graph, side(0, 40), side(100, 40, matrix=broken), RANKS)
    named = {(one, other) for _, one, other in verdict.suspects.query("what == 'edge'").to_numpy()}
    right = named & {tuple(sorted(edge)) for edge in lost}
    assert len(right) >= 0.8 * len(named) and len(right) >= len(lost) / 2
    assert "between ranks" in verdict.findings[0]


def changes_table(runs):
    return pd.concat(
        pd.DataFrame({"run": number, "step": steps, "node": nodes, "state": run[steps, nodes]})
        for number, run in enumerate(runs)
        for steps, nodes in [np.nonzero(np.diff(run, axis=0, prepend=-1))]
    )


def filled(runs):
    return np.array([np.pad(run, ((0, 31 - len(run)), (0, 0)), "edge") for run in runs])


@pytest.mark.parametrize(
    ("form", "short", "last", "paired"),
    [
        (list, 8, 15, True),
        (list, 8, 29, False),
        (list, 1, 28, True),
        (changes_table, 1, 15, True),
        (filled, 2, 15, True),
    ],
)
def test_runs_that_stop_early_fail_on_either_side(graph, form, short, last, paired):
    whole, cut = side(0, 8), form([run[: last + 1] if n < short else run for n, run in enumerate(side(50, 8))])
    for name, sides in (("candidate", (whole, cut)), ("reference", (cut, whole))):
        verdict = swathe.verify(graph, *sides, paired=paired)
        assert not verdict.passed and verdict.findings[0].startswith(f"{short} of the {name}'s 8 runs stop early")
        assert f"run 0 does nothing after step {last}, where others go on to step 30" in verdict.findings[0]


def test_a_stopping_rule_that_both_sides_share_is_no_difference_but_limits_the_claim(graph):
    def stopped(runs):
        return [run[: ((run == 3).sum(axis=1) > 40).argmax() + 1] for run in runs]

    verdicts = [swathe.verify(graph, stopped(side(100 * n, 10)), stopped(side(100 * n + 50, 10))) for n in range(3)]
    assert all(verdict.passed for verdict in verdicts)
    assert "in 10 and 10 runs" in (headline := str(verdicts[0]).partition("\n")[0]) and "only in the first" in headline


@pytest.mark.parametrize("form", [list, changes_table])
def test_cascades_that_end_at_rest_do_not_stop_early(graph, form):
    params = {"graph": graph, "tolerance": 0.3, "initial": 3, "steps": 60}
    whole = [np.asarray(swathe.simulate("cascade", params, seed).trace, int) for seed in range(40)]
    stopped = [run[: np.flatnonzero(np.diff(run, axis=0).any(axis=1)).max(initial=0) + 2] for run in whole]
    assert len(set(map(len, stopped))) > 5
    assert swathe.verify(graph, whole[:20], form(stopped[20:])).passed
    assert swathe.verify(graph, stopped[:20], form(stopped[20:])).passed


def test_a_trace_written_as_a_table_keeps_its_end(graph):
    run = seirs(0, steps=10)
    steps, nodes, states = (given := read_side([run], graph)).rows()
    table = pd.DataFrame({"run": 0, "step": steps, "node": nodes, "state": np.array(given.states)[states]})
    read = read_side(table, graph)
    assert not read.open_ended and np.array_equal(np.array(read.states, int)[np.asarray(read.runs[0])], run)
    assert read_side(changes_table([run]), graph).open_ended == {"0"}


def test_runs_that_could_not_have_failed_do_not_pass(graph):
    lively = side(0, 20, steps=8)
    still = np.repeat(lively[:, -1:], 9, axis=1)
    for reference, candidate, message in (
        (still[:10], still[10:], "no node ever changes"),
        ([*lively[:2], *still[2:10]], [*lively[10:12], *still[12:]], "only 2 distinct pair"),
        ([*lively[:2]] * 5, [*lively[2:4]] * 5, "only 2 runs of the reference differ"),
    ):
        with pytest.raises(SwatheError, match=message):
            swathe.verify(graph, reference, candidate)
    assert "4 had no partner" in str(swathe.verify(graph, lively[:12], lively[12:]))


def test_compressed_traces_are_read(graph, tmp_path):
    runs = side(0, 3, steps=4)
    np.save(tmp_path / "a.npy", runs)
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    np.savez_compressed(tmp_path / "whole.npz", runs)
    np.savez(tmp_path / "each.npz", *runs)
    long_table(runs).to_csv(tmp_path / "a.csv.gz", index=False)
    for name in ("a.npy.gz", "whole.npz", "each.npz", "a.csv.gz"):
        assert read_side(tmp_path / name, graph).renumbered("0123") == read_side(runs, graph).renumbered("0123"), name


def test_runs_that_stop_when_nothing_can_change_give_the_verdict_of_whole_ones(graph):
    params = {"graph": graph, "beta": 0.3, "gamma": 0.5, "steps": 60}
    whole = [np.asarray(swathe.simulate("sir", params, seed).trace) for seed in range(40)]
    stopped = [run[: (run == 1).any(axis=1).argmin() + 1] for run in whole]
    assert min(map(len, stopped)) < 5 and 15 < max(map(len, stopped)) < 60
    expected, verdict = swathe.verify(graph, whole[:20], whole[20:]), swathe.verify(graph, whole[:20], stopped[20:])
    assert verdict.detectable == pytest.approx(expected.detectable) and verdict.passed and not verdict.notes


def test_shared_streams_are_found_without_knowing_which_nodes_share(graph):
    partners = np.random.default_rng(0).permutation(NODES) // 2
    verdict = swathe.verify(graph, side(0), side(100, keys=partners))
    assert verdict.families["pairs"] <= 0.05 and "are random numbers shared" in str(verdict)


def test_edges_that_fail_in_one_direction_are_told_apart(graph):
    deaf = (RANKS[:, None] == 0) & (RANKS == 2)
    verdict = swathe.verify(graph, side(0, 30), side(100, 30, matrix=MATRIX * ~deaf), RANKS)
    named = verdict.suspects.query("what == 'edge'")[["other", "one"]].to_numpy(int)
    assert "in one direction" in verdict.findings[0] and deaf[tuple(named.T)].mean() >= 0.8


def limited(seed, kind, limit):
    """Infections from other ranks go through a buffer, or opinions follow the share among a list of neighbours."""
    random, states, trace = np.random.default_rng(seed), np.arange(NODES) % 2 == 0, []
    remote, listed = MATRIX * (RANKS[:, None] != RANKS), MATRIX * (MATRIX.cumsum(axis=1) <= limit)
    for _ in range(30):
        trace.append(states)
        if kind == "buffer":
            near, far = (random.random(NODES) > 0.8 ** (arcs @ states) for arcs in (MATRIX - remote, remote))
            far &= far.reshape(-1, 50).cumsum(axis=1).ravel() <= limit
            states = np.where(states, random.random(NODES) > 0.4, near | far)
        else:
            majority = (listed @ states > listed.sum(axis=1) / 2) ^ (random.random(NODES) < 0.2)
            states = np.where(random.random(NODES) < 0.3, majority, states)
    return trace


@pytest.mark.parametrize(("kind", "limit", "words"), [("buffer", 4, "buffer full"), ("list", 4, "their first 4")])
def test_a_fixed_size_that_is_too_small_is_named(graph, kind, limit, words):
    sides = ([limited(first + n, kind, size) for n in range(20)] for first, size in ((0, NODES), (100, limit)))
    assert words in str(swathe.verify(graph, *map(np.array, sides), RANKS))


def test_a_weaker_rate_names_no_edge_and_nodes_out_of_order_are_remarked_on(graph):
    verdict = swathe.verify(graph, side(0), side(100, beta=0.11), RANKS)
    assert not verdict.passed and "edge" not in set(verdict.suspects["what"])
    random = np.random.default_rng(0)
    noise = np.cumsum(random.random((2, 10, 30, NODES)) < 0.1, axis=2) % 2
    assert "Is this the graph" in str(swathe.verify(graph, *noise))


def test_the_compiled_tallies_equal_plain_sums(graph):
    dense = side(0, 3)
    runs, names = read_side(dense, graph).renumbered(list("0123")), list("0123")
    law = learn_law(graph, runs, 4, np.random.default_rng(0))
    statistics = ResidualStatistics(graph, RANKS.astype(np.int32), names, law, 30)
    measures, states = statistics.measure_all(runs), dense[0]
    exposure = (states[:-1] == 2) @ MATRIX
    assert law.features[0].tolist() == [0, 0, row_of(2, COUNT)]
    pooled = [((dense[:, :-1] == 0) & ((dense[:, :-1] == 2) @ MATRIX == k)) for k in range(int(exposure.max()) + 1)]
    chances = np.array([(dense[:, 1:][where] == 1).sum() / max(where.sum(), 1) for where in pooled])
    residuals = (states[:-1] == 0) * ((states[1:] == 1) - chances[exposure.astype(int)])
    sums = dict(zip((group.phrase for group in statistics.groups), measures.groups[0, :, 0], strict=True))
    expected = {
        "": residuals.sum(),
        "on rank 1": residuals[:, RANKS == 1].sum(),
        "in steps 5 to 8": residuals[4:8].sum(),
        "with 2 or more of their neighbours in state 2": residuals[exposure >= 2].sum(),
        "whose neighbours in state 2 have just become more": residuals[1:][np.diff(exposure, axis=0) > 0].sum(),
        "whose neighbours in state 2 become fewer in the same step": residuals[:-1][np.diff(exposure, axis=0) < 0].sum()
        + residuals[-1][(states[-1] == 2) @ MATRIX < exposure[-1]].sum(),
        "for 0 of the steps before": residuals[np.diff(states[:-1], axis=0, prepend=-1) != 0].sum(),
    }
    assert {phrase: sums[phrase] for phrase in expected} == pytest.approx(expected, abs=1e-3)
    assert measures.nodes[0].reshape(NODES, -1)[:, 0] == pytest.approx(residuals.sum(axis=0), abs=1e-4)
    assert measures.curves[0].tolist() == [count for state in range(4) for count in (states == state).sum(axis=1)]


def test_the_compiled_capacities_equal_a_plain_walk_through_the_nodes():
    graph = swathe.read_graph(nx.barabasi_albert_graph(40, 3, seed=1))
    matrix, random = graph.adjacency.toarray(), np.random.default_rng(0)
    history = [random.random((30, 40)) < 0.5]
    for _ in range(12):  # Each node follows the fraction of its neighbours that are on.
        history.append(random.random((30, 40)) < 0.1 + 0.8 * (history[-1] @ matrix) / graph.degrees)
    dense = np.stack(history, axis=1).astype(int)
    runs = read_side(dense, graph).renumbered("01")
    law = learn_law(graph, runs, 2, random)
    assert (law.heeded >= 0).all()

    lists, backlogs = np.zeros(7), np.zeros(5)
    splits = [np.arange(40) * parts // 40 for parts in (2, 3, 4, 6, 8)]
    for step, (now, after) in enumerate(pairwise(dense[0])):
        before, loads = dense[0][max(0, step - 1)], np.zeros((5, 8))
        for node, state in enumerate(now):
            others, outcome = np.flatnonzero(matrix[node]), int(after[node] != state)
            context = {0: 0, DEGREE: len(others)} | {row_of(n, COUNT): (now[others] == n).sum() for n in (0, 1)}
            bins = [BIN_OF[context[row]] for row in law.features[state]]
            if not law.open[cell := law.cell_of[state, np.ravel_multi_index(bins, [BINS] * 3)]]:
                continue
            heeded = now[others] == law.heeded[state]
            for n, length in enumerate(length for length in (4, 8, 16, 32) if length < len(others)):
                whole, first = (FRACTION_BINS * part.sum() // len(part) for part in (heeded, heeded[:length]))
                lists[n] += law.fraction_scores[state, whole, first, outcome]
            scores = law.social[cell] * law.effects[cell, outcome, law.shift_of[state, now[others], before[others]], 1]
            for n, ranks in enumerate(splits):
                crossing, peers = scores[ranks[others] != ranks[node]].sum(), np.flatnonzero(ranks == ranks[node])
                backlogs[n] -= crossing * (loads[n, ranks[node]] * (node - peers[0] + 0.5) / len(peers)) ** 2
                loads[n, ranks[node]] += max(crossing, 0)
    measured = ResidualStatistics(graph, None, ["0", "1"], law, 12).measure_all(runs[:1]).capacities[0]
    assert lists[:3].all() and backlogs.all() and measured == pytest.approx([*lists, *backlogs], rel=1e-4)


def test_the_command_reads_every_form_and_exits_with_the_verdict(project):
    names, states, folder = np.char.add("n", np.arange(NODES).astype(str)), np.array(list("SEIR")), project.folder
    nx.write_edgelist(nx.relabel_nodes(GRAPH, dict(enumerate(names))), folder / "g.edges", data=False)

    def table(runs, only_changes):
        parts = []
        for number, run in enumerate(runs):
            run = run[: 25 + number % 6]
            kept = (np.diff(run, axis=0, prepend=-1) != 0) | (not only_changes)
            kept[-1, 0] = True
            steps, nodes = np.nonzero(kept)
            parts.append(pd.DataFrame({"Run": number, "step": steps, "node": names[nodes], "state": states[run[kept]]}))
        return pd.concat(parts).sample(frac=1, random_state=0)

    table(side(0, 10), False).to_parquet(folder / "full.parquet")
    table(side(0, 10), True).to_csv(folder / "changes.csv", sep=";", index=False)
    table(side(50, 10, beta=0.3), True).to_csv(folder / "fast.csv", index=False)

    def verify(candidate, *more):
        return command("verify", folder / "g.edges", folder / "full.parquet", folder / candidate, *more)

    status, printed = verify("changes.csv")
    assert status == 0 and "(p = 1)" in printed and "in the rate from state S to E" in printed
    status, printed = verify("fast.csv", "--report", folder / "v.html", "-o", folder / "suspects.csv")
    assert status == 1 and "more often to state E" in printed and "FAIL" in (folder / "v.html").read_text()
    np.save(folder / "small.npy", np.zeros((10, 5, 3)))
    status, printed = verify("small.npy")
    assert status == 2 and "does not fit the graph" in printed


@pytest.mark.parametrize(
    ("reference", "message"),
    [(lambda: side(0, 4), "too few for the level 0.05.* at least 6"), (lambda: [seirs(0)] * 10, "Was one seed used")],
)
def test_runs_that_cannot_be_judged_are_refused(graph, reference, message):
    with pytest.raises(SwatheError, match=message):
        swathe.verify(graph, reference(), side(100, 10))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "passed"), [("buggy", False), ("fixed", True)])
def test_the_example_finds_the_bug_and_passes_its_fix(project, name, passed):
    shutil.copytree(CHECKOUT / "examples/parallel", project.folder, dirs_exist_ok=True)
    project.study = read_yaml(project.folder / f"{name}.yaml")
    project.change().run()
    for stage in project.stages[2:]:
        project.stage(stage)
    verdict = project.table("verification/verdict").iloc[0]
    assert verdict["passed"] == passed and ("are random numbers shared" in verdict["note"]) != passed
    assert ("PASS" if passed else "FAIL") in (project.results / "study/report.html").read_text()


@pytest.mark.parametrize(("body", "words"), [("time.sleep(60)", "timeout of 0.5 s"), ("os.abort()", "signal 6")])
def test_a_simulator_that_hangs_or_dies_stops_the_comparison_with_its_seed(project, body, words):
    project.write("pair.edges", "0 1\n")
    project.model(f"params['graph'] and {body}").change(fixed={"graph": {"file": "pair.edges"}}, parameters={"x": [1]})
    project.change(execution={"timeout": 0.5}, verification={"compare": {"candidate": project.study["model"]}})
    project.stage("design-main")
    with pytest.raises(SwatheError, match=rf"the candidate: with seed \d+: .*{words}"):
        project.stage("side-candidate")


def long_table(runs):
    run, step, node = np.indices(runs.shape).reshape(3, -1)
    return pd.DataFrame({"run": run, "step": step, "node": node, "state": runs.ravel()})


def test_other_spellings_of_one_table_give_its_verdict(graph):
    old, new = long_table(side(0, 8, steps=12)), long_table(side(0, 8, steps=12, beta=0.16))
    expected = swathe.verify(graph, old, new).families
    for one, other in (
        (old, new.astype(float).map("{:e}".format)),
        (old, new.assign(run=new["run"] + 1).set_index(["run", "step"])),
        [rows.assign(step=10 * rows["step"], run=rows["run"] + 17 * 10**17) for rows in (old, new)],
    ):
        assert swathe.verify(graph, one, other).families == expected


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[rows["step"] % 2 == 0], "and the candidate every 2"),
        (lambda rows: rows.assign(state=rows["state"] + 1), "name their states differently"),
        (lambda rows: rows.assign(state=rows["state"].astype(str).mask(rows["step"] > 9, "NA")), "'NA' is no state"),
        (lambda rows: rows[:0], "no rows"),
    ],
)
def test_a_difference_of_form_is_no_fault(graph, spoil, message):
    with pytest.raises(SwatheError, match=message):
        swathe.verify(graph, side(0, 8, steps=12), spoil(long_table(side(50, 8, steps=12))))


def flips(seed, chance):
    """Twelve runs of nodes that each turn on with this chance, and off with 0.3."""
    random, states = np.random.default_rng(seed), [np.zeros((12, len(SMALL)), bool)]
    for _ in range(10):
        states.append(states[-1] ^ (random.random(states[0].shape) < np.where(states[-1], 0.3, chance)))
    return np.stack(states, axis=1)


@pytest.mark.slow
def test_a_pass_says_how_large_a_change_it_would_have_found():
    def verdicts(change, count):
        sides = ((flips(n, 0.1), flips(n + 1000, 0.1 * (1 + change))) for n in range(count))
        return [swathe.verify(graph, *both, np.arange(30) // 15) for both in sides]

    graph = swathe.read_graph(SMALL)
    change = np.mean([verdict.detectable["state 0 to 1"] for verdict in verdicts(0, 10)])
    least, most = stats.binom.interval(0.99, 60, 0.8)
    assert least <= sum(not verdict.passed for verdict in verdicts(change, 60)) <= most


def test_a_notebook_shows_the_verdict_with_users_names_as_text():
    names = [f"<b>{node:03}" for node in GRAPH]
    graph, states = nx.relabel_nodes(GRAPH, dict(enumerate(names))), np.array(["<S>", "E", "I", "R&D"])
    for fault, wanted in (("", "in the rate from state <S> to E"), ("stuck", "most of all <b>007")):
        verdict = swathe.verify(graph, states[side(0)], states[side(100, fault=fault)])
        page = lxml.html.fromstring(verdict._repr_html_())
        assert [item.text for item in page.iter("b")] == str(verdict).split("\n")[:1]
        assert any(wanted in item.text for item in page.iter("li"))
    assert "<b>007" in [cell.text for cell in page.iter("td")]


@pytest.mark.slow
def test_a_python_model_is_compared_with_a_built_in_one(project):
    project.write("own.py", "import swathe\nrun = lambda p, seed: {'trace': swathe.simulate('rumour', p, seed).trace}")
    fixed, compare = {"nodes": 100, "initial": 5}, {"candidate": {"python": "own.py:run"}, "runs": 8}
    project.change(model="rumour", fixed=fixed, parameters={"steps": [10]}, verification={"compare": compare})
    for stage in ("design-main", "side-reference", "side-candidate", "compare"):
        project.stage(stage)
    assert project.table("verification/verdict")["p_value"].tolist() == [1]
