"""The stages that run a network model with faults."""

import json
import shutil
import zlib
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign.designs import Designs
from swathe.campaign.evaluation import Evaluator
from swathe.campaign.trace_files import write_traces
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, counted
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import partition_of
from swathe.graphs.traces import Trace
from swathe.models.base import Simulator
from swathe.models.networks.fault import Fault
from swathe.models.networks.model import NetworkModel
from swathe.models.networks.simulation import graph_for
from swathe.models.outputs import Run
from swathe.space.parameters import Levels, as_text
from swathe.stages.names import CHANGES
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result
from swathe.study.probe import Probe
from swathe.verification.hardest import Curves, compare_curves, fill_slots, replicates_of

MAX_SETTINGS = 1000
SIDES = ("correct", "faulty")
CURVES = ["correct_mean", "correct_sd", "faulty_mean", "faulty_sd"]
FAULT = "(fault)"


@dataclass(frozen=True)
class FaultProbe(Probe):
    """The model with a fault as one more parameter, which enters no seed."""

    def load(self) -> Simulator:
        @lru_cache(maxsize=1)
        def simulator(fault: str) -> Simulator:
            return self.model.model_copy(update={"fault": Fault.model_validate_json(fault)}).load()

        def traced(params: dict[str, Any], seed: int) -> Run:
            run = simulator(params.pop(FAULT))(params, seed)
            changes = run.trace.steps, run.trace.nodes, run.trace.states
            checksum = zlib.crc32(b"".join(column.tobytes() for column in changes))
            outputs = {"trace.steps": run.trace.shape[0], "trace.nodes": run.trace.shape[1], "trace.checksum": checksum}
            return Run(outputs, run.series | dict(zip(CHANGES, changes, strict=True)))

        return traced


class Configurations:
    """The settings of the detector's design, and the model to run at them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, study = workspace, workspace.study
        assert study.options.verification.detector and isinstance(study.model, NetworkModel)
        self.model, self.options = study.model, study.options.verification.detector
        self._columns = Designs(workspace).columns(self.options.chosen_design(study.options.designs))
        self.count = len(self._columns[study.space.names[0]])
        if self.count > MAX_SETTINGS:
            raise SwatheError(f"the detector's design has {self.count:,} settings, and the limit is {MAX_SETTINGS:,}.")

    def params(self, setting: int) -> dict[str, Any]:
        return self.model.accepted(self._workspace.study.params_for(self._columns, setting))

    def describe(self, setting: int) -> str:
        return ", ".join(f"{name} {as_text(values.tolist()[setting])}" for name, values in self._columns.items())

    def evaluator(self, name: str, keep: tuple[str, ...], pool: Pool) -> Evaluator:
        faults = Levels(tuple(json.dumps(fault.strengths) for fault in [Fault(), *self.options.grid]))
        study = self._workspace.study.probed(FaultProbe(name, self.model, keep, {FAULT: faults}))
        return Evaluator(Workspace(study, self._workspace.results), pool)

    def evaluate(self, evaluator: Evaluator, setting: int, fault: Fault, replicates: range) -> dict[str, pa.Table]:
        columns = {name: values[[setting]] for name, values in self._columns.items()}
        return evaluator.evaluate(columns | {FAULT: np.array([json.dumps(fault.strengths)], object)}, replicates)

    def traces(self, evaluator: Evaluator, setting: int, fault: Fault, replicates: range) -> list[Trace]:
        tables = self.evaluate(evaluator, setting, fault, replicates)
        shape = int(tables["runs"]["trace.steps"][0].as_py()), int(tables["runs"]["trace.nodes"][0].as_py())
        changes = (
            [series.values.to_numpy().astype(kind) for series in tables["series"][name]]
            for name, kind in zip(CHANGES, (np.int32, np.int32, np.uint8), strict=True)
        )
        return [Trace(shape, *columns) for columns in zip(*changes, strict=True)]

    def graph_and_ranks(self, setting: int) -> tuple[Graph, Nodes]:
        graph = graph_for(self.params(setting))
        return graph, partition_of(graph, self.model.partition, self.model.parts)


def fault_in(row: pd.Series) -> Fault:
    return Fault(**{name: float(row[name]) for name in Fault.model_fields})


def search(workspace: Workspace, stage: Stage, pool: Pool) -> dict[str, pd.DataFrame]:
    configurations = Configurations(workspace)
    options, series = configurations.options, tuple(configurations.model.definition.series)
    evaluator, cases = (
        configurations.evaluator("curves", series, pool),
        list(product(range(configurations.count), options.grid)),
    )

    @lru_cache(maxsize=2)
    def curves(setting: int, fault: Fault) -> Curves:
        tables = configurations.evaluate(evaluator, setting, fault, range(options.search_runs))
        counts = np.stack([tables["series"][name].to_pylist() for name in series], axis=1)
        return Curves(counts / tables["runs"]["trace.nodes"][0].as_py(), tables["runs"]["trace.checksum"].to_numpy())

    rows = [
        {"setting": setting, "values": configurations.describe(setting), "fault": str(fault), **dict(fault)}
        | compare_curves(curves(setting, Fault()), curves(setting, fault))
        for setting, fault in (cases[n] for n in np.array_split(range(len(cases)), options.jobs)[int(stage.part)])
    ]
    return {stage.part: pd.DataFrame(rows)}


def choose(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    options = Configurations(workspace).options
    ranked = fill_slots(
        pd.concat([part for path in stage.inputs if len(part := read_result(workspace, path))]), options
    )
    if (count := (ranked["slot"] < options.hardest).sum()) < 3:
        raise SwatheError(
            f"only {counted(count, 'configuration')} without a resolution fault changed any trace, and "
            "cross-validation takes 3; add faults, strengths or settings."
        )
    shown = ranked[ranked["slot"].isin([0, count - 1])]
    curves = shown[["slot", *CURVES]].explode(CURVES).astype(dict.fromkeys(CURVES, float))
    return {"hardest": ranked.drop(columns=CURVES), "curves": curves.assign(step=curves.groupby("slot").cumcount())}


def slots_in(stage: Stage) -> pd.DataFrame:
    ranked = read_result(stage.workspace, stage.inputs[0]).dropna(subset="slot")
    return ranked.set_index(ranked["slot"].astype(int)).sort_index()


def trace_file(folders: Path, jobs: int, slot: int, side: str) -> Path:
    return folders / str(slot % jobs) / f"slot-{slot}-{side}.parquet"


def trace(workspace: Workspace, stage: Stage, pool: Pool) -> None:
    configurations, slots, [folder] = Configurations(workspace), slots_in(stage), stage.outputs
    options, evaluator = configurations.options, configurations.evaluator("traces", CHANGES, pool)
    # The folder appears whole, or an interrupted one would pass for finished.
    shutil.rmtree(draft := workspace.work / "traces" / stage.part, ignore_errors=True)
    for path in (draft, folder.parent):
        path.mkdir(parents=True, exist_ok=True)
    for (slot, row), side in product(slots[slots.index % options.jobs == int(stage.part)].iterrows(), SIDES):
        setting, replicates = int(row["setting"]), replicates_of(slot, options, faulty=side == "faulty")
        fault = fault_in(row) if side == "faulty" else Fault()
        about = workspace.provenance() | {"fault": fault.strengths, "values": configurations.describe(setting)}
        traces = configurations.traces(evaluator, setting, fault, replicates)
        write_traces(trace_file(draft.parent, options.jobs, slot, side), zip(replicates, traces, strict=True), about)
    draft.replace(folder)
