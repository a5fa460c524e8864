"""One job of a campaign: its slice of the study, its inputs, its outputs and its function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from swathe.campaign.workspace import Workspace
from swathe.files.digests import digest, package_digest
from swathe.models.base import Footprint, Model


@dataclass(frozen=True, eq=False)
class Stage:
    """It is current when its outputs exist beside a stamp with its digest, which holds no date and no path."""

    workspace: Workspace = field(repr=False)
    rule: str  # What it does, which names its rule in Snakemake.
    kind: str  # The start of its name.
    # As 'module:name'. It is called with the workspace, the stage, and the cores or pool that it `needs`. It writes
    # its outputs itself, or returns tables by the stems of their names.
    function: str
    patterns: Sequence[str]  # The outputs, in the study's results. One without an ending is a folder.
    basis: object = None  # All that decides its results, beside its code and the stages before it.
    after: Sequence["Stage"] = ()
    part: str = ""  # Tells apart the stages of one kind, and stands for {part} in the patterns.
    needs: Literal["core", "cores", "pool"] = "core"
    small: bool = False  # Whether it has use for only one of the several cores that its kind `needs`.
    analysis: str = ""  # What it belongs to. An analysis may refuse its runs without holding up the rest.
    evaluates: bool = False  # Whether it makes runs of its own.
    model: Model | None = None  # The one that it runs, if that is not the study's.
    slow: bool = False  # Whether it may take many minutes however few runs the study has.
    fits: bool = False  # Whether it fits a surrogate, though it needs only one core.
    given_digest: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.part}" if self.part else self.kind

    @property
    def footprint(self) -> Footprint:
        """Of each run that it makes."""
        return (self.model or self.workspace.study.model).footprint if self.evaluates else Footprint()

    @cached_property
    def digest(self) -> str:
        earlier = [(stage.name, stage.digest) for stage in self.after]
        return self.given_digest or digest(package_digest(self.function.partition(":")[0]), self.basis, earlier)

    @property
    def stamp(self) -> Path:
        return self.workspace.stamp(self.name, self.digest)

    @cached_property
    def outputs(self) -> list[Path]:
        return [self.workspace.folder / pattern.format(part=self.part) for pattern in self.patterns]

    @property
    def inputs(self) -> list[Path]:
        """The first output of each stage before it."""
        return [stage.outputs[0] for stage in self.after]

    @property
    def simulated_design(self) -> str | None:
        """The design whose runs must be in the store before it starts."""
        return self.part if self.kind == "runs" and self.part in self.workspace.study.simulated else None

    def share_of(self, count: int) -> slice:
        """Of so many runs, for a chunk whose part ends as in '-2of5'."""
        chunk, chunks = map(int, self.part.rpartition("-")[2].split("of"))
        return slice(count * (chunk - 1) // chunks, count * chunk // chunks)

    @property
    def is_current(self) -> bool:
        return self.stamp.exists() and all(map(Path.exists, self.outputs))


Stages = Mapping[str, Stage]
