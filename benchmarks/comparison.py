"""`swathe.compare` on simulated tables: `comparison.py alarms | power | places | shifts | scale [--trials N]`.

The rivals get twice the runs. They are written here from their descriptions, since micompr is an R package.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import swathe

LEVEL, RUNS, STEPS = 0.05, 50, 40


def scalars(random, runs, fault=""):
    """Five outputs: two that go together, a skewed one, a count, and one with heavy tails."""
    z = random.normal(size=(5, runs))
    link = {"weaker link": 0.3, "no link": 0}.get(fault, 0.8)
    noise = {
        "skew": random.exponential(size=runs) - 1,
        "two modes": 0.95 * random.choice([-1, 1], runs) + 0.31 * z[0],
        "wider": 1.7 * z[0],
    }.get(fault, z[0])
    table = pd.DataFrame(
        {
            "a": noise + 0.7 * (fault == "one mean"),
            "b": link * noise + (1 - link**2) ** 0.5 * z[1],
            "c": np.exp(z[2] * (0.55 if fault == "narrower" else 1) + 0.7 * (fault == "skewed mean")),
            "d": random.poisson(4 + 1.4 * (fault == "count"), runs),
            "e": random.standard_t(3, runs) + 0.9 * (fault == "heavy mean"),
        }
    )
    return table + 0.3 * np.array([1, 1, 1.3, 0, 1.7]) * (fault == "all means")


def courses(random, runs, fault=""):
    """A population that grows to a ceiling, as one series."""
    sizes, last = np.full((runs, STEPS), 20.0), np.zeros(runs)
    rate, ceiling = 0.3 + 0.015 * (fault == "faster"), 200 + 3.5 * (fault == "higher ceiling")
    for step in range(1, STEPS):
        shock = random.normal(size=runs)
        shock, last = (shock + 0.25 * last) / 1.03 if fault == "stale noise" else shock, shock
        now = sizes[:, step - 1]
        change = rate * now * (1 - now / ceiling) + (0.9 if fault == "rougher" else 0.8) * now**0.5 * shock
        sizes[:, step] = np.maximum(1, now + change - 8 * (fault == "late dip" and step == 30))
    return pd.DataFrame({"size": list(sizes)})


FAULTS = dict.fromkeys(["one mean", "all means", "skewed mean", "heavy mean", "count", "wider", "narrower"], scalars)
FAULTS |= dict.fromkeys(["skew", "two modes", "weaker link"], scalars)
FAULTS |= dict.fromkeys(["faster", "higher ceiling", "late dip", "rougher", "stale noise"], courses)


def bonferroni(old, new):
    varying = old.std(axis=0) > 0
    old, new = old[:, varying], new[:, varying]
    tests = stats.ttest_ind(old, new, equal_var=False).pvalue, stats.ks_2samp(old, new, method="asymp").pvalue
    return np.min(tests) * np.size(tests)


def energy(old, new):
    pooled, random = np.vstack([old, new]), np.random.default_rng(0)
    distances = squareform(pdist(pooled / (pooled.std(axis=0) + 1e-12)))
    signs = np.tile(np.repeat([-1.0, 1], len(old)), (500, 1))
    signs[1:] = random.permuted(signs[1:], axis=1)
    values = -((signs @ distances) * signs).sum(axis=1)
    return (values >= values[0]).mean()


def micompr(old, new):
    """MANOVA on the principal components that hold 90% of the variance (Fachada et al., 2017)."""
    pooled = np.vstack([old, new])
    pooled = (pooled - pooled.mean(axis=0)) / (np.ptp(pooled, axis=0) + 1e-12 if old.shape[1] < STEPS else 1)
    scores, sizes, _ = np.linalg.svd(pooled, full_matrices=False)
    count, runs = np.searchsorted(np.cumsum(sizes**2) / (sizes @ sizes), 0.9) + 1, len(pooled)
    explained = ((np.repeat([-1, 1], len(old)) @ scores[:, :count]) ** 2).sum() / runs
    return stats.f.sf(explained / (1 - explained) * (runs - count - 1) / count, count, runs - count - 1)


def power(trials):
    rows = {}
    for fault, model in FAULTS.items():
        flagged = []
        for random in map(np.random.default_rng, range(trials)):
            sides = model(random, 2 * RUNS), model(random, 2 * RUNS, fault)
            arrays = [np.stack(side["size"]) if "size" in side else side.to_numpy() for side in sides]
            own = swathe.compare(*(side[:RUNS] for side in sides)).p_value
            flagged.append(np.array([own, *(rival(*arrays) for rival in (micompr, bonferroni, energy))]) <= LEVEL)
        rows[fault] = np.mean(flagged, axis=0)
    table = pd.DataFrame(rows, ["swathe", "micompr", "t and KS", "energy"]).T
    print((100 * pd.concat([table, table.mean().to_frame("mean").T])).round().astype(int))


def covering(replicates):
    rows = swathe.cover({name: [0, 1, 2] for name in "abcdef"} | {"mode": ["u", "v"]}, strength=3)
    return rows.loc[rows.index.repeat(replicates)].reset_index(drop=True)


def on_design(rows, noise, shift=0.0):
    return rows.assign(y=2 * rows["a"] + (1 + rows["b"]) * (noise + shift))


def alarms(trials):
    rows, single = covering(8), covering(1)
    turn = np.arange(len(rows)) % 8

    def shared(r):
        common = scalars(r, 30)
        return [(common + 0.3 * scalars(r, 30)).assign(seed=range(30)) for _ in "ab"]

    def failing(r, runs):
        return scalars(r, runs).assign(
            status=r.choice(["ok", "error"], runs, p=[0.9, 0.1]), fate=r.choice([*"xy"], runs)
        )

    def reused(r, **seeds):
        return [on_design(rows, r.normal(size=8)[turn] + 0.5 * r.normal(size=len(rows))).assign(**seeds) for _ in "ab"]

    cases = {
        "10 runs a side": lambda r: [scalars(r, 10) for _ in "ab"],
        "15 against 300, with failures and labels": lambda r: [failing(r, 15), failing(r, 300)],
        "series": lambda r: [courses(r, 20) for _ in "ab"],
        "shared seeds": shared,
        "shared seeds, unlabelled": lambda r: [side.drop(columns="seed") for side in shared(r)],
        "both sorted by an output": lambda r: [scalars(r, 30).sort_values("a") for _ in "ab"],
        "covering array, one run each": lambda r: [on_design(single, r.normal(size=len(single))) for _ in "ab"],
        "seeds reused at every setting": lambda r: reused(r, seed=turn),
        "the same, unlabelled": reused,
    }
    for name, make in cases.items():
        pairs = (make(np.random.default_rng([1, n])) for n in range(trials))
        verdicts = [swathe.compare(*sides, list(rows) if "mode" in sides[0] else None) for sides in pairs]
        print(f"{name}: {np.mean([not verdict.passed for verdict in verdicts]):.1%}", flush=True)


def places(trials):
    rows = covering(6)
    for combination in ({"c": 1}, {"c": 1, "mode": "v"}, {"b": 0, "e": 2}, {"a": 2, "d": 0, "mode": "u"}):
        inside = (rows[list(combination)] == list(combination.values())).all(axis=1)
        text, named = " and ".join(f"{name} = {value}" for name, value in combination.items()), []
        for random in map(np.random.default_rng, range(trials)):
            sides = [on_design(rows, random.normal(size=len(rows)), shift) for shift in (0, 2 * inside)]
            first = [*swathe.compare(*sides, list(rows)).findings, ""][0]
            named.append(
                [
                    bool(first),
                    any(f"{word} {text}{end}" in first for word in ("where", "from", "or") for end in (",", " (", ")")),
                ]
            )
        print(text, "flagged {:.0%}, named {:.0%}".format(*np.mean(named, axis=0)), flush=True)


def shifts(trials):
    """How often the shift that a pass calls detectable is in fact detected."""
    for runs in (10, 100):
        flagged = []
        for random in map(np.random.default_rng, range(trials)):
            shift = swathe.compare(scalars(random, runs), scalars(random, runs)).detectable["a"]
            flagged.append(
                not swathe.compare(
                    *(scalars(random, runs).drop(columns="b").eval(f"a = a + {s}") for s in (0, shift))
                ).passed
            )
        print(f"{runs} runs: {np.mean(flagged):.0%}")


def scale(_):
    random, rows = np.random.default_rng(0), covering(3031)
    wide = pd.DataFrame(random.random((100_000, 6))).add_prefix("x")
    cases = {
        "five outputs": lambda: scalars(random, 100_000),
        "a series of 40 steps": lambda: courses(random, 100_000),
        "33 settings": lambda: on_design(rows, random.normal(size=len(rows))),
        "100,000 settings": lambda: wide.join(scalars(random, 100_000)),
        "50 outputs": lambda: pd.DataFrame(random.normal(size=(100_000, 50))).add_prefix("y"),
    }
    for name, make in cases.items():
        sides, began = (make(), make()), time.perf_counter()
        swathe.compare(*sides, list(rows) if "mode" in sides[0] else list(wide) if "x0" in sides[0] else None)
        print(f"{name}: {time.perf_counter() - began:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["alarms", "power", "places", "shifts", "scale"])
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    globals()[options.what](options.trials)
