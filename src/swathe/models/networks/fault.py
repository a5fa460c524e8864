"""The mistakes that can be put into a partitioned run on purpose."""

from typing import Annotated

from pydantic import Field

from swathe.schema import Number, Section, Share


class Fault(Section):
    """Strengths; 0 is no fault. The edges and nodes that a share picks are the same in every run."""

    lost_edges: Share = 0  # Of the edges between ranks.
    stale_halo: Share = 0  # Of the nodes whose states reach other ranks a step late.
    well_mixed: Share = 0  # Of the last rank's nodes that must have left state 0 before it is refined.
    scaled_rate: Annotated[Number, Field(ge=-1)] = 0  # The relative change of the main rate, or of the thresholds.
    shared_stream: Share = 0  # Of the nodes that draw by their number within their rank.
    shared_sequence: Share = 0  # Of the nodes that draw in turn from a stream that is the same on every rank.

    @property
    def strengths(self) -> dict[str, float]:
        return {name: strength for name, strength in self if strength}

    def __str__(self) -> str:
        return ", ".join(f"{name} {strength:g}" for name, strength in self.strengths.items()) or "none"
