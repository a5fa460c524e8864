"""A validated study."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from swathe.design.kinds import MAX_CHUNKS, Runs, Saltelli
from swathe.errors import SwatheError, suggest
from swathe.files.digests import file_digest
from swathe.models.base import Model, UserModel
from swathe.models.command import CommandModel
from swathe.schema import at
from swathe.space.columns import refuse_reserved
from swathe.space.expressions import Columns, names_in, parse
from swathe.space.keys import Keys, setting_keys
from swathe.space.region import Space
from swathe.study.documents import read_yaml
from swathe.study.schema import StudyFile
from swathe.study.spaces import Inputs, read_inputs

MAX_RUNS = 100_000_000  # In one design.


@dataclass(frozen=True)
class Study:
    path: Path
    document: dict[str, Any]  # As written, for provenance.
    settings: StudyFile
    inputs: Inputs

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def space(self) -> Space:
        return self.inputs.space

    @property
    def model(self) -> Model:
        if self.settings.model is None:
            raise SwatheError(f"{self.path}: this study has no model; its runs were made elsewhere.")
        return self.spelt(self.settings.model)

    def spelt(self, model: Model) -> Model:
        """A program is given each level as the study's PICT or ACTS file writes it."""
        spellings = self.space.spellings() if isinstance(model, CommandModel) else {}
        return model.spelling(spellings) if spellings and isinstance(model, CommandModel) else model

    def known_files(self, model: Model) -> list[Path]:
        """Those that count by their content whether or not the model opens them."""
        return [*model.sources().values(), *(path for paths in self.inputs.files.values() for path in paths.values())]

    @property
    def simulated(self) -> list[str]:
        """The designs whose runs swathe makes, in the order written."""
        return [name for name, design in self.settings.designs.items() if not isinstance(design, Runs)]

    @property
    def known_outputs(self) -> list[str] | None:
        """None where only the runs can tell."""
        model, series = self.settings.model, self.settings.series
        # A reduction may take the name of its series, in place of the last value.
        given = [
            name
            for name in (model and model.known_outputs()) or ()
            if name not in series.reduce or name not in series.needed
        ]
        return [*(self.settings.outputs or given), *series.reduce] if self.settings.outputs or given else None

    def replicates(self, design: str) -> int:
        return self.settings.designs[design].replicates or self.settings.replicates

    @property
    def helpers(self) -> frozenset[str]:
        """The values that feed derived ones, and the fixed ones in constraints, which the model need not take."""
        feeding = [name for text in self.settings.derived.values() for name in names_in(parse(text))]
        limiting = [name for text in self.settings.constraints for name in names_in(parse(text))]
        return frozenset([*feeding, *(name for name in limiting if name not in self.space.parameters)])

    def chunks(self, design: str) -> int:
        """Unless the study says otherwise, a larger campaign gets both more chunks and longer ones."""
        settings = self.settings.designs[design]
        if chosen := settings.chunks or self.settings.execution.chunks:
            return chosen
        runs = settings.estimated_rows(self.space) * self.replicates(design)
        return min(max(1, math.ceil(math.sqrt(runs) / 32)), MAX_CHUNKS)

    @cached_property
    def file_contents(self) -> dict[str, dict[str, str]]:
        return {
            name: {text: f"file {file_digest(path)}" for text, path in paths.items()}
            for name, paths in self.inputs.files.items()
        }

    @property
    def constants(self) -> dict[str, Any]:
        """The values that every run shares, the model's defaults included, with files by content."""
        defaults = self.settings.model.defaults() if self.settings.model else {}
        values = {
            name: value for name, value in defaults.items() if name not in (*self.space.names, *self.space.derived)
        }
        return values | _replace_files(self.inputs.fixed, self.file_contents)

    def keys(self, columns: Columns) -> Keys:
        """What identifies each setting in the store."""
        values = _replace_file_columns(self.space.with_derived(columns), self.file_contents)
        return setting_keys(values, self.constants, str(self.settings.seed))

    @property
    def fixed_for_model(self) -> dict[str, Any]:
        return _replace_files(self.inputs.fixed, self._file_paths)

    def columns_for_model(self, columns: Columns) -> Columns:
        return _replace_file_columns(self.space.with_derived(columns), self._file_paths)

    def params_for(self, model: Model, columns: Columns, row: int) -> dict[str, Any]:
        values = self.fixed_for_model | {
            name: own[row : row + 1].item() for name, own in self.columns_for_model(columns).items()
        }
        return {name: value for name, value in values.items() if name not in self.helpers or model.takes(name)}

    @property
    def _file_paths(self) -> dict[str, dict[str, str]]:
        return {name: {text: str(path) for text, path in paths.items()} for name, paths in self.inputs.files.items()}


