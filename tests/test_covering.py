import hashlib
import math
import random
from itertools import combinations, product

import lxml.html
import numpy as np
import pandas as pd
import pytest
from covering_oracle import imbalance, next_row_scores, rows_of, tuples, valid_rows
from projects import CHECKOUT
from projects import swathe as command

import swathe
from swathe import SwatheError
from swathe.campaign.designs import Designs
from swathe.design.covering import algebra, generate, ordering, symmetry
from swathe.design.covering.tuples import column_sets
from swathe.space import network

FORMS = [
    "{0} < {1}",
    "{0} <= {1} <= {2}",
    "{0} + {1} != {2}",
    "not {0} == 1 or {1} in [0, 2]",
    "({0} == 0) == ({1} == 1)",
    "{0} * {1} + {2} + {3} <= 5",
    "{0} == 0 or {1} == 1 or {2} != 0 and {3} > 0",
]


def limit_search(monkeypatch, effort, **changes):
    for name, strategy in generate.STRATEGIES.items():
        monkeypatch.setitem(generate.STRATEGIES, name, strategy._replace(effort=effort, **changes))


@pytest.fixture(autouse=True)
def brief_search(monkeypatch):
    limit_search(monkeypatch, 1_000_000)


def space_of(sizes):
    return {f"p{n}": range(size) for n, size in enumerate(sizes)}


def covers(rows, sizes, strength):
    return len(tuples(rows, strength)) == sum(map(math.prod, combinations(sizes, strength)))


def digest(frame):
    return hashlib.sha256(frame.to_numpy().tobytes()).hexdigest()[:12]


def digest_of_set(frame):
    return digest(frame.sort_values(list(frame)))


def random_space(generator):
    levels = {f"p{n}": list(range(generator.randint(1, 4))) for n in range(generator.randint(4, 7))}
    texts = [generator.choice(FORMS).format(*generator.sample(list(levels), 4)) for _ in range(generator.randint(0, 3))]
    rule = compile(" and ".join(f"({text})" for text in [*texts, "True"]), "rule", "eval")
    return {"parameters": levels, "constraints": texts}, valid_rows(levels, lambda **row: eval(rule, row))


