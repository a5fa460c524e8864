"""The fault detector on sets of faults and readings of its pictures: `detector.py sets | strengths [MODEL...]`.

The graphs, rates and folds are those of config/faults-*.yaml. The pictures are in their original order, five from each
run, and are judged by one untuned forest, since the paper's search over its table takes an hour for each line here.
"""

import sys
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import swathe
from swathe.graphs.partitions import partition_of
from swathe.models.networks.fault import Fault
from swathe.models.networks.model import NetworkModel
from swathe.models.networks.parts import lost_arcs
from swathe.models.networks.simulation import graph_for
from swathe.study.documents import read_yaml
from swathe.verification import images
from swathe.verification.detector import Examples, splits
from swathe.verification.hardest import LAW_RUNS
from swathe.verification.temporal import RunScores, pooled_accuracy

TOPOLOGIES, RUNS, FRAMES = ("small_world", "scale_free", "random"), 10, 5
FULL = {"lost_edges": 1, "stale_halo": 1, "scaled_rate": 0.5, "shared_stream": 1}
FAINT = {"lost_edges": 0.05, "stale_halo": 0.25, "scaled_rate": 0.05, "shared_stream": 1}
READINGS = {"16 pixels": (16, False), "64 pixels": (64, False), "16 pixels, lost edges black": (16, True)}


@cache
def setting(model, topology):
    params = read_yaml(Path(__file__).parent.parent / f"config/faults-{model}.yaml")["fixed"] | {"graph": topology}
    graph = graph_for(NetworkModel(builtin=model).accepted(params))
    ranks, params = partition_of(graph, "blocks", 4), params | {"graph": graph}
    correct = [swathe.simulate(model, params, seed).trace for seed in range(LAW_RUNS)]
    return params, graph, ranks, RunScores(graph, ranks, correct, 2 if model == "cascade" else 3)


def slots_of(model, faults):
    for slot, (topology, fault) in enumerate(product(TOPOLOGIES, faults)):
        for faulty in (False, True):
            simulator = NetworkModel(builtin=model, parts=4, fault=Fault(**fault if faulty else {}))
            run, first = simulator.load(), 50_000 + (2 * slot + faulty) * RUNS + 10_000 * ("well_mixed" in fault)
            traces = [run(dict(setting(model, topology)[0]), first + n).trace for n in range(RUNS)]
            yield slot, topology, faulty, simulator.fault, traces


def examples(model, slots, reading=None):
    parts = []
    for slot, topology, faulty, fault, traces in slots:
        _, graph, ranks, scores = setting(model, topology)
        features = pictures(model, graph, ranks, fault, traces, *reading) if reading else scores(traces)
        parts.append((features, np.full(len(features), faulty), np.full(len(features), slot)))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def pictures(model, graph, ranks, fault, traces, size, black):
    drawn, palette = np.ones(len(graph.neighbours), bool), images.FAILING if model == "cascade" else images.SPREADING
    drawn[lost_arcs(graph, ranks, fault) if black else []] = False
    pixels, steps = images.pixels_of(graph, np.arange(graph.node_count), size), images.frame_steps(50, FRAMES)
    drawn = drawn[graph.owners < graph.neighbours]
    return np.concatenate([images.pictures(graph, run, palette, pixels, size**2, steps, drawn) for run in traces])


def by_pictures(known, withheld, lacking):
    """In sample, withheld, and in sample on the slots that have lost edges."""
    lit, accuracies = known.features.any(axis=0), []
    known, withheld = (part._replace(features=part.features[:, lit]) for part in (known, withheld))
    for train, held in splits(known.slots, 0):
        forest = RandomForestClassifier(15, min_samples_leaf=2, random_state=0).fit(*known.take(train)[:2])
        unseen = known.take(held)
        accuracies.append(
            [forest.score(*test[:2]) for test in (unseen, withheld, unseen.take(np.isin(unseen.slots, lacking)))]
        )
    return np.mean(accuracies, axis=0)


def score(model, strengths, mixed, readings):
    """Every combination of the faults; withheld are the resolution fault alone and with each of the others."""
    cases = [
        {n: s for (n, s), on in zip(strengths.items(), flags, strict=True) if on}
        for flags in product((0, 1), repeat=len(strengths))
    ]
    further = [fault | {"well_mixed": mixed} for fault in cases if len(fault) < 2]
    both = [list(slots_of(model, faults)) for faults in (cases[1:], further)]
    pooled = pooled_accuracy(*(examples(model, slots) for slots in both), 0).pivot(index="runs", columns="test")
    lacking = [slot for slot, _, _, fault, _ in both[0] if fault.lost_edges]
    row = {"temporal": pooled.loc[1], "by runs pooled": pooled["accuracy", "in sample"]}
    row |= {
        name: by_pictures(*(examples(model, slots, READINGS[name]) for slots in both), lacking) for name in readings
    }
    return "; ".join(f"{name} {' / '.join(f'{value:.3f}' for value in values)}" for name, values in row.items())


if __name__ == "__main__":
    for model in sys.argv[2:] or ("sir", "rumour", "cascade"):
        if sys.argv[1] == "sets":
            print(model, "full:", score(model, FULL, 1, READINGS), flush=True)
            print(model, "faint:", score(model, FAINT, 0.1, [name for name in READINGS if "16" in name]), flush=True)
        else:
            for share in (0.1, 0.25, 0.5):
                strengths = {name: share * strength for name, strength in FULL.items()}
                print(model, share, score(model, strengths, share, ["16 pixels"]), flush=True)
