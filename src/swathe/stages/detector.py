"""The stages that learn to tell faulty runs from correct ones, by their pictures or by their transitions."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from swathe.campaign.trace_files import read_traces
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.models.networks.fault import Fault
from swathe.models.networks.parts import lost_arcs
from swathe.models.networks.simulation import graph_for
from swathe.stages.faults import SIDES, Configurations, fault_in, slots_in, trace_file
from swathe.stages.names import CHANGES
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result
from swathe.verification import images
from swathe.verification.detector import Examples, detect
from swathe.verification.hardest import law_replicates
from swathe.verification.options import MEASURES
from swathe.verification.orders import effectiveness, order_of
from swathe.verification.temporal import RunScores, judge_runs, pooled_accuracy

SHOWN_SIZE = 100


def learn(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    configurations, slots, method = Configurations(workspace), slots_in(stage), stage.part
    options, seed = configurations.options, workspace.study.options.seed % 2**31
    palette = images.FAILING if configurations.model.builtin == "cascade" else images.SPREADING
    graphs = {setting: graph_for(configurations.params(setting)) for setting in slots["setting"].unique()}
    orders = {graph: order_of(graph, method, seed) for graph in graphs.values()}
    pixels = {graph: images.pixels_of(graph, order, options.image_size) for graph, order in orders.items()}
    lit = np.unique(np.concatenate(list(pixels.values())))  # The others are black in every picture.

    file_of, parts = partial(trace_file, stage.inputs[1].parent, options.jobs), []
    for slot, setting in slots["setting"].items():
        graph = graphs[setting]
        for side in SIDES:
            drawn = np.ones(len(graph.neighbours), bool)
            if options.black_lost_edges and side == "faulty":
                drawn[lost_arcs(*configurations.graph_and_ranks(setting), fault_in(slots.loc[slot]))] = False
            drawn = drawn[graph.owners < graph.neighbours]
            for trace in read_traces(file_of(slot, side)):
                steps = images.frame_steps(trace.shape[0] - 1, options.frames)
                features = images.pictures(
                    graph, trace, palette, np.searchsorted(lit, pixels[graph]), len(lit), steps, drawn
                )
                parts.append((features, np.full(len(steps), side == "faulty"), np.full(len(steps), slot)))
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    known = examples.slots < options.hardest
    scores = detect(examples.take(known), examples.take(~known), options.candidates, seed, cores)

    graph, trace = graphs[slots["setting"][0]], next(read_traces(file_of(0, "correct")))
    size, busiest = (
        min(SHOWN_SIZE, graph.node_count),
        int(np.bincount(trace.steps[trace.steps > 0], minlength=1).argmax()),
    )
    counts = images.pictures(graph, trace, palette, images.pixels_of(graph, orders[graph], size), size**2, [busiest])
    shown = pd.DataFrame(counts.reshape(-1, 3), columns=["green", "yellow", "red"]).assign(order=method, size=size)
    shown = shown.assign(pixel=shown.index, effectiveness=effectiveness(graph, orders[graph]))
    return {"folds": scores.assign(order=method), "picture": shown[counts.reshape(-1, 3).any(axis=1)]}


def learn_temporal(workspace: Workspace, stage: Stage, pool: Pool) -> dict[str, pd.DataFrame]:
    configurations, slots = Configurations(workspace), slots_in(stage)
    options, evaluator = configurations.options, configurations.evaluator("traces", CHANGES, pool)
    parts, states = [], len(configurations.model.definition.series)
    for setting, rows in slots.groupby("setting"):
        correct = configurations.traces(evaluator, setting, Fault(), law_replicates(options))
        scores = RunScores(*configurations.graph_and_ranks(setting), correct, states)
        for slot, side in product(rows.index, SIDES):
            features = scores(list(read_traces(trace_file(stage.inputs[1].parent, options.jobs, slot, side))))
            parts.append((features, np.full(len(features), side == "faulty"), np.full(len(features), slot)))
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    known, seed = examples.slots < options.hardest, workspace.study.options.seed % 2**31
    folds, accuracy = judge_runs(*(tests := (examples.take(known), examples.take(~known))), seed)
    by_slot = slots[["slot", "values", "fault", "distance", "withheld"]].assign(accuracy=accuracy)
    return {"folds": folds.assign(order="original"), "pooled": pooled_accuracy(*tests, seed), "slots": by_slot}


def summarise(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    folds = pd.concat([read_result(workspace, path) for path in stage.inputs], ignore_index=True)
    pictures = pd.concat(
        [read_result(workspace, fit.outputs[1]) for fit in stage.after if fit.kind == "learn"], ignore_index=True
    )
    keys = ["learner", "test", "fold"]
    original = (
        folds[folds["order"] == "original"].set_index(keys)["accuracy"].reindex(pd.MultiIndex.from_frame(folds[keys]))
    )
    groups = folds.assign(gain=folds["accuracy"] - original.to_numpy()).groupby(
        ["order", "learner", "test"], sort=False
    )
    means, errors = groups[[*MEASURES, "gain"]].mean(), groups[["accuracy", "gain"]].sem().add_suffix("_error")
    # Folds share most of their training data, which a plain standard error ignores (Nadeau and Bengio, 2003).
    errors = errors.mul(np.sqrt(1 + groups.size() / (groups.size() - 1)), axis=0)
    return {"scores": means.join(errors).assign(folds=groups.size()).reset_index(), "pictures": pictures}
