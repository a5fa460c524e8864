"""How often the intervals of effects hold the truth: `effects_accuracy.py [DESIGNS] [PART ...]`."""

import sys
import time

import numpy as np
import pandas as pd
from known_functions import FUNCTIONS, box

import swathe
from swathe.space.expressions import Name
from swathe.space.region import read_space
from swathe.surrogates.regimes import two_regimes
from swathe.surrogates.runs import RunReader, RunTable, Value
from swathe.surrogates.tipping import tipping_points

CUBE = box(**dict.fromkeys("abcd", (0, 1)))


def normal(share):
    return lambda mean, random: mean + share * mean.std() * random.normal(size=len(mean))


# Parameters, constraints, the mean response, a run given its mean, settings and replicates.
CASES = {
    name: (known.parameters, [], known.function, normal(0.3), 150, 1)
    for name, known in FUNCTIONS.items()
    if name != "lognormal"
} | {
    "counts": (CUBE, [], lambda a, b, c, d: np.exp(3 * a * b - c), lambda mean, random: random.poisson(mean), 100, 3),
    "outbreaks": (
        CUBE,
        [],
        lambda a, b, c, d: np.clip(1 - b / (2 * a + 0.01), 0, 1),
        lambda mean, random: 1.0 * (random.random(len(mean)) < mean),
        150,
        4,
    ),
    "constrained": (CUBE, ["a + b < 1"], lambda a, b, c, d: np.sqrt(1 - a - b) + c**3, normal(0.2), 150, 2),
    "levels": (
        {"a": {"min": 0, "max": 40, "step": 1}, "b": ["u", "v", "w"], "c": {"min": 0.01, "max": 1, "log": True}},
        [],
        lambda a, b, c: np.tanh(a / 10) * (1 + (b == "v")) + np.sqrt(c),
        lambda mean, random: mean * random.lognormal(-0.08, 0.4, len(mean)),
        200,
        2,
    ),
    "40 runs": (CUBE, [], lambda a, b, c, d: np.cos(5 * a) * b + d, normal(0.3), 40, 1),
}


def drawn(space, count, random, **held):
    return pd.DataFrame(space.at_quantiles(random.random((count, len(space.names))))).assign(**held)


def valid(table, constraints):
    return table.query(" and ".join(constraints)) if constraints else table


def bands(designs):
    for name, (parameters, constraints, function, run, settings, replicates) in CASES.items():
        space, held, widths, truths = read_space(parameters), [], [], {}
        for seed in range(designs):
            random = np.random.default_rng(seed)
            runs = valid(drawn(space, 4 * settings, random), constraints)[:settings]
            runs = runs.loc[runs.index.repeat(replicates)]
            means = function(*(runs[column].to_numpy() for column in runs))
            effects = swathe.sensitivity_tables(
                parameters, runs.assign(y=run(means, random)), constraints=constraints, cores=1
            )["effects"]
            for row in effects.itertuples():
                if (key := (row.parameter, row.value)) not in truths:
                    value = row.value if row.value.isalpha() else float(row.value)
                    rows = valid(drawn(space, 40_000, random, **{row.parameter: value}), constraints)
                    truths[key] = function(*(rows[column].to_numpy() for column in rows)).mean()
                held.append(row.low <= truths[key] <= row.high)
                widths.append((row.high - row.low) / 2 / means.std())
        print(f"{name}: {np.mean(held):.1%} of {len(held):,} points, half-width {np.mean(widths):.2f}", flush=True)


def interactions(designs):
    truths = {"Ishigami": {("a", "c"): 0.2437}, "ridge": {("a", "b"): 1 / 3}, "jump": {}}
    for name, truth in truths.items():
        known, errors, held = FUNCTIONS[name], [], []
        for seed in range(designs):
            table = swathe.sensitivity_tables(known.parameters, known.runs(200, 0.1, seed))["interactions"]
            true = [truth.get(pair, 0) for pair in zip(table["parameter"], table["other"], strict=True)]
            errors.append(np.abs(table["second"] - true).max())
            held += list((table["low"] <= true) & (true <= table["high"]))
        print(f"{name}: the largest error is {np.median(errors):.4f}, and {np.mean(held):.0%} hold", flush=True)


