"""The stages that run a network model with faults, a part on each MPI rank."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.campaign.trace_files import write_traces
from swathe.campaign.workers.ranks import lockstep
from swathe.errors import SwatheError
from swathe.files.tables import write_table
from swathe.models.networks.fault import Fault
from swathe.models.networks.model import NetworkModel
from swathe.models.outputs import Run
from swathe.space.keys import run_seeds
from swathe.space.parameters import as_text
from swathe.stages.stage import Stage
from swathe.verification.hardest import compare_curves, fill_slots, replicates_of

MAX_SETTINGS = 1000
SIDES = ("correct", "faulty")
CURVES = ["correct_mean", "correct_sd", "faulty_mean", "faulty_sd"]


class Configurations:
    """The settings of the detector's design, and the model to run at them."""

    def __init__(self, campaign: Campaign) -> None:
        self.study = study = campaign.study
        assert study.settings.verification.detector and isinstance(study.model, NetworkModel)
        self.model, self.settings = study.model, study.settings.verification.detector
        self._columns = Designs(campaign).columns(self.settings.chosen_design(study.settings.designs))
        self.keys = study.keys(self._columns)
        if len(self.keys) > MAX_SETTINGS:
            raise SwatheError(
                f"the detector's design has {len(self.keys):,} settings, and the limit is {MAX_SETTINGS:,}."
            )

    def params(self, setting: int) -> dict[str, Any]:
        return self.study.params_for(self.model, self._columns, setting)

    def describe(self, setting: int) -> str:
        return ", ".join(f"{name} {as_text(own.tolist()[setting])}" for name, own in self._columns.items())

    def runs(self, setting: int, fault: Fault, replicates: np.ndarray, world: Any) -> Iterator[Run]:
        run: Callable[[int], Run] = self.model.model_copy(update={"fault": fault}).on_ranks(self.params(setting), world)
        return map(run, run_seeds(self.keys[setting : setting + 1], replicates).tolist())


def search(campaign: Campaign, stage: Stage, ranks: int) -> None:
    found, job = Configurations(campaign), int(stage.outputs[0].stem)
    cases = list(product(range(len(found.keys)), found.settings.grid))
    replicates, rows, correct = np.arange(found.settings.search_runs), [], {}
    with lockstep(ranks) as world:
        for setting, fault in (cases[n] for n in np.array_split(range(len(cases)), found.settings.jobs)[job]):
            if setting not in correct:
                correct = {setting: list(found.runs(setting, Fault(), replicates, world))}
            faulty = list(found.runs(setting, fault, replicates, world))
            if faulty[0].trace is not None:
                named = {"setting": setting, "values": found.describe(setting), "fault": str(fault), **dict(fault)}
                rows.append(named | compare_curves(correct[setting], faulty))
        if not (world and world.rank):
            parquet.write(stage.outputs[0], pa.Table.from_pylist(rows), campaign.provenance())


def choose(campaign: Campaign, stage: Stage, cores: int) -> None:
    settings = Configurations(campaign).settings
    ranked = fill_slots(pd.concat([part for part in map(pd.read_parquet, stage.inputs[1:]) if len(part)]), settings)
    if (count := (ranked["slot"] < settings.hardest).sum()) < 3:
        raise SwatheError(
            f"only {count} configuration(s) without a resolution fault change any trace, and cross-validation takes 3; "
            "add faults, strengths or settings."
        )
    shown = ranked[ranked["slot"].isin([0, count - 1])]
    curves = shown[["slot", *CURVES]].explode(CURVES).astype(dict.fromkeys(CURVES, float))
    write_table(ranked.drop(columns=CURVES), stage.outputs[0])
    write_table(curves.assign(step=curves.groupby("slot").cumcount()), stage.outputs[1])


def slots_in(stage: Stage) -> pd.DataFrame:
    ranked = pd.read_csv(stage.inputs[1]).dropna(subset="slot")
    return ranked.set_index(ranked["slot"].astype(int)).sort_index()


def trace_file(folders: Path, jobs: int, slot: int, side: str) -> Path:
    return folders / str(slot % jobs) / f"slot-{slot}-{side}.parquet"


def trace(campaign: Campaign, stage: Stage, ranks: int) -> None:
    found, slots, [folder] = Configurations(campaign), slots_in(stage), stage.outputs
    jobs = found.settings.jobs
    folder.mkdir(parents=True, exist_ok=True)
    with lockstep(ranks) as world:
        for (slot, row), side in product(slots[slots.index % jobs == int(folder.name)].iterrows(), SIDES):
            setting, replicates = int(row["setting"]), replicates_of(slot, found.settings, faulty=side == "faulty")
            fault = Fault(**{name: float(row[name]) for name in Fault.model_fields if side == "faulty"})
            traces = [run.trace for run in found.runs(setting, fault, replicates, world)]
            if not (world and world.rank):
                about = campaign.provenance() | {"fault": fault.strengths, "values": found.describe(setting)}
                path = trace_file(folder.parent, jobs, slot, side)
                write_traces(path, zip(replicates.tolist(), traces, strict=True), about)
