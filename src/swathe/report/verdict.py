"""The section on whether two simulators are the same model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from swathe.report.drawing import COLOURS, GREY, WIDTH, dots, finish, label_rows, measured, panels, rows_height
from swathe.report.page import Picture, Section, Table

if TYPE_CHECKING:
    from swathe.graphs.graph import Graph, Nodes

MAX_EDGES = 50_000
FAMILIES = "Each family of statistics, with its p-value adjusted for all of them."


def verdict_section(tables: Mapping[str, pd.DataFrame], graph: "Graph", ranks: "Nodes | None") -> Section:
    suspects, section = tables["suspects"], Section("Verification", tables["verdict"]["note"].iloc[0].split("\n"))
    if suspects["what"].isin(["edge", "node"]).any():
        section.blocks.append(_suspects(suspects, graph, ranks))
    if len(tables["profile"]):
        section.blocks.append(_profile(tables["profile"]))
    if len(suspects):
        section.blocks.append(Table("The suspect edges, nodes, ranks and steps.", suspects, folded=len(suspects) > 15))
    section.blocks.append(Table(FAMILIES, tables["families"], folded=True))
    return section


def comparison_section(tables: Mapping[str, pd.DataFrame]) -> Section:
    """Of two models' outputs."""
    section = Section("Verification", tables["verdict"]["note"].iloc[0].split("\n"))
    if groups := list(tables["profile"].groupby(["output", "along"], sort=False)):
        axes = panels(len(groups), 2.3)
        for panel, ((output, along), rows) in zip(axes, groups, strict=True):
            for side, colour, line in (("reference", COLOURS[0], "-"), ("candidate", COLOURS[5], "--")):
                panel.plot(rows["place"], rows[side], line, color=colour, label=side)
            panel.set(xlabel=along, ylabel=measured(output))
        caption = "Both sides over all settings: the quantiles of each output, and the mean course of each series."
        section.blocks.append(finish(axes, "compared_outputs", caption, tables["profile"]))
    section.blocks += [Table(FAMILIES, tables["families"], folded=True)] * bool(len(tables["families"]))
    return section


def _suspects(suspects: pd.DataFrame, graph: "Graph", ranks: "Nodes | None") -> Picture:
    [axes] = panels(1, 5.2, width=5.8)
    places = np.arange(graph.node_count) if ranks is None else ranks.argsort(kind="stable").argsort()
    shown = graph.edges[:: graph.edge_count // MAX_EDGES + 1]
    axes.plot(*np.sort(places[shown]).T, ".", ms=1.5, color="#b9c0c8", label="edge")
    for border in np.cumsum(np.bincount(ranks))[:-1][:64] - 0.5 if ranks is not None else ():
        axes.axvline(border, color=GREY, linewidth=0.6)
        axes.axhline(border, color=GREY, linewidth=0.6)
    for what, other, marker, colour in (("edge", "other", "x", COLOURS[5]), ("node", "one", "o", COLOURS[0])):
        if len(rows := suspects[suspects["what"] == what]):
            ends = np.sort([places[graph.numbers_of(rows[column])] for column in ("one", other)], axis=0)
            axes.plot(*ends, marker, color=colour, label=f"suspect {what}")
    label = "node number" if ranks is None else "node, in order of rank"
    axes.set(xlabel=label, ylabel=label, aspect="equal")
    return finish([axes], "suspects", "Each edge, at the places of its two nodes. Lines divide the ranks.", suspects)


def _profile(profile: pd.DataFrame) -> Picture:
    groups = list(profile.groupby("family"))
    rows = max(min(family["group"].nunique(), 32) for _, family in groups)
    axes = panels(len(groups), rows_height(rows), width=WIDTH)
    transitions = profile["transition"].unique()[:3]
    for panel, (_, family) in zip(axes, groups, strict=True):
        names = list(family["group"].unique())[:32]
        panel.axvspan(-3, 3, color="#eef1f4")
        for number, transition in enumerate(transitions):
            values = family[family["transition"] == transition].drop_duplicates("group").set_index("group")["z"]
            dots(panel, values.reindex(names), f"state {transition}", number, len(transitions))
        panel.set_xlabel("z-score; right is more often in the candidate")
        label_rows(panel, names)
    return finish(
        axes,
        "profile",
        "Changes of state against the learnt law, by rank and by step. Chance seldom leaves the band.",
        profile,
    )