def _replace_files(values: Mapping[str, Any], files: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    return {name: files[name][value] if name in files else value for name, value in values.items()}


def _replace_file_columns(columns: Columns, files: Mapping[str, Mapping[str, str]]) -> Columns:
    return {
        name: np.array([files[name].get(value, value) for value in values], object) if name in files else values
        for name, values in columns.items()
    }


def refuse_too_many_runs(rows: int, replicates: int) -> None:
    if rows * replicates > MAX_RUNS:
        raise SwatheError(
            f"{rows:,} rows x {replicates:,} replicates make {rows * replicates:,} runs, and the limit is "
            f"{MAX_RUNS:,}; use fewer of either."
        )


def load_study(path: Path) -> Study:
    with at(path):
        document = read_yaml(path)
        settings = StudyFile.model_validate(document, context={"folder": path.parent})
        study = Study(path, document, settings, read_inputs(settings, path.parent))
        _check_names(study)
        _check_designs(study)
        _check_model(study)
        check_analyses(study, study.known_outputs)
        if detector := settings.verification.detector:
            with at("verification.detector"):
                detector.check(settings.designs, settings.model)
        if compare := settings.verification.compare:
            with at("verification.compare"):
                compare.check(settings.designs, settings.model, study.inputs.files)
                _check_values(study, compare.candidate, spare=settings.fixed)
                for model in (study.model, compare.candidate):
                    model.check_replicates()
    return study


def check_analyses(study: Study, outputs: list[str] | None) -> None:
    for key, own in (("prediction", study.settings.prediction), ("sensitivity", study.settings.sensitivity)):
        if own:
            with at(key):
                own.check(study.settings.designs, outputs, study.space)


def _check_names(study: Study) -> None:
    settings = study.settings
    groups = {
        "parameters": study.space.names,
        "fixed": study.inputs.fixed,
        "derived": settings.derived,
        "outputs": settings.outputs,
        "series.reduce": settings.series.reduce,
    }
    for key, names in groups.items():
        refuse_reserved(names, f"{key}:")
    outputs = study.known_outputs or list(settings.series.reduce)
    for name in outputs:
        if name in (*study.space.names, *settings.derived) or outputs.count(name) > 1:
            raise SwatheError(f"outputs: two columns would be named '{name}'; rename one.")


def _check_designs(study: Study) -> None:
    designs = study.settings.designs
    if len({name.lower() for name in designs}) < len(designs):
        raise SwatheError("designs: two names differ only in letter case, which some file systems ignore; rename one.")
    for name, design in designs.items():
        with at(f"designs.{name}"):
            _require_known(design.builds_on, designs, "there is no design")
            design.check(study.space)
            refuse_too_many_runs(design.estimated_rows(study.space), study.replicates(name))
            if isinstance(design, Saltelli) and study.replicates(name) < 2:
                raise SwatheError(
                    "a saltelli design needs 'replicates' of 2 or more, to measure the noise that it subtracts."
                )
    try:
        TopologicalSorter({name: design.builds_on for name, design in designs.items()}).prepare()
    except CycleError as error:
        raise SwatheError(f"designs: {' needs '.join(error.args[1])}; drop one 'exclude' or 'extend'.") from None


def _check_model(study: Study) -> None:
    settings = study.settings
    if settings.model is None:
        if study.simulated:
            raise SwatheError(
                f"model: this key is required to run the design '{study.simulated[0]}'. "
                "A table of runs made elsewhere is {kind: runs, path: ...}."
            )
        return
    _check_values(study, settings.model)
    if any(study.replicates(design) > 1 for design in study.simulated):
        with at("replicates"):
            settings.model.check_replicates()
    _require_known(settings.outputs, settings.model.known_outputs(), "outputs: the model has no output")
    _require_known(settings.series.needed, settings.model.known_series(), "series: the model has no series")


def _check_values(study: Study, model: Model, spare: Collection[str] = ()) -> None:
    """`spare` values are those of another model, which this one need not take."""
    settings = study.settings
    values: dict[str, list[Any]] = {name: parameter.extremes() for name, parameter in study.space.parameters.items()}
    keys = {name: f"parameters.{name}" for name in values} | {name: f"fixed.{name}" for name in settings.fixed}
    if settings.derived:  # Their extremes are unknown, so a sample stands in.
        shares = np.random.default_rng(0).random((256, len(values)))
        sample = study.space.with_derived(study.space.at_quantiles(shares))
        values |= {name: sample[name][study.space.valid(sample)][:32].tolist() for name in settings.derived}
        keys |= {name: f"derived.{name}" for name in settings.derived}
    values |= {name: [value] for name, value in study.fixed_for_model.items()}
    for name, paths in study.inputs.files.items():  # As paths, which tells them from plain text.
        values[name] = (
            [paths.get(value, value) for value in values[name]] if name in study.space.names else [*paths.values()]
        )
    model.check(values, keys, {*study.helpers, *spare} if isinstance(model, UserModel) else study.helpers)


def _require_known(names: Iterable[str], known: Collection[str] | None, complaint: str) -> None:
    for name in names:
        if known is not None and name not in known:
            raise SwatheError(f"{complaint} '{name}'. {suggest(name, known)}")
