"""The stages of a comparison: tracing each of two simulators, and judging them by their traces."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.evaluation import Evaluator
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import partition_of
from swathe.models.base import Simulator
from swathe.models.builtin import BuiltinModel
from swathe.models.networks.model import NetworkModel
from swathe.models.networks.simulation import graph_for
from swathe.models.outputs import Run, RunFailedError
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.stages.names import CHANGES
from swathe.stages.stage import Stage
from swathe.study.probe import Probe
from swathe.verification.options import CompareOptions
from swathe.verification.sides import read_side
from swathe.verification.verdict import judge


@dataclass(frozen=True, kw_only=True)
class SideProbe(Probe):
    """Any simulator's trace, as numbered changes and the names of its states."""

    reference_params: dict[str, Any]  # These give the graph.

    def load(self) -> Simulator:
        simulate, graph = self.model.load(), graph_for(self.reference_params)

        def traced(params: dict[str, Any], seed: int) -> Run:
            if (trace := simulate(params, seed).trace) is None:
                raise RunFailedError(
                    "it gave no trace; return one as 'trace', name an executable's file under that key, or compare "
                    "with 'by: outputs'."
                )
            with at(f"with seed {seed}"):
                side = read_side(trace.assign(run=0) if isinstance(trace, pd.DataFrame) else [trace], graph)
            return Run({"trace.states": json.dumps(side.states)}, dict(zip(CHANGES, side.rows(), strict=True)))

        return traced


def _options(workspace: Workspace) -> CompareOptions:
    assert workspace.study.options.verification.compare
    return workspace.study.options.verification.compare


def _setting(workspace: Workspace) -> tuple[Columns, dict[str, Any]]:
    study = workspace.study
    columns = Designs(workspace).columns(name := _options(workspace).chosen_design(study.options.designs))
    if (count := len(columns[study.space.names[0]])) != 1:
        raise SwatheError(
            f"verification.compare: the design '{name}' has {count:,} settings; traces take one, of kind point. To "
            "compare the outputs over them all, add 'by: outputs'."
        )
    params = study.params_for(columns, 0)
    return columns, study.model.accepted(params) if isinstance(study.model, NetworkModel) else params


def graph_and_ranks(workspace: Workspace) -> tuple[Graph, Nodes | None]:
    options, graph = _options(workspace), graph_for(_setting(workspace)[1])
    if isinstance(candidate := options.candidate, NetworkModel) and candidate.parts > 1 and not options.partition:
        return graph, partition_of(graph, candidate.partition, candidate.parts)
    return graph, partition_of(graph, options.partition) if options.partition else None


def trace_side(workspace: Workspace, stage: Stage, cores: int) -> None:
    """Into a table that `swathe verify` also reads."""
    study, options, (columns, params) = workspace.study, _options(workspace), _setting(workspace)
    model, role = (study.spelt(options.candidate), "candidate") if stage.part == "candidate" else (study.model, "")
    # A simulator's own threads may be the very thing under test.
    probe = SideProbe(
        "side", model, CHANGES, role=role, one_thread=isinstance(model, BuiltinModel), reference_params=params
    )
    probed, graph = Workspace(study.probed(probe), workspace.results), graph_for(params)
    with Pool() as pool, at(f"the {stage.part}"):
        tables = Evaluator(probed, pool).evaluate(columns, range(study.compared_replicates))
    parts = []
    for run, states in enumerate(tables["runs"]["trace.states"].to_pylist()):
        steps, nodes, codes = (tables["series"][name][run].values.to_numpy().astype(int) for name in CHANGES)
        named = {"step": steps, "node": graph.names[nodes], "state": np.array(json.loads(states))[codes]}
        parts.append(pa.table({"run": np.full(len(steps), run), **named}))
    parquet.write(stage.outputs[0], pa.concat_tables(parts), probed.provenance())


def compare(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    graph, ranks = graph_and_ranks(workspace)
    reference, candidate = (read_side(path, graph) for path in stage.inputs[:2])
    return judge(graph, reference, candidate, ranks, level=_options(workspace).level, paired=True, seed=0).tables()
