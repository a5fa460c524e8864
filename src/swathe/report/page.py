"""The parts that a report is made of."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd

from swathe.campaign.units import figure
from swathe.space.parameters import as_text

MAX_ROWS = 200
SHOWN_DPI = 100


@dataclass
class Picture:
    name: str  # Of its files.
    caption: str
    figure: Any  # matplotlib's.
    data: pd.DataFrame
    folded: bool = False

    @property
    def width(self) -> int:
        return round(self.figure.get_figwidth() * SHOWN_DPI)


@dataclass(frozen=True)
class Explorer:
    data: Mapping[str, Any]
    fits: Sequence[Any]  # The page takes those that it has room for.

    def within(self, room: int) -> Mapping[str, Any]:
        kept = []
        for fit in self.fits:
            if (size := len(json.dumps(fit))) <= room:
                kept.append(fit)
                room -= size
        return {**self.data, "fits": kept}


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


Block = str | Picture | Table | Listing | Explorer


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


def pictures_in(sections: Sequence[Section]) -> dict[str, Picture]:
    """By name, which is first made fit for a file on any system, and unique."""
    pictures: dict[str, Picture] = {}
    for picture in (block for section in sections for block in section.blocks if isinstance(block, Picture)):
        stem, taken = re.sub(r"[^\w.-]+", "_", picture.name)[:60], set(map(str.lower, pictures))
        picture.name = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem).lower() not in taken)
        pictures[picture.name] = picture
    return pictures
