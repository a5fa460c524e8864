"""A network model as a study names it, with how its graph is split and any fault."""

import importlib
import importlib.util
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from swathe.errors import SwatheError, suggest
from swathe.graphs.methods import MAX_PARTS, METHODS, TOPOLOGIES
from swathe.models.base import Simulator
from swathe.models.builtin import BuiltinModel
from swathe.models.networks.fault import Fault
from swathe.models.outputs import Run, as_run
from swathe.schema import Count, folder_of


class NetworkModel(BuiltinModel):
    parts: Annotated[Count, Field(le=MAX_PARTS)] = 1
    partition: Any = "blocks"
    fault: Fault = Fault()

    @field_validator("partition")
    @classmethod
    def _method_or_file(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str | Path):
            return given if isinstance(given, Mapping) else tuple(given)
        if given not in METHODS and not (folder_of(info.context) / given).is_file():
            raise SwatheError(f"'{given}' is neither a method nor a file. {suggest(given, METHODS)}")
        return given if given in METHODS else folder_of(info.context) / given

    @property
    def label(self) -> str:
        return f"{self.builtin} ({self.variant})" if self.variant else self.builtin

    @property
    def variant(self) -> str:
        split = f"{self.parts} parts by {self.partition if isinstance(self.partition, str) else 'a table'}" * (
            self.parts > 1
        )
        return "; ".join(filter(None, [split, f"fault: {self.fault}" * bool(self.fault.strengths)]))

    def identity(self) -> object:
        return self.label, self.fault.strengths, None if isinstance(self.partition, str | Path) else self.partition

    def sources(self) -> dict[str, Path]:
        return super().sources() | ({"partition": self.partition} if isinstance(self.partition, Path) else {})

    def foreseen_files(self) -> list[tuple[Path, bool]]:
        """Of its libraries, only those that draw and split its graphs can change a run."""
        names = ["networkx", *["pymetis"] * (self.parts > 1 and self.partition == "metis")]
        return [(Path(spec.origin), False) for spec in map(importlib.util.find_spec, names) if spec and spec.origin]

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        super().check(values, keys, helpers)
        for graph in values.get("graph", ()):
            if not isinstance(graph, Path) and graph not in TOPOLOGIES:
                raise SwatheError(f"{keys['graph']}: write a file as {{file: {graph}}}. {suggest(graph, TOPOLOGIES)}")

    def warm_up(self) -> None:
        NetworkModel(builtin=self.builtin, parts=min(self.parts, 2)).load()(dict(self.definition.smallest), 0)

    def load(self) -> Simulator:
        from swathe.models.networks.simulation import Network, graph_for, local_network

        rule = importlib.import_module(self.definition.module).RULE

        def simulate(params: dict[str, Any], seed: int) -> Run:
            graph = graph_for(params := self.accepted(params))
            if isinstance(self.partition, str):
                network = local_network(graph, self.partition, self.parts, self.fault)
            else:
                network = Network(lambda: graph, self.partition, self.parts, self.fault)
            return as_run(network.run(rule, params, seed, trace=True))

        return simulate

    def on_ranks(self, params: Mapping[str, Any], comm: Any) -> Any:
        """A function of a seed, and of whether to gather the trace, that runs one part on each rank of `comm`."""
        from swathe.models.networks.simulation import Network, graph_for

        if comm and comm.size != self.parts:
            raise SwatheError(f"the model has {self.parts} parts, and the communicator {comm.size} ranks.")
        rule, accepted = importlib.import_module(self.definition.module).RULE, self.accepted(params)
        network = Network(lambda: graph_for(accepted), self.partition, self.parts, self.fault, comm)
        return lambda seed, trace=True: as_run(network.run(rule, accepted, seed, trace))
