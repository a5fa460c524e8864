"""What figures call a parameter or an output. No result depends on it."""

from collections.abc import Mapping
from typing import Any

from swathe.errors import SwatheError
from swathe.schema import Section, at


class Label(Section):
    label: str = ""
    unit: str = ""


def split_labels(document: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Label]]:
    """The study without its labels, and those by name."""
    rest, labels = dict(document), {}
    if isinstance(outputs := document.get("outputs"), Mapping):
        del rest["outputs"]
        for name, given in outputs.items():
            with at(f"outputs.{name}"):
                labels[name] = Label.model_validate(given or {})
    if isinstance(parameters := document.get("parameters"), Mapping):
        rest["parameters"] = dict(parameters)
        for name, given in parameters.items():
            if isinstance(given, Mapping):
                with at(f"parameters.{name}"):
                    rest["parameters"][name], labels[name] = _split_parameter(given)
    return rest, {name: label for name, label in labels.items() if label.label or label.unit}


def _split_parameter(given: Mapping[str, Any]) -> tuple[Any, Label]:
    rest = {key: value for key, value in given.items() if key not in Label.model_fields}
    if "levels" in rest and len(rest) > 1:
        raise SwatheError("'levels' goes only with 'label' and 'unit'.")
    return rest.get("levels", rest), Label.model_validate({key: given[key] for key in given if key not in rest})