@pytest.mark.parametrize("small_table", [2**12, 4], ids=["tables", "helper variables"])
def test_random_spaces_are_covered_exactly_as_brute_force_says(monkeypatch, small_table):
    monkeypatch.setattr(network, "SMALL_TABLE", small_table)
    limit_search(monkeypatch, 100_000)
    generator = random.Random(small_table)
    for _ in range(45):
        space, valid = random_space(generator)
        strength = generator.randint(1, min(6, len(space["parameters"])))
        if not valid:
            with pytest.raises(SwatheError, match="no setting can meet"):
                swathe.cover(space, strength)
            continue
        start = generator.sample(valid, generator.randint(0, min(2, len(valid))))
        avoided = [row for row in generator.sample(valid, generator.randint(0, len(valid) // 2)) if row not in start]
        names = list(space["parameters"])
        frame = swathe.cover(
            space,
            strength,
            objective=generator.choice(["spread", "smallest"]),
            groups=[(names[:4], 3)],
            extend=pd.DataFrame(start, columns=names),
            exclude=pd.DataFrame(avoided, columns=names),
        )
        rows, allowed = rows_of(frame), set(valid) - set(avoided)
        assert rows[: len(start)] == start and set(rows) <= allowed and len(set(rows)) == len(rows), space
        assert tuples(rows, strength) == tuples(allowed, strength), space
        assert tuples(rows, 3, range(4)) == tuples(allowed, 3, range(4)), space
        measured = swathe.coverage(space, frame[::2], strength)
        assert (measured.covered, measured.combinations) == (
            len(tuples(rows[::2], strength)),
            len(tuples(valid, strength)),
        ), (space, strength)


@pytest.mark.parametrize(
    ("levels", "columns", "strength", "size"),
    [
        (3, 4, 2, 9),
        (2, 100, 2, 10),
        (8, 9, 2, 64),
        (9, 6, 3, 729),
        (4, 6, 3, 64),
        (6, 4, 3, 216),
        (5, 30, 2, 45),
        (5, 10, 3, 225),
    ],
)
def test_constructions_give_their_known_sizes(levels, columns, strength, size):
    rows = rows_of(swathe.cover(space_of([levels] * columns), strength))
    assert len(rows) <= size and covers(rows, [levels] * columns, strength)


@pytest.mark.parametrize("q", [2, 3, 4])
def test_shift_registers_cover_the_triples_of_a_whole_plane(q):
    rows = algebra.shift_register_rows(q, q * q + q + 1, 2 * q**3)
    assert len(rows) == 2 * q**3 - 1 and covers(rows.tolist(), [q] * (q * q + q + 1), 3)


def test_symmetric_rows_lack_only_tuples_of_fixed_levels():
    generator = random.Random(0)
    for seed in range(8):
        levels, columns, strength = generator.randint(2, 5), generator.randint(4, 9), generator.randint(2, 3)
        limit = 3 * levels**strength
        rows = symmetry.symmetric_rows(
            levels, columns, strength, fewer_than=limit, rows_for=lambda n: n**3, effort=10**6, seed=seed
        )
        waived = set(product(range(levels // 2), repeat=strength))
        wanted = product(combinations(range(columns), strength), product(range(levels), repeat=strength))
        assert len(rows) < limit and {held for _, held in set(wanted) - tuples(rows.tolist(), strength)} <= waived


@pytest.mark.parametrize(
    ("sizes", "strength", "size"),
    [([5] * 10, 3, 185), ([7] * 12, 2, 73), ([3] * 12 + [2], 3, 53), ([6, 5, 4, 4, 4, 4] + [2] * 12, 3, 120)],
    ids=["affine group", "cover starter", "shift register", "largest columns first"],
)
def test_smallest_gains_from_drafts(monkeypatch, sizes, strength, size):
    limit_search(monkeypatch, 10_000_000)
    rows = rows_of(swathe.cover(space_of(sizes), strength, objective="smallest"))
    assert len(rows) <= size and covers(rows, sizes, strength)


def test_a_draft_replaces_only_a_larger_array_and_avoids_excluded_rows(monkeypatch):
    spaces = [space_of(sizes) for sizes in ([2] * 8, [3] * 5, [3] * 7, [4, 4, 4, 3, 2, 2, 2, 2], [6] * 9)]
    arrays = [swathe.cover(space, objective="smallest") for space in spaces]
    again = swathe.cover(spaces[-1], objective="smallest", exclude=arrays[-1][:2])
    assert covers(rows_of(again), [6] * 9, 2) and set(rows_of(again)).isdisjoint(rows_of(arrays[-1][:2]))
    limit_search(monkeypatch, 1_000_000, tries_drafts=False)
    for space, array in zip(spaces, arrays, strict=True):
        plain = swathe.cover(space, objective="smallest")
        assert len(array) < len(plain) or array.equals(plain)


def test_each_place_goes_to_the_row_that_a_plain_count_finds_best():
    generator = random.Random(0)
    for seed in range(20):
        sizes, strength = [generator.randint(2, 5) for _ in range(4)], generator.randint(1, 3)
        rows, frozen = generator.sample(list(product(*map(range, sizes), [0])), 16), generator.randint(0, 4)
        given = np.array(sizes), column_sets([(range(4), strength)], 4), frozen, seed
        ordered = ordering.balanced_order(np.array(rows, np.int16), *given)
        shuffled = rows[:frozen] + generator.sample(rows[frozen:], 16 - frozen)
        assert (ordering.balanced_order(np.array(shuffled, np.int16), *given) == ordered).all()
        rows, ordered = [row[:4] for row in rows], [tuple(row[:4]) for row in ordered.tolist()]
        assert ordered[:frozen] == rows[:frozen] and sorted(ordered) == sorted(rows)
        tuple_score = ordering.COVERAGE_WEIGHT * math.sqrt(sum(size**4 for size in sizes) / math.comb(4, strength))
        for place in range(frozen, 16):
            scores = next_row_scores(ordered, place, sizes, strength, tuple_score)
            assert scores[0] == pytest.approx(max(scores))


@pytest.mark.parametrize(
    ("effort", "gain"), [(ordering.EFFORT, 2), (0, 1)], ids=["many candidates", "as for millions of rows"]
)
def test_first_parts_are_more_balanced_and_cover_more_than_random_ones(monkeypatch, effort, gain):
    monkeypatch.setattr(ordering, "EFFORT", effort)
    generator = random.Random(0)
    for seed in range(4):
        space = space_of([generator.randint(8, 16) for _ in range(2)] + [generator.randint(2, 6) for _ in range(3)])
        rows = rows_of(swathe.cover(space, 3, constraints=["p0 <= p1"][: seed % 2], seed=seed))
        shuffled, lengths = generator.sample(rows, len(rows)), [len(rows) // part for part in (10, 4, 2)]
        assert gain * sum(imbalance(rows, n) for n in lengths) < sum(imbalance(shuffled, n) for n in lengths)
        if effort:
            assert sum(len(tuples(rows[:n], 3)) - len(tuples(shuffled[:n], 3)) for n in lengths) > 0


def test_the_default_arrays_keep_the_rows_that_users_have_run(monkeypatch):
    limit_search(monkeypatch, 3_000_000)
    space = {"parameters": space_of([7, 7, 5, 4, 3]), "constraints": ["p0 < p1", "p2 != p3"]}
    pairs = swathe.cover(space, 2)
    triples = swathe.cover(space, 3, extend=pairs)
    frames = [pairs, triples, swathe.cover(space, 3, sample=20), swathe.cover(space_of([5] * 10), 3)]
    assert list(map(digest_of_set, frames)) == ["ecd913df1088", "dd244dab5a3f", "5c7d17e347b9", "6181231aef4f"]
    assert triples[: len(pairs)].equals(pairs)


def test_a_studys_extensions_keep_the_rows_that_users_have_run(project):
    bases = {
        "apart": {"strength": 2, "exclude": "test"},
        "sampled": {"strength": 3, "sample": 40},
        "extended": {"strength": 2, "extend": "test"},
    }
    arrays = bases | {f"{base}-3": {"strength": 3, "extend": base} for base in bases}
    project.change(
        parameters={name: list(levels) for name, levels in space_of([7, 7, 5, 4, 3]).items()},
        constraints=["p0 < p1", "p2 != p3"],
        designs={"test": {"kind": "random", "size": 10}} | {n: {"kind": "covering"} | d for n, d in arrays.items()},
    )
    designs = Designs(project.workspace)
    for base, released in zip(bases, ["d28158a9e0f8", "445149be0db6", "098a1fedcb33"], strict=True):
        first, whole = (designs.generate(name).to_pandas() for name in (base, f"{base}-3"))
        assert digest_of_set(whole) == released and whole[: len(first)].equals(first)


def test_an_infinite_level_is_found_in_a_table():
    space = {"limit": [-math.inf, 1, 10, math.inf], "mode": [0, 1]}
    frame = swathe.cover(space)
    assert swathe.coverage(space, frame).complete
    assert set(swathe.cover(space, exclude=frame[frame["limit"] > 10])["limit"]) == {-math.inf, 1, 10}


def test_the_heatbugs_array_is_small_spread_complete_and_the_same_everywhere():
    frame = swathe.cover(CHECKOUT / "config/heatbugs-paper.yaml", 2)
    assert len(frame) <= 33_176 and (frame["max_output_heat"] == frame["min_output_heat"] + 1).mean() <= 0.2
    assert (frame["min_ideal_temp"] < frame["max_ideal_temp"]).all()
    assert (frame["min_output_heat"] < frame["max_output_heat"]).all()
    live = dict(zip(frame, [200, 200, 100, 100, 100, 11, 101], strict=True))
    for one, other in combinations(frame, 2):
        pairs = live[one] * (live[one] + 1) // 2 if one[3:] == other[3:] else live[one] * live[other]
        assert len(frame.drop_duplicates([one, other])) == pairs
    assert (digest_of_set(frame), digest(frame)) == ("5c30eae0a08d", "522cb4ae8e21")


def test_chained_comparisons_over_many_levels_are_covered():
    space = {name: {"min": 1, "max": 40, "step": 1} for name in "abcde"}
    frame = swathe.cover(space, 2, constraints=["a < b < c < d < e"])
    assert (frame.diff(axis=1).iloc[:, 1:] > 0).all(axis=None)
    assert len(frame.drop_duplicates(["a", "e"])) == 36 * 37 // 2


def test_a_request_too_big_is_refused_with_its_lower_bound():
    with pytest.raises(SwatheError, match="needs at least 10,000,000,000 rows"):
        swathe.cover({f"p{n}": range(100) for n in range(8)}, 5)


def test_the_commands_write_measure_and_compare(project):
    space = project.write("s.yaml", "parameters: {a: [0, 1, 2], b: [0, 1, 2], k: [x, y]}\nconstraints: [a < b]")
    status, printed = command("cover", space, "--strength", 2, "-o", project.folder / "full.csv")
    assert status == 0 and "a can never be 2" in printed and "b can never be 0" in printed
    part = project.write(
        "part.csv",
        "# ACTS Test Suite Generation\n#  '*' represents don't care value\na,b,k\n0,1,x\n1,2,*\n2,1,x\n0,7,y\n",
    )
    printed = command("coverage", space, part, "--strength", 2, "--against", project.folder / "full.csv")[1]
    assert "4 of 11 valid combinations" in printed and "Invalid rows: 2 (row 3, 4)" in printed
    assert "a = 0, b = 2" in printed and "  0% of the comb" in printed and "63.6363% of the comb" in printed
    assert (
        "row 2 of those to extend"
        in command("cover", space, "--extend", project.write("e.csv", "a,b,k\n0,1,x\n2,*,x"))[1]
    )


def test_a_notebook_shows_coverage_with_users_levels_as_text():
    space = {"<i>": ["<b>", "a&b"], "k": [1, 2]}
    page = lxml.html.fromstring(swathe.coverage(space, swathe.cover(space).query("k == 1"))._repr_html_())
    assert "Coverage: 50%, 2 of 4 valid combinations" in page.text_content()
    assert [item.text_content() for item in page.iter("li")] == ["<i> = <b>, k = 2", "<i> = a&b, k = 2"]


def test_a_study_can_extend_exclude_and_sample(project):
    project.write("m.pict", "x: 0, 1, 2, 3\ny: 0, 1, 2, 3\nz: 0, 1, 2, 3\n[x] <> [y];")
    designs = {
        "two": {"kind": "covering", "strength": 2},
        "three": {"kind": "covering", "strength": 3, "extend": "two"},
        "new": {"kind": "covering", "strength": 3, "exclude": "two", "sample": 9},
    }
    project.change(parameters=None, space="m.pict", designs=designs)
    for name in designs:
        project.stage(f"design-{name}")
    two, three, new = (rows_of(pd.read_parquet(project.workspace.table("designs", name))) for name in designs)
    assert three[: len(two)] == two and len(three) == 48 and len(new) == 9 and set(new) <= set(three) - set(two)


PICT_ROWS = {
    "create_volume": 42,
    "machine": 120,
    "strncpy": 21,
    "word_font": 17,
    "cons008": 8,
    "real009": 25,
    "real012": 576,
    "real021": 44,
    "real026": 49,
    "nist_realtime": 8,
    "concurrency": 6,
    "nist_apache": 40,
    "casa_apache": 40,
    "casa_bugzilla": 19,
    "casa_gcc": 32,
    "casa_spins": 29,
    "casa_spinv": 63,
}


@pytest.mark.parametrize("name", PICT_ROWS)
def test_public_models_get_no_more_rows_than_from_pict(corpus, name):
    [path] = (corpus / "spaces").glob(f"{name}.*")
    frame = swathe.cover(path, 2)
    measured = swathe.coverage(path, frame, 2)
    assert len(frame) <= PICT_ROWS[name] and measured.complete and not measured.invalid_rows


def test_negative_values_come_one_to_a_row_and_cover_nothing_else(project):
    rows = rows_of(swathe.cover(project.write("m.pict", "A: ~-1, 0, 1\nB: ~bad, x, y\nC: 1, 2, 3"), 2))
    assert not any(row[:2] == ("~-1", "~bad") for row in rows) and len(tuples(rows, 2)) == 26
    assert len(tuples([row for row in rows if "~" not in str(row)], 2)) == 16


def test_sub_models_aliases_and_weights_keep_picts_meaning(project):
    frame = swathe.cover(project.write("m.pict", "A: 1, 2, 3\nB: 1, 2, 3\nC: 1, 2\nD: x | y, z\n{A, B, C} @ 2"), 2)
    assert len(frame) == 18 and set(frame["D"]) == {"x", "y", "z"}
    assert len(frame.replace("y", "x").drop_duplicates(["A", "B", "D"])) == 18
    many = ", ".join(map(str, range(12)))
    frame = swathe.cover(project.write("m.pict", f"A: {many}\nB: {many}\nW: rare, usual (20)"), 2)
    assert len(frame) == 144 and (frame["W"] == "usual").mean() > 0.7


@pytest.mark.parametrize(
    ("more", "most"),
    [
        ("", 9),
        ("IF [A] = 1 THEN [B] <> 2;", 11),
        ('IF [A] = 1 THEN [X] <> "p";', 11),
        ('IF [A] = 1 AND [B] = 1 THEN [X] = "q"; IF [C] = 2 THEN [Y] = [D];', 12),
        ("{D, X, Y} @ 2", 11),
    ],
)
def test_a_sub_model_has_few_configurations_and_every_pair_is_covered(project, more, most):
    levels = "".join(f"{name}: 1, 2, 3\n" for name in "ABCDY")
    model = project.write("m.pict", f"{levels}X: p, q, r, s\n{{A, B, C, D}} @ 2\n{more}")
    frame = swathe.cover(model, 2)
    plain = project.write("plain.pict", f"{levels}X: p, q, r, s\n{more.removeprefix('{D, X, Y} @ 2')}")
    assert len(frame.drop_duplicates(list("ABCD"))) <= most and swathe.coverage(plain, frame, 2).complete
    assert rows_of(swathe.cover(model, 2, extend=frame)) == rows_of(frame)
    again = swathe.cover(model, 2, extend=frame[:5].drop(columns="X"), exclude=frame[5:])
    assert rows_of(again[:5].drop(columns="X")) == rows_of(frame[:5].drop(columns="X"))
    assert not set(rows_of(again[frame.columns])) & set(rows_of(frame[5:]))


def test_the_command_writes_numbers_as_the_model_spells_them(project):
    model, rows = project.write("m.pict", "A: 4.0, 4.5\nB: 007, 1e3\nC: 1, 2.5"), project.folder / "rows.csv"
    assert command("cover", model, "-o", rows)[0] == 0 and swathe.coverage(model, rows).complete
    written = pd.read_csv(rows, dtype=str)
    assert [set(written[name]) for name in "ABC"] == [{"4.0", "4.5"}, {"007", "1e3"}, {"1", "2.5"}]


def test_seeding_rows_follow_picts_rules(project, caplog):
    model = project.write("m.pict", 'A: x | ex, y\nB: ~-1, 1, 2\nC: p, q\nNew: 1, 2\nIF [A] = "y" THEN [C] = "p";')
    seeds = project.write("s.txt", "A\tB\tC\tGone\nex\t-1\tq\t5\ny\t1\tq\t6\ny\t\t\t7\nEX\t9\tp\t8\nx\t2\n")
    frame = swathe.cover(model, extend=seeds)
    assert frame["A"][:4].tolist() == ["ex", "y", "ex", "x"] and frame["C"][:3].tolist() == ["q", "p", "p"]
    assert frame["B"][[0, 3]].tolist() == ["~-1", "2"] and frame["Gone"].dropna().tolist() == [5, 7]
    assert swathe.coverage(model, frame).complete
    before, (status, printed) = seeds.read_text(), command("cover", model, "--extend", seeds, "-o", seeds)
    assert status == 2 and seeds.read_text() == before
    assert all(words in printed for words in ("left out line(s) 3", "'9' is none", "no column for New", "another file"))


def test_extending_keeps_the_other_columns_as_they_were(project):
    space = project.write("s.yaml", "parameters: {a: [1, 2], b: [x, y]}")
    text = "id,b,a,yield,n,remark\n007,x,1,4.50,3,none\n008,y,1,NA,4,\n009,x,1,1e3,5,again\n"
    rows = project.write("rows.csv", text)
    frame = swathe.cover(space, extend=rows)
    assert frame.loc[2].tolist() == ["009", "x", 1, 1000, 5, "again"] and frame["yield"][3:].isna().all()
    assert command("cover", space, "--extend", rows, "--sample", 2, "-o", rows)[0] == 2
    assert command("cover", space, "--extend", rows, "-o", rows)[0] == 0
    assert rows.read_text().replace('"', "").startswith(text) and len(pd.read_csv(rows)) == 5
    stored = project.folder / "rows.parquet"
    pd.DataFrame({"a": [2], "b": ["y"], "seed": [2**62 + 1], "ok": [True], "tag": ["12"]}).to_parquet(stored)
    assert command("cover", space, "--extend", stored, "-o", stored)[0] == 0
    assert pd.read_parquet(stored).loc[0].tolist() == [2, "y", 2**62 + 1, True, "12"]
    for unkept, message in (("a,b,\n1,x,no heading\n", "another file"), ("a,bb\n1,x\n3,x\n", "none of its levels")):
        assert message in command("cover", space, "--extend", project.write("rows.csv", unkept), "-o", rows)[1]


def test_a_partial_row_is_not_completed_to_an_excluded_one():
    space, avoided = {"a": [0, 1], "b": range(6)}, [{"a": 0, "b": b} for b in range(5)]
    for seed in range(3):
        assert rows_of(swathe.cover(space, 1, extend=[{"a": 0}], exclude=avoided, seed=seed))[0] == (0, 5)


def test_no_row_is_left_where_all_are_excluded():
    assert swathe.cover({"a": [0, 1]}, 1, exclude=[{"a": 0}, {"a": 1}]).empty


def test_an_acts_model_brings_its_relations_and_tests(project):
    text = (
        "[Parameter]\n"
        + "".join(f"{n} (int): 0, 1\n" for n in "abcde")
        + "[Relation]\nR1: (a, b, c, d, 4)\n[Test Set]\ne,d,c,b,a\n1,*,0,0,0"
    )
    frame = swathe.cover(project.write("m.txt", text))
    assert len(frame) == len(frame.drop_duplicates(list("abcd"))) == 16 and frame.loc[0, list("abce")].tolist() == [
        0,
        0,
        0,
        1,
    ]