def tipping(designs):
    space = read_space(CUBE)
    for settings, steepness in ((60, 20), (200, 8), (200, 60), (2000, 8)):
        held, spurious = [], 0
        for seed in range(50 * designs):
            random = np.random.default_rng(seed)
            columns = space.at_quantiles(random.random((settings, 4)))
            chance = 1 / (1 + np.exp(-steepness * (columns["a"] - 0.45)))
            rows = list(tipping_points(space, columns, 1.0 * (random.random(settings) < chance), np.ones(settings)))
            held += [row["low"] <= 0.45 <= row["high"] for row in rows if row["parameter"] == "a"]
            spurious += any(row["parameter"] != "a" for row in rows)
        print(f"{settings} runs, slope {steepness}: {np.mean(held):.0%} of {len(held)} hold; {spurious} spurious")


def regimes(designs):
    space = read_space(CUBE)
    laws = {
        "two regimes": lambda a, random: (random.random(len(a)) < a) * 100 + random.poisson(5, len(a)),
        "normal": lambda a, random: 5 * a + random.normal(size=len(a)),
        "lognormal": lambda a, random: random.lognormal(a),
        "counts": lambda a, random: random.poisson(3 * a),
        "a jump": lambda a, random: 20 * (a > 0.5) + random.normal(size=len(a)),
    }
    for name, law in laws.items():
        for replicates in (2, 5, 20):
            found = []
            for seed in range(5 * designs):
                random = np.random.default_rng(seed)
                runs = drawn(space, 100, random).loc[np.arange(100).repeat(replicates)]
                table = RunTable.of("runs", runs.assign(y=law(runs["a"].to_numpy(), random), status="ok"), space)
                samples = RunReader(space, {"y": Value(Name("y"), "y")}, 0).read("runs", table)
                found.append(two_regimes(space, samples, "y") is not None)
            print(f"{name}, {replicates} replicates: said in {sum(found)} of {len(found)}", flush=True)


def over_time(_):
    random, times = np.random.default_rng(0), np.linspace(0, 1, 1000)

    def course(rows):
        a, b, c = (rows[name].to_numpy()[:, None] for name in "abc")
        return (1 + c) * np.exp(-(((times - 0.3 - 0.4 * a) / (0.15 + 0.15 * b)) ** 2))

    runs = drawn(read_space(CUBE), 300, random)
    series = course(runs) + 0.02 * random.normal(size=(300, 1000))
    study = {"parameters": CUBE, "model": lambda params, seed: {}, "series": {"keep": "y"}}
    long = runs.loc[runs.index.repeat(1000)].assign(step=np.tile(range(1000), 300), y=series.ravel())
    seconds = []
    for source, table in [(CUBE, runs.assign(y=series[:, 500]))] * 2 + [(study, long)]:
        start = time.perf_counter()
        tables = swathe.sensitivity_tables(source, table)
        seconds.append(time.perf_counter() - start)
    one, other = (drawn(read_space(CUBE), 20_000, random) for _ in range(2))
    base, found = course(one), tables["over_time"].dropna()
    truth = {n: ((course(one.assign(**{n: other[n]})) - base) ** 2).mean(axis=0) / 2 / base.var(axis=0) for n in CUBE}
    true = np.array([truth[row.parameter][row.step] for row in found.itertuples()])
    held = (found["total_low"] <= true) & (true <= found["total_high"])
    print(f"{len(found) // 4} steps: mean error {np.abs(found['total'] - true).mean():.4f}, and {held.mean():.0%} hold")
    print(f"{seconds[2]:.1f} s with the series, {seconds[1]:.1f} s for one output ({seconds[2] / seconds[1]:.1f}x)")


if __name__ == "__main__":
    for part in (bands, interactions, tipping, regimes, over_time):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(int(sys.argv[1]) if sys.argv[1:] else 4)
