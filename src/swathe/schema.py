"""The base of every section of a study file, and one-line messages for what is wrong in one."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from swathe.errors import SwatheError, suggest

Item = TypeVar("Item")


def refuse_unknown_keys(given: Any, known: Collection[str]) -> None:
    for key in given if isinstance(given, Mapping) else ():
        if key not in known:
            raise SwatheError(f"unknown key '{key}'. {suggest(key, known)}")


class Section(BaseModel):
    """Options that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        refuse_unknown_keys(given, cls.model_fields)
        return given

    @classmethod
    def replaced(cls, written: Mapping[str, Any] | None, folder: Path = Path(), **arguments: Any) -> Self:
        """The section as a study has it, with any key replaced by an argument that is not None."""
        given = {key: value for key, value in arguments.items() if value is not None}
        return cls.model_validate({**(written or {}), **given}, context={"folder": folder})


def folder_of(context: Any) -> Path:
    """The folder that paths are relative to: the study file's, or else the current one."""
    return Path((context or {}).get("folder", ".")).resolve()


def _existing(path: Path, info: ValidationInfo) -> Path:
    full = folder_of(info.context) / path.expanduser()
    if not full.exists():
        near = [item.name for item in full.parent.iterdir()] if full.parent.is_dir() else []
        raise SwatheError(f"'{path}' does not exist (paths are relative to the study file). {suggest(path.name, near)}")
    return full


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise SwatheError(f"expected a number, not {str(value).lower()}")
    return value


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise SwatheError("this name becomes a file name; use letters, digits, '_', '-' and '.' only.")
    return name


FileName = Annotated[str, AfterValidator(_file_name)]
ExistingPath = Annotated[Path, AfterValidator(_existing)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1)]
Share = Annotated[Number, Field(ge=0, le=1)]
OneOrMore = Annotated[list[Item], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])]


def by_kind(kinds: Mapping[str, type[Section]]) -> Callable[[Any, ValidationInfo], Section]:
    """A validator that reads a mapping as the section that its `kind` names."""

    def read(given: Any, info: ValidationInfo) -> Section:
        kind = given.get("kind") if isinstance(given, Mapping) else None
        if not isinstance(kind, str) or kind not in kinds:
            problem = "needs a key 'kind'." if kind is None else f"unknown kind '{kind}'."
            raise SwatheError(f"{problem} {suggest(kind, kinds)}")
        return kinds[kind].model_validate(given, context=info.context)

    return read


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put the file or key in front of any complaint from inside."""
    try:
        yield
    except ValidationError as error:
        raise SwatheError(f"{place}: {_first_problem(error)}") from None
    except SwatheError as error:
        raise SwatheError(f"{place}: {error}") from None


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    key, given = ".".join(str(part) for part in problem["loc"] if part != "[key]"), problem["input"]
    match problem["type"]:
        case "value_error":
            text = str(problem["ctx"]["error"])
        case "missing":
            text = "this key is required; add it."
        case "model_type" | "dict_type":
            text = f"expected keys and values, such as {{key: value}}, not {given!r}."
        case "literal_error":
            text = f"{given!r} is not allowed. {suggest(given, problem['ctx']['expected'].split(chr(39))[1::2])}"
        case _:
            text = f"{problem['msg'].replace('Input should', 'should')}, not {given!r}."
    return f"{key}: {text}" if key else text
