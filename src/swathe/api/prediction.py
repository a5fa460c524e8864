"""Predictions from a saved fit."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swathe.errors import SwatheError, suggest
from swathe.files.tables import TableSource, describe_source, fold, read_sheet
from swathe.prediction import archive
from swathe.schema import at
from swathe.space.frames import read_any_settings, to_frame
from swathe.stages.declarations import stages_of
from swathe.workflow.config import workspaces_for


def predict(
    fit: str | os.PathLike[str],
    settings: TableSource | None = None,
    *,
    values: Mapping[str, Any] | None = None,
    learner: str | None = None,
    results: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """What the model will do at new settings: a row for each, with the parameters and then the answers.

    `fit` is a study file whose workflow has run, or the `predictor.zip` that it saved. `settings` is a table or a
    mapping from each parameter to one value or a list, and `values` are set in every row. The column `outside` says
    why a setting lies outside the studied space, where no measured score applies.
    """
    predictor, _ = archive.load(_saved_fit(Path(fit), Path(results) if results else None))
    space, values = predictor.space, dict(values or {})
    names = {fold(name): name for name in space.names}
    given = [*values, *(settings if isinstance(settings, Mapping) else ())]
    for name in given:
        if fold(name) not in names:
            raise SwatheError(f"the fit has no parameter '{name}'. {suggest(name, space.names)}")
        if len(names) == len(space.names) and [fold(other) for other in given].count(fold(name)) > 1:
            raise SwatheError(f"'{name}' is given twice.")
        if np.ndim(values.get(name, 0)):
            raise SwatheError(f"values: '{name}' takes one value; put lists in the settings.")
    if settings is None or isinstance(settings, Mapping):
        absent = [name for key, name in names.items() if key not in map(fold, given)]
        if absent:
            raise SwatheError(f"every parameter needs a value, and there is none for {', '.join(absent)}.")
    with at(describe_source(settings := {} if settings is None else settings)):
        sheet = read_sheet(settings, space.names)
        own = {name: name if name in space.parameters else names[fold(name)] for name in values}
        cells = sheet.cells.assign(**{sheet.find(own[name]) or own[name]: value for name, value in values.items()})
        columns = read_any_settings(replace(sheet, cells=cells), space)
    return pd.concat([to_frame(space, columns), predictor.answers(columns, learner)], axis=1)


def _saved_fit(path: Path, results: Path | None) -> Path:
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return path
    stages = stages_of(workspaces_for(path, results)[0])
    if "fit" not in stages:
        raise SwatheError(f"{path} has no 'prediction' section; add one and run the campaign.")
    saved = stages["fit"].outputs[0]
    if not saved.exists():
        raise SwatheError(f"there is no fit at {saved}; run the campaign first, or name the results folder.")
    if not stages["fit"].stamp.exists():
        raise SwatheError(
            f"{path}, its model or swathe has changed since the fit was made. Run the campaign again, or name {saved} "
            "itself to use the old fit."
        )
    return saved
