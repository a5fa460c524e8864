"""A predictor that swathe 0.1.0 saved. Its estimators are in skops documents, and only their arrays are read."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from swathe.prediction.domain import Domain
from swathe.prediction.options import Outcome
from swathe.prediction.predictor import Forest, Predictor, SharedFit
from swathe.prediction.readouts import Readout
from swathe.prediction.targets import Target
from swathe.space.region import Space
from swathe.space.stored import space_from_data
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import plain
from swathe.surrogates.functions import Function, KernelSum, Network, Quadratic, Regression
from swathe.surrogates.surrogate import Surrogate
from swathe.surrogates.trees import Trees


def read_first_format(file: zipfile.ZipFile, about: Mapping[str, Any]) -> Predictor:
    space, best = space_from_data(about["space"]), _document(file.read("best.skops"))
    encoder, fits = Encoder(space, **best["scaling"], grids={}), []
    for fit in best["fits"]:
        magnifies = encoder.fine & (fit["learner"] in ("quadratic", "neural network"))
        members = [Regression(_parts(fit["learner"], model), magnifies, np.zeros(1), 1) for model in fit["members"]]
        surrogate = Surrogate(encoder, members, _trees(fit["error_model"]), None)
        fits.append(SharedFit(surrogate, {name: Readout(**data) for name, data in fit["readings"].items()}))
    targets = [Target(**target | {"outcome": Outcome(**target["outcome"])}) for target in about["targets"]]
    forests = {
        target.name: partial(_forest, file.read(member), space, target)
        for target in targets
        if (member := f"forests/{target.name}") in file.namelist()
    }
    domain = Domain(space, about["ranges"], list(about["gaps"].items()), [])
    return Predictor(domain, targets, about["learners"], fits, forests, {})


def _parts(learner: str, model: Any) -> list[Function]:
    match learner:
        case "quadratic":
            return [Quadratic(model.steps[1][1].coef_.T, model.steps[1][1].intercept_)]
        case "Gaussian process":
            weights = model.dual_coef_.reshape(len(model.X_fit_), -1)
            return [KernelSum("Matern 5/2", model.kernel.length_scale, model.X_fit_, weights)]
        case "neural network":
            return [Network(model.coefs_, model.intercepts_)]
        case "boosted trees":
            return list(map(Trees.of_boosting, model.estimators_))
    return [_trees(model)]


def _trees(forest: Any) -> Trees:
    return Trees.of_trees([estimator.tree_ for estimator in forest.estimators_])


def _forest(data: bytes, space: Space, target: Target) -> Forest:
    """Its inputs were multiplied by powers of two that brought each parameter's smallest usual value near 1."""
    trees, none = _trees(model := _document(data)), np.zeros(0)
    forest = (
        Forest.of_classes(trees, model.classes_, target, none) if hasattr(model, "classes_") else Forest(trees, none)
    )
    sizes = np.abs(plain(space, space.at_quantiles(np.linspace([0.0] * len(space.names), 1, 33))))
    units = 2.0 ** np.floor(np.log2(np.where(sizes > 1e-12 * sizes.max(axis=0), sizes, 1).min(axis=0).clip(max=1)))
    return forest._replace(
        trees=replace(forest.trees, thresholds=forest.trees.thresholds * units[forest.trees.columns])
    )


def _document(data: bytes) -> Any:
    """With each object as a bare holder of its attributes."""
    file = zipfile.ZipFile(io.BytesIO(data))

    def read(node: dict[str, Any]) -> Any:
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "NdArrayNode" if "file" in node:
                return np.load(io.BytesIO(file.read(node["file"])))
            case "ListNode" | "TupleNode":
                return list(map(read, node["content"]))
            case "DictNode":
                return {key: read(part) for key, part in node["content"].items()}
            case "ObjectNode" if node.get("content", {}).get("__loader__") == "DictNode":
                return SimpleNamespace(**read(node["content"]))
            case "TreeNode":
                state = read(node["content"])
                nodes = {name: state["nodes"][name] for name in ("feature", "threshold")}
                nodes |= {f"children_{side}": state["nodes"][f"{side}_child"] for side in ("left", "right")}
                return SimpleNamespace(**nodes, value=state["values"])
        return None

    return read(json.loads(file.read("schema.json")))
