"""The space that a study describes, and the input files that its values name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.expressions import Scalar
from swathe.schema import ExistingPath, Section, at, refuse_unknown_keys
from swathe.sources import file_digest
from swathe.space.feasibility import require_satisfiable
from swathe.space.region import Space, read_constraint, read_space
from swathe.study.documents import read_yaml
from swathe.study.schema import SpaceFile, StudyFile


class InputFile(Section):
    """A value written as {file: path}. The model gets the full path, and runs know the file by its content."""

    file: ExistingPath


@dataclass(frozen=True)
class Inputs:
    space: Space
    fixed: dict[str, Any]
    files: dict[str, dict[str, Path]]  # By parameter, each file's name as written and its path.
    seed: int


def read_inputs(settings: SpaceFile, folder: Path) -> Inputs:
    files: dict[str, dict[str, Path]] = {}

    def named(key: str, name: str, value: Any) -> Any:
        if not (isinstance(value, Mapping) and "file" in value):
            return value
        with at(f"{key}.{name}"):
            path = InputFile.model_validate(value, context={"folder": folder}).file
            if not path.is_file():
                raise SwatheError(f"'{value['file']}' is a folder, not a file.")
        files.setdefault(name, {})[str(value["file"])] = path
        return str(value["file"])

    fixed = {name: named("fixed", name, value) for name, value in settings.fixed.items()}
    parameters = {
        name: [named("parameters", name, level) for level in given] if isinstance(given, list) else given
        for name, given in settings.parameters.items()
    }
    for name, paths in files.items():
        if len(paths) > 1 and len(set(map(file_digest, paths.values()))) < len(paths):
            raise SwatheError(f"parameters.{name}: two of these files have the same content; drop one.")
    space = _space_in_file(settings, fixed) if settings.space else read_space(parameters, settings.constraints, fixed)
    for name in fixed:
        if name in space.parameters:
            raise SwatheError(f"fixed.{name}: '{name}' is also a parameter; keep it in one place.")
    require_satisfiable(space)
    return Inputs(space, fixed, files, settings.seed)


def _space_in_file(settings: SpaceFile, fixed: Mapping[str, Any]) -> Space:
    from swathe.space.formats.read import read_model_file

    if settings.parameters:
        raise SwatheError("space: the parameters come from this file, so drop the key 'parameters'.")
    assert settings.space
    with at(f"space: {settings.space.name}"):
        space = read_model_file(settings.space)
    constants = {name: value for name, value in fixed.items() if isinstance(value, Scalar)}
    more = [read_constraint(text, space.parameters, constants) for text in settings.constraints]
    return replace(space, constraints=[*space.constraints, *more])


def load_inputs(source: Path | Mapping[str, Any]) -> Inputs:
    """The space in a study, which need not name a model, or in an ACTS or PICT file."""
    if isinstance(source, Mapping):
        with at("space"):
            return _inputs_in(source if {"parameters", "space"} & set(source) else {"parameters": source}, Path())
    with at(source):
        if source.suffix.lower() in (".yaml", ".yml", ".json"):
            return _inputs_in(read_yaml(source), source.parent)
        from swathe.space.formats.read import read_model_file

        require_satisfiable(space := read_model_file(source))
        return Inputs(space, {}, {}, SpaceFile().seed)


def _inputs_in(document: Mapping[str, Any], folder: Path) -> Inputs:
    refuse_unknown_keys(document, StudyFile.model_fields)
    own = {key: value for key, value in document.items() if key in SpaceFile.model_fields}
    return read_inputs(SpaceFile.model_validate(own, context={"folder": folder}), folder)
