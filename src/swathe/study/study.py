"""A validated study."""

import math
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from swathe.design.kinds import MAX_CHUNKS, Adaptive, Posterior, Runs, Saltelli
from swathe.errors import SwatheError
from swathe.files.digests import digest, file_digest
from swathe.models.base import Model, UserModel
from swathe.models.command import CommandModel
from swathe.models.series import SeriesOptions
from swathe.models.shipping import Parcel
from swathe.models.user_values import as_plain_data
from swathe.space.expressions import Columns, names_in, parse
from swathe.space.keys import Keys, setting_keys
from swathe.space.nesting import named_in
from swathe.space.region import Space
from swathe.study.probe import Probe
from swathe.study.schema import StudyFile
from swathe.study.spaces import Inputs
from swathe.verification.options import TRACED_RUNS

MAX_RUNS = 100_000_000  # In one design.


@dataclass(frozen=True)
class Study:
    name: str
    path: Path | None  # None for a study that was given as a dict.
    document: dict[str, Any]  # As written, for provenance.
    options: StudyFile
    inputs: Inputs
    probe: Probe | None = None
    needs_packed_series: bool = False  # Whether a stored run counts only if it has them.

    @property
    def label(self) -> str:
        return str(self.path or self.name)

    def command(self, name: str) -> str:
        """For messages: how to call one of swathe's commands on this study."""
        return f"swathe {name} {shlex.quote(str(self.path))}" if self.path else f"campaign.{name}()"

    @property
    def compares_traces(self) -> bool:
        options, compare = self.options, self.options.verification.compare
        return bool(compare and compare.by_traces(options.designs, options.model, self.inputs.files, self.space))

    @property
    def compared_replicates(self) -> int:
        compare = self.options.verification.compare
        assert compare
        if self.compares_traces:
            return compare.runs or TRACED_RUNS
        design = compare.chosen_design(self.options.designs)
        return compare.replicates(self.estimated_rows(design), self.replicates(design))

    @property
    def records_traces(self) -> bool:
        """Whether a probe stands in for the outputs, so that a failed run must stop the work."""
        return bool(self.probe and self.probe.keep)

    @cached_property
    def packed_series(self) -> str:
        """For a comparison of outputs, the name under which every run stores all its series. Otherwise empty."""
        if not self.options.verification.compare or self.records_traces or self.compares_traces:
            return ""
        return f"(all series {digest(sorted(self.options.outputs))})"

    @property
    def stored_series(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.options.series.keep, self.packed_series])))

    @cached_property
    def wanted_series(self) -> SeriesOptions:
        """What a stored run must have, and its tables show."""
        series = self.options.series
        return series.model_copy(update={"keep": self.stored_series}) if self.needs_packed_series else series

    def probed(self, probe: Probe) -> "Study":
        if not probe.keep:
            return replace(self, probe=probe)
        options = self.options.model_copy(update={"outputs": [], "series": SeriesOptions(keep=list(probe.keep))})
        space = replace(self.space, parameters={**self.space.parameters, **probe.varied})
        return replace(self, options=options, inputs=replace(self.inputs, space=space), probe=probe)

    @property
    def space(self) -> Space:
        return self.inputs.space

    @cached_property
    def model(self) -> Model:
        if self.probe:
            return self.probe.model
        if self.options.model is None:
            raise SwatheError(f"{self.label}: this study has no model; its runs were made elsewhere.")
        return self.spelt(self.options.model)

    def spelt(self, model: Model) -> Model:
        """A model gets values in the study's shapes, and a program gets levels as a PICT or ACTS file writes them."""
        if self.inputs.nesting.lengths and isinstance(model, UserModel):
            model = model.nested_as(self.inputs.nesting)
        spellings = self.space.spellings() if isinstance(model, CommandModel) else {}
        return model.spelling(spellings) if spellings and isinstance(model, CommandModel) else model

    @property
    def known_files(self) -> list[Path]:
        """Those that count by their content whether or not the model opens them."""
        return [
            *self.model.sources().values(),
            *(path for paths in self.inputs.files.values() for path in paths.values()),
        ]

    @property
    def simulated(self) -> list[str]:
        """The designs whose rows are known before their runs start, in order, with those from the posterior last."""
        made = [name for name, design in self.options.designs.items() if not isinstance(design, Runs | Adaptive)]
        return sorted(made, key=self.forecasts.__contains__)

    @property
    def adaptive(self) -> dict[str, Adaptive]:
        return {name: design for name, design in self.options.designs.items() if isinstance(design, Adaptive)}

    @property
    def samples(self) -> list[str]:
        """The designs that wait for no runs."""
        return [name for name in self.options.designs if name not in (*self.forecasts, *self.adaptive)]

    @property
    def makes_runs(self) -> bool:
        return bool(self.simulated or self.adaptive or self.round_sizes)

    def withheld_from(self, design: str) -> list[str]:
        """The designs whose settings an adaptive one must neither choose nor learn from. A test has to stay unseen."""
        designs, prediction = self.options.designs, self.options.prediction
        tested = prediction and prediction.training_design(designs) == design
        return list(
            dict.fromkeys(
                [*designs[design].exclude, *(prediction.test_designs(designs) if tested and prediction else ())]
            )
        )

    @property
    def forecasts(self) -> list[str]:
        """The designs that are drawn from the posterior."""
        return [name for name, design in self.options.designs.items() if isinstance(design, Posterior)]

    @property
    def round_sizes(self) -> list[int]:
        """The runs in each round of its calibration."""
        return self.options.calibration.round_sizes if self.options.calibration else []

    @property
    def observed_series(self) -> list[str]:
        return self.options.calibration.series if self.options.calibration else []

    @cached_property
    def calibrated_space(self) -> Space:
        """The data were observed under the baseline of any policy."""
        return self.options.scenarios.at_baseline(self.space) if self.options.scenarios else self.space

    @property
    def known_outputs(self) -> list[str] | None:
        """None where only the runs can tell."""
        model, series = self.options.model, self.options.series
        # A reduction may take the name of its series, in place of the last value.
        given = [
            name
            for name in (model and model.known_outputs()) or ()
            if name not in series.reduce or name not in series.needed
        ]
        return [*(self.options.outputs or given), *series.reduce] if self.options.outputs or given else None

    def replicates(self, design: str) -> int:
        return self.options.designs[design].replicates or self.options.replicates

    @property
    def helpers(self) -> frozenset[str]:
        """The values that feed derived ones, and the fixed ones in constraints, which the model need not take."""
        feeding = [name for text in self.options.derived.values() for name in names_in(parse(text))]
        limiting = [name for text in self.options.constraints for name in names_in(parse(text))]
        compared = ["graph"] if self.options.verification.compare else []  # The comparison itself reads it.
        used = {*feeding, *compared, *(name for name in limiting if name not in self.space.parameters)}
        entered = {name for name, value in self.inputs.fixed.items() if any(named_in({name: value}, n) for n in used)}
        return frozenset(used | entered)

    def policy_of(self, design: str) -> str | None:
        """The parameter at each of whose levels the design's settings are run."""
        scenarios, options = self.options.scenarios, self.options.designs[design]
        return scenarios.by if scenarios and not isinstance(options, Runs | Saltelli | Adaptive) else None

    def estimated_rows(self, design: str) -> int:
        rows, policy = self.options.designs[design].estimated_rows(self.space), self.policy_of(design)
        return int(min(rows * self.space.part([policy]).box_size, self.space.box_size)) if policy else rows

    def chunks(self, design: str) -> int:
        runs = self.estimated_rows(design) * self.replicates(design)
        return self.options.designs[design].chunks or self.chunks_for(runs)

    def chunks_for(self, runs: int) -> int:
        """Unless the study says otherwise, a larger campaign gets both more chunks and longer ones."""
        return self.options.execution.chunks or min(max(1, round(math.sqrt(runs) / 32)), MAX_CHUNKS)

    @cached_property
    def file_contents(self) -> dict[str, dict[str, str]]:
        return {
            name: {text: f"file {file_digest(path)}" for text, path in paths.items()}
            for name, paths in self.inputs.files.items()
        }

    @cached_property
    def constants(self) -> dict[str, Any]:
        """The values that every run shares, the model's defaults included, with files by content."""
        defaults = self.options.model.defaults() if self.options.model else {}
        values = {
            name: value for name, value in defaults.items() if name not in (*self.space.names, *self.space.derived)
        }
        if shapes := self.inputs.nesting.lengths:  # The same values in another shape are another input.
            values["(shapes)"] = dict(shapes)
        return values | as_plain_data(_replace_files(self.inputs.fixed, self.file_contents))

    def keys(self, columns: Columns) -> Keys:
        """What identifies each setting in the store."""
        added: dict[str, object] = {"(probe)": self.probe.name} if self.probe else {}
        if common := self.space.common_seeds:  # Its runs have other seeds than those of the same values without.
            added["(common seeds)"] = list(common)
        return self._keys(columns, added, ())

    def seed_keys(self, columns: Columns) -> Keys:
        """What each setting's seeds are made from."""
        common = set(self.space.common_seeds)
        following = [name for name, expression in self.space.derived.items() if common & set(names_in(expression))]
        return self._keys(columns, {}, [*common, *following, *(self.probe.varied if self.probe else ())])

    def _keys(self, columns: Columns, added: dict[str, object], omitted: Collection[str]) -> Keys:
        values = _replace_file_columns(self.space.with_derived(columns), self.file_contents)
        kept = {name: column for name, column in values.items() if name not in omitted}
        kept = kept or {"(no parameter)": np.zeros(len(columns[self.space.names[0]]))}
        return setting_keys(kept, self.constants | added, str(self.options.seed))

    @property
    def fixed_for_model(self) -> dict[str, Any]:
        return _replace_files(self.inputs.fixed, self._file_paths)

    @cached_property
    def fixed_parcel(self) -> Parcel | None:
        """None where no fixed value is of a kind that can be changed."""
        values = self.fixed_for_model
        return None if all(isinstance(value, str | int | float | None) for value in values.values()) else Parcel(values)

    def fixed_is_current(self) -> bool:
        """Whether the objects under `fixed` are as they were when the study was read."""
        return not self.fixed_parcel or self.fixed_parcel.holds(self.fixed_for_model)

    def columns_for_model(self, columns: Columns) -> Columns:
        return _replace_file_columns(self.space.with_derived(columns), self._file_paths)

    def params_for(self, columns: Columns, row: int) -> dict[str, Any]:
        values = self.fixed_for_model | {
            name: column[row : row + 1].item() for name, column in self.columns_for_model(columns).items()
        }
        return {name: value for name, value in values.items() if name not in self.helpers or self.model.takes(name)}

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
