"""One job of the workflow, as the catalogue describes it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Stage:
    digest: str
    outputs: list[Path]
    inputs: list[Path] = field(default_factory=list)
