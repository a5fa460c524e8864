"""The `verification` section of a study file."""

import math
from collections.abc import Collection, Mapping
from itertools import product
from typing import Annotated, Literal, get_args

from pydantic import Field, PlainValidator

from swathe.design.kinds import Adaptive, Covering, Design, Factorial, Runs, Sampled
from swathe.errors import SwatheError, suggest
from swathe.models.base import Model
from swathe.models.networks.fault import Fault
from swathe.models.networks.model import NetworkModel
from swathe.models.registry import read_model
from swathe.schema import Count, ExistingPath, Number, OneOrMore, Section, Whole, at
from swathe.space.region import Space

Order = Literal["original", "BEA", "BEA_TSP", "PCA", "PCA_angle"]
ORDERS = list(get_args(Order))
MEASURES = ["accuracy", "precision", "recall", "f1"]
MAX_FAULTS = 10_000
TRACED_RUNS, MAX_TRACED_RUNS = 20, 10_000


class OnDesign(Section):
    design: str | None = None

    def chosen_design(self, designs: Mapping[str, Design]) -> str:
        return self.design or min(designs, key=lambda name: isinstance(designs[name], Adaptive))

    def _check_design(self, designs: Mapping[str, Design]) -> None:
        if (name := self.chosen_design(designs)) not in designs or isinstance(designs[name], Runs):
            raise SwatheError(f"design: there is no design '{name}' to run. {suggest(name, designs)}")
        if isinstance(designs[name], Adaptive):
            raise SwatheError(f"design: '{name}' is adaptive, and seeks its own goal; add one like {{kind: point}}.")


class DetectorOptions(OnDesign):
    """The pipeline of Wozniak, Liang, Phan and Giabbanelli (2022)."""

    faults: Annotated[dict[str, OneOrMore[Number]], Field(min_length=1)]  # The strengths to try, beside 0.
    hardest: Annotated[Whole, Field(ge=3, le=1000)] = 25
    withheld: Annotated[Whole, Field(ge=0, le=1000)] = 10
    runs: Annotated[Count, Field(le=10_000)] = 20
    search_runs: Annotated[Count, Field(le=10_000)] = 20
    jobs: Annotated[Count, Field(le=1000)] = 4  # MPI jobs for the search, and as many for the traces.
    frames: Count = 50
    image_size: Count = 16
    black_lost_edges: bool = False  # Whether a picture is of the graph that the simulator holds.
    orders: Annotated[OneOrMore[Order], Field(min_length=1)] = ORDERS
    candidates: Count | Literal["all"] = 10

    @property
    def grid(self) -> list[Fault]:
        levels = [sorted({0, *strengths}) for strengths in self.faults.values()]
        faults = (Fault.model_validate(dict(zip(self.faults, row, strict=True))) for row in product(*levels))
        return [fault for fault in faults if fault.strengths]

    def check(self, designs: Mapping[str, Design], model: Model | None) -> None:
        if not isinstance(model, NetworkModel) or model.parts < 2 or model.fault.strengths:
            raise SwatheError(
                "this needs a network model in parts and without a fault, such as {builtin: sir, parts: 4}."
            )
        self._check_design(designs)
        with at("faults"):
            if math.prod(len({0, *strengths}) for strengths in self.faults.values()) > MAX_FAULTS:
                raise SwatheError(f"these make more than {MAX_FAULTS:,} combinations; list fewer strengths.")
            if not self.grid:
                raise SwatheError("give a strength that is not 0.")


class CompareOptions(OnDesign):
    """The study's model is the reference."""

    candidate: Annotated[Model, PlainValidator(lambda given, info: read_model(given, info.context))]
    by: Literal["traces", "outputs"] | None = None
    runs: Annotated[Count, Field(le=1_000_000)] | None = None  # At each setting.
    level: Annotated[Number, Field(ge=1e-4, lt=1)] = 0.05
    partition: ExistingPath | None = None

    def by_traces(
        self, designs: Mapping[str, Design], model: Model | None, files: Collection[str], space: Space
    ) -> bool:
        """By default, where there is a graph and the design may have just one setting."""
        design = designs[self.chosen_design(designs)]
        has_several = isinstance(design, Sampled | Factorial | Covering) and design.estimated_rows(space) > 1
        return self.by == "traces" if self.by else _has_graph(model, files) and not has_several

    def replicates(self, settings: int, usual: int) -> int:
        """For outputs. Unless given, enough for about 200 runs a side."""
        return self.runs or max(usual, min(100, max(2, -(-200 // max(1, settings)))))

    def check(self, designs: Mapping[str, Design], model: Model | None, files: Collection[str], space: Space) -> None:
        self._check_design(designs)
        if not self.by_traces(designs, model, files, space):
            if self.partition:
                raise SwatheError("partition: this is for traces, which take a graph and a design of one setting.")
        elif not _has_graph(model, files):
            raise SwatheError("this needs the graph; add graph: {file: ...} under 'fixed'.")
        elif not 2 <= (self.runs or TRACED_RUNS) <= MAX_TRACED_RUNS:
            raise SwatheError(f"runs: traces take 2 to {MAX_TRACED_RUNS:,} runs.")


def _has_graph(model: Model | None, files: Collection[str]) -> bool:
    return isinstance(model, NetworkModel) or "graph" in files


class VerificationOptions(Section):
    compare: CompareOptions | None = None
    detector: DetectorOptions | None = None
