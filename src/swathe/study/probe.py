"""Other uses of a study's settings and seeds than its own runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from swathe.models.base import Model, Simulator

if TYPE_CHECKING:  # Every worker imports this.
    from swathe.space.parameters import Levels


@dataclass(frozen=True)
class Probe:
    """Another model at a study's settings, or something else to record of one. Its runs get the study's seeds."""

    name: str  # Enters each run's key, so that the store keeps these runs apart.
    model: Model
    keep: Sequence[str] = ()  # The series to store in place of the study's outputs.
    varied: Mapping[str, "Levels"] = field(default_factory=dict)  # Further parameters, which enter no seed.
    role: str = ""  # Given for another model than the study's, which must not pass for a new version of that.
    one_thread: bool = True

    def load(self) -> Simulator:
        """In a worker."""
        return self.model.load()
