"""The prediction stages: files in, files out."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Table
from swathe.prediction import archive
from swathe.prediction.forest import search_share
from swathe.prediction.options import PredictionOptions
from swathe.prediction.scoring import Scoring, Test
from swathe.prediction.training import HOLDOUT, Training, held_out
from swathe.prediction.values import RunValues
from swathe.schema import at
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result, row_count, run_blocks
from swathe.surrogates.omissions import Omissions, left_out
from swathe.surrogates.samples import Samples, joined


class _Inputs:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.study = workspace, workspace.study
        assert self.study.options.prediction
        self.settings: PredictionOptions = self.study.options.prediction
        designs = self.study.options.designs
        self.train, self.tests = self.settings.training_design(designs), self.settings.test_designs(designs)
        self.omissions: dict[str, Omissions] = {}
        self.values = RunValues(self.study.space, self.settings)
        self.everything = joined(list(self.blocks(self.train)))
        samples = self.everything if self.tests else self.everything.take(~held_out(self.everything))
        seed = self.study.options.seed % 2**31
        generated = not isinstance(designs[self.train], Table)
        self.training = Training(self.study.space, samples, self.settings, seed, self.values.labels, generated)

    def blocks(self, design: str) -> Iterator[Samples]:
        """The first reading of a design also counts what is left out, and refuses too many failures."""
        path, space = self.workspace.table("runs", design), self.study.space
        omissions = None if design in self.omissions else Omissions(space, row_count(path))
        with at(f"{self.study.label}: prediction: design '{design}'"):
            for runs in run_blocks(path, space, self.settings.columns):
                yield self.values.samples(runs, omissions)
            if omissions:
                omissions.refuse_beyond(self.study.options.max_failed_share)
                self.omissions[design] = omissions


def search(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    training = _Inputs(workspace).training
    name, _, part = stage.outputs[0].stem.rpartition("-")
    [target] = [target for target in training.targets if target.name == name]
    shares = {"part": int(part), "parts": training.settings.search_jobs}
    table = search_share(training.space, training.samples, target, **shares, seed=training.seed, cores=cores)
    return {stage.part: table}


def fit(workspace: Workspace, stage: Stage, cores: int) -> None:
    training, parts = _Inputs(workspace).training, dict[str, list[pd.DataFrame]]()
    for path in stage.inputs[1:]:
        parts.setdefault(path.stem.rpartition("-")[0], []).append(read_result(workspace, path))
    predictor, tables = training.predictor(cores)
    about = workspace.provenance() | {"tables": {name: table.to_dict("list") for name, table in tables.items()}}
    forests = training.forests({name: pd.concat(found) for name, found in parts.items()}, cores)
    archive.save(stage.outputs[0], predictor, forests, about)


def score(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    inputs = _Inputs(workspace)
    predictor, about = archive.load(stage.inputs[0])
    tests = {
        name: Test(partial(inputs.blocks, name), row_count(workspace.table("designs", name))) for name in inputs.tests
    }
    if not tests:
        held = inputs.everything.take(held_out(inputs.everything))
        tests = {HOLDOUT: Test(lambda: [held], len(held))}
    forests = archive.StoredForests(stage.inputs[0]).groups()
    scoring = Scoring(predictor, inputs.training.samples, tests)
    tables = scoring.tables(forests, dict(inputs.values.unmatched()), cores)
    tables |= {name: pd.DataFrame(columns) for name, columns in about["tables"].items()}
    tables["left_out"] = left_out(inputs.omissions)
    return tables
