"""The report's parts, and the page made of them. Every text is escaped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from swathe.campaign.units import figure
from swathe.files.atomic import replacing
from swathe.space.parameters import as_text

MAX_ROWS = 200


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: str  # In base 64.
    width: int


@dataclass(frozen=True)
class Table:
    caption: str
    frame: pd.DataFrame
    percent: Sequence[str] = ()  # The columns that hold shares.
    folded: bool = False

    @property
    def header(self) -> list[tuple[str, bool]]:
        """Each column's name, and whether it holds numbers."""
        return [(str(name), pd.api.types.is_numeric_dtype(column)) for name, column in self.frame.items()]

    @property
    def rows(self) -> list[list[str]]:
        columns = [
            [_cell(v, name in self.percent) for v in column[:MAX_ROWS].tolist()] for name, column in self.frame.items()
        ]
        return list(map(list, zip(*columns, strict=True)))

    @property
    def more(self) -> int:
        return max(0, len(self.frame) - MAX_ROWS)


@dataclass(frozen=True)
class Listing:
    caption: str
    text: str


Block = str | Picture | Table | Listing


@dataclass
class Section:
    title: str
    answers: list[str] = field(default_factory=list)  # Plain sentences, for the top of the page.
    blocks: list[Block] = field(default_factory=list)


def _cell(value: object, percent: bool) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isinf(value):
        return as_text(value)
    return f"{value:.1%}" if percent else figure(value)


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = Environment(
        loader=PackageLoader("swathe.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    with replacing(path) as draft:
        draft.write_text(environment.get_template("report.html").render(title=title, sections=sections), "utf-8")
