"""From a file or a dict to a study, refusing all that can be refused before a run is paid for."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from swathe.adaptive.goals import check_goal
from swathe.design.kinds import Posterior, Saltelli
from swathe.errors import SwatheError, suggest
from swathe.models.base import Model, UserModel
from swathe.models.shipping import UNSENDABLE, Parcel
from swathe.models.user_values import as_plain_data
from swathe.schema import at
from swathe.space.columns import refuse_reserved
from swathe.study.documents import read_yaml, without_blanks
from swathe.study.labels import split_labels
from swathe.study.schema import NO_DESIGNS, StudyFile
from swathe.study.spaces import read_inputs
from swathe.study.study import Study, refuse_too_many_runs


def load_study(path: Path, name: str | None = None) -> Study:
    with at(path):
        return _checked(name or path.stem, path, read_yaml(path), path.parent)


def study_from(document: Mapping[str, Any], name: str, folder: Path) -> Study:
    """`folder` is where its paths start from."""
    with at(name):
        for key, value in fixed.items() if isinstance(fixed := document.get("fixed"), Mapping) else ():
            try:
                Parcel(value)
            except UNSENDABLE as error:
                raise SwatheError(
                    f"fixed.{key}: cannot be sent to the processes that make the runs: {error}."
                ) from None
        study = _checked(name, None, without_blanks(document), folder)
    _ = study.constants, study.fixed_parcel  # Both now, so that runs' keys and values are of one moment.
    return study


def _checked(name: str, path: Path | None, document: dict[str, Any], folder: Path) -> Study:
    unlabelled, labels = split_labels(document)
    options = StudyFile.model_validate(unlabelled, context={"folder": folder})
    study = Study(
        name,
        path,
        document if path else as_plain_data(document, named=True),
        options,
        read_inputs(options, folder, labels),
    )
    _check_names(study)
    if options.scenarios:
        with at("scenarios"):
            options.scenarios.check_names(None, study.space)
    _check_designs(study)
    _check_calibration(study)
    _check_model(study)
    check_analyses(study, study.known_outputs)
    if detector := options.verification.detector:
        with at("verification.detector"):
            detector.check(options.designs, options.model)
    if compare := options.verification.compare:
        with at("verification.compare"):
            compare.check(options.designs, options.model, study.inputs.files, study.space)
            _check_values(study, compare.candidate, spare=study.inputs.fixed)
            for model in (study.model, compare.candidate):
                model.check_replicates()
    return study


def check_analyses(study: Study, outputs: list[str] | None) -> None:
    for name, design in study.adaptive.items():
        with at(f"designs.{name}"):
            check_goal(design.goal, study.space, outputs)
    for key in ("calibration", "scenarios", "prediction", "sensitivity"):
        if section := getattr(study.options, key):
            with at(key):
                section.check(study.options.designs, outputs, study.space)


def _check_names(study: Study) -> None:
    options = study.options
    groups = {
        "parameters": [*study.space.names, *study.inputs.nesting.lengths],
        "fixed": study.inputs.fixed,
        "derived": options.derived,
        "outputs": options.outputs,
        "series.reduce": options.series.reduce,
    }
    for key, names in groups.items():
        refuse_reserved(names, f"{key}:")
    outputs = study.known_outputs or list(options.series.reduce)
    for name in outputs:
        if name in study.space.inputs or outputs.count(name) > 1:
            raise SwatheError(f"outputs: two columns would be named '{name}'; rename one.")


def _check_designs(study: Study) -> None:
    options, designs = study.options, study.options.designs
    analyses = options.prediction, options.sensitivity, options.scenarios
    if any([*analyses, options.verification.compare, options.verification.detector]) and not designs:
        forecast = "designs: to compare policies on the posterior, add forecast: {kind: posterior, size: 100}."
        raise SwatheError(forecast if options.scenarios and options.calibration else NO_DESIGNS)
    if len({name.lower() for name in designs}) < len(designs):
        raise SwatheError("designs: two names differ only in letter case, which some file systems ignore; rename one.")
    for name, design in designs.items():
        with at(f"designs.{name}"):
            _require_known(design.builds_on, designs, "there is no design")
            if other := next((other for other in design.builds_on if other in study.adaptive), None):
                raise SwatheError(
                    f"'{other}' is adaptive, so its rows are not known beforehand; give it 'exclude: {name}' instead."
                )
            design.check(study.space)
            refuse_too_many_runs(study.estimated_rows(name), study.replicates(name))
            if isinstance(design, Saltelli) and study.replicates(name) < 2:
                raise SwatheError(
                    "a saltelli design needs 'replicates' of 2 or more, to measure the noise that it subtracts."
                )
    try:
        TopologicalSorter({name: design.builds_on for name, design in designs.items()}).prepare()
    except CycleError as error:
        raise SwatheError(f"designs: {' needs '.join(error.args[1])}; drop one 'exclude' or 'extend'.") from None
    for design in designs.values():
        design.link(designs)


def _check_calibration(study: Study) -> None:
    options, calibration = study.options, study.options.calibration
    for name, design in options.designs.items():
        with at(f"designs.{name}"):
            if isinstance(design, Posterior) and not calibration:
                raise SwatheError("a posterior design needs a 'calibration' section.")
            if isinstance(design, Posterior) and calibration and design.size > calibration.draws:
                raise SwatheError(
                    f"its size is more than the calibration's {calibration.draws:,} draws; raise 'draws'."
                )
            if set(design.builds_on) & set(study.forecasts):
                raise SwatheError("no design can exclude or extend a posterior design.")
    if not calibration:
        return
    if calibration.runs and not options.model:
        raise SwatheError("calibration.runs: the study has no model to run; drop this key to use its tables alone.")
    if not calibration.runs and not study.samples:
        raise SwatheError("calibration.runs: give the budget of model runs, such as 1000.")


def _check_model(study: Study) -> None:
    options = study.options
    if options.model is None:
        if made := [*study.simulated, *study.adaptive]:
            raise SwatheError(
                f"model: this key is required to run the design '{made[0]}'. "
                "A table of runs made elsewhere is {kind: runs, path: ...}."
            )
        return
    _check_values(study, options.model)
    repeats = study.round_sizes and (study.space.box_size < np.inf or study.space.common_seeds)
    if repeats or study.adaptive or any(study.replicates(design) > 1 for design in study.simulated):
        with at("replicates"):
            options.model.check_replicates()
    _require_known(options.outputs, options.model.known_outputs(), "outputs: the model has no output")
    _require_known(options.series.needed, options.model.known_series(), "series: the model has no series")


def _check_values(study: Study, model: Model, spare: Collection[str] = ()) -> None:
    """`spare` values are those of another model, which this one need not take."""
    options = study.options
    values: dict[str, list[Any]] = {name: parameter.extremes() for name, parameter in study.space.parameters.items()}
    keys = {name: f"parameters.{name}" for name in study.space.inputs}
    keys |= {name: f"fixed.{name}" for name in study.inputs.fixed}
    if study.space.derived:  # Their extremes are unknown, so a sample stands in.
        quantiles = study.space.random_points(np.random.default_rng(0), 256)
        sample = study.space.with_derived(study.space.at_quantiles(quantiles))
        values |= {name: sample[name][study.space.valid(sample)][:32].tolist() for name in study.space.derived}
        keys |= {name: f"derived.{name}" for name in options.derived}
    values |= {name: [value] for name, value in study.fixed_for_model.items()}
    for name, paths in study.inputs.files.items():  # As paths, which tells them from plain text.
        values[name] = (
            [paths.get(value, value) for value in values[name]] if name in study.space.names else [*paths.values()]
        )
    helpers = {*study.helpers, *spare} if isinstance(model, UserModel) else study.helpers
    study.spelt(model).check(values, keys, helpers)


def _require_known(names: Iterable[str], known: Collection[str] | None, complaint: str) -> None:
    for name in names:
        if known is not None and name not in known:
            raise SwatheError(f"{complaint} '{name}'. {suggest(name, known)}")
