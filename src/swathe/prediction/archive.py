"""A predictor in one file: a zip of JSON and of skops documents, which load without running any code of theirs."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from swathe.errors import SwatheError
from swathe.files.atomic import replacing
from swathe.files.provenance import checked
from swathe.prediction.best import Reading, SharedFit
from swathe.prediction.bounds import Bound, Bounds
from swathe.prediction.domain import Domain
from swathe.prediction.forest import Forest
from swathe.prediction.labels import LabelReading
from swathe.prediction.magnitudes import Units
from swathe.prediction.options import Outcome
from swathe.prediction.predictor import Predictor
from swathe.prediction.targets import Target
from swathe.space.stored import space_from_data, space_to_data
from swathe.surrogates.features import Scaling
from swathe.surrogates.support import Support

# What the candidates hold beyond scikit-learn's estimators and numpy's arrays. All are plain containers.
TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process.kernels.Matern",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
]
GROUP_BYTES = 2**28


def save(path: Path, predictor: Predictor, forests: Iterable[tuple[str, Forest]], about: Mapping[str, Any]) -> None:
    """Forests are written as they come, so that only a few are in memory. `about` is provenance and tables."""
    fits = [vars(fit) | {"readings": {n: vars(r) for n, r in fit.readings.items()}} for fit in predictor.fits]
    described = {
        "space": space_to_data(predictor.space),
        "ranges": predictor.domain.ranges,
        "gaps": predictor.domain.lacking,
        "supports": [(outcomes, support.to_data()) for outcomes, support in predictor.domain.supports],
        "targets": list(map(asdict, predictor.targets)),
        "learners": predictor.learners,
        "ranked": [(column, knots.tolist()) for column, knots in predictor.ranked.items()],
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("about.json", json.dumps({**about, **described}, default=str))
        file.writestr("best.skops", skops.io.dumps({"scaling": vars(predictor.scaling), "fits": fits}))
        for name, forest in forests:
            file.writestr(f"forests/{name}", skops.io.dumps(forest))


def load(path: Path) -> tuple[Predictor, dict[str, Any]]:
    about = checked(json.loads(_member(path, "about.json")), path)
    best = _document(path, "best.skops")
    fits = [
        SharedFit(**fit | {"readings": {name: _reading(data) for name, data in fit["readings"].items()}})
        for fit in best["fits"]
    ]
    space, scaling = space_from_data(about["space"]), Scaling(**best["scaling"])
    targets = list(map(_target, about["targets"]))
    ranked = {column: np.array(knots) for column, knots in about.get("ranked", ())}
    supports = [(outcomes, Support.from_data(space, data)) for outcomes, data in about.get("supports", ())]
    lacking = list(about["gaps"].items()) if isinstance(about["gaps"], dict) else about["gaps"]
    domain = Domain(space, about["ranges"], lacking, supports)
    return Predictor(space, domain, targets, about["learners"], scaling, fits, StoredForests(path), ranked), about


def _reading(data: dict[str, Any]) -> Reading | LabelReading:
    return Reading(**data) if "column" in data else LabelReading(**data)


def _target(data: dict[str, Any]) -> Target:
    """A fit of the first format lacks the keys after `note`."""
    return Target(
        Outcome(**data["outcome"] | {"cuts": tuple(data["outcome"]["cuts"])}),
        tuple(data["edges"]),
        tuple(data["counts"]),
        data["note"],
        tuple(data.get("names", ())),
        Bounds(*(Bound(*bound) for bound in data.get("bounds", ()))),
        Units(*data.get("units", ())),
        data.get("limit", np.inf),
    )


class StoredForests(Mapping[str, Forest]):
    def __init__(self, path: Path) -> None:
        self._path = path
        with zipfile.ZipFile(path) as file:
            members = [member for member in file.infolist() if member.filename.startswith("forests/")]
        self._sizes = {member.filename.removeprefix("forests/"): member.file_size for member in members}

    def __getitem__(self, name: str) -> Forest:
        if name not in self._sizes:
            raise KeyError(name)
        return _document(self._path, f"forests/{name}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def groups(self) -> Iterator[dict[str, Forest]]:
        """As many at a time as fit in a bounded memory. Each group is emptied when the next is asked for."""
        group: dict[str, Forest] = {}
        for name, size in self._sizes.items():
            if group and size + sum(map(self._sizes.__getitem__, group)) > GROUP_BYTES:
                yield group
                group.clear()
            group[name] = self[name]
        if group:
            yield group


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as file:
            return file.read(name)
    except (zipfile.BadZipFile, KeyError):
        raise SwatheError(f"{path} is not a predictor that swathe saved, or it is damaged.") from None


def _document(path: Path, name: str) -> Any:
    try:
        return skops.io.loads(_member(path, name), trusted=TRUSTED)
    except UntrustedTypesFoundException as error:
        raise SwatheError(f"{path} holds more than a fit, and was not loaded. {error}") from None
