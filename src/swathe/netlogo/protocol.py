"""netlogo.yaml: how BehaviorSpace is to make a run, and what it is to measure."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from swathe.errors import SwatheError
from swathe.files.digests import digest
from swathe.netlogo.language import Value, one_line, tokens
from swathe.netlogo.model import NetLogoModel
from swathe.netlogo.model_files import read_model_file
from swathe.schema import Count, ExistingPath, OneOrMore, Section, at
from swathe.space.columns import refuse_reserved
from swathe.study.documents import read_yaml

PROTOCOL_FILE, TABLES = "netlogo.yaml", "tables"
MODEL_ENTRY = {"python": "swathe.netlogo:run", "files": [PROTOCOL_FILE, TABLES]}
SEED = "random-seed"
# An experiment's name is all that its table says of how the runs were made.
NAME, NAME_PATTERN = "swathe {stamp} with {count} runs", re.compile(r"swathe (v[0-9a-f]{10}) with (\d+) runs")


class Protocol(Section):
    model: ExistingPath
    setup: str = "setup"
    go: str = "go"
    stop: str = ""
    steps: Annotated[Count, Field(lt=2**31)]
    every_step: bool = False
    reporters: Annotated[dict[str, str], Field(min_length=1)]
    seed_inputs: OneOrMore[str] = []
    catch_errors: bool = True
    accept: OneOrMore[str] = []

    @cached_property
    def netlogo(self) -> NetLogoModel:
        return read_model_file(self.model)

    @cached_property
    def metrics(self) -> dict[str, str]:
        """By output, the reporter as it heads a column."""
        return {name: one_line(code) for name, code in self.reporters.items()}

    @cached_property
    def stamp(self) -> str:
        """Stands for all that decides a run and has no column. Comments and the interface's layout are no part."""
        model = self.netlogo
        code = [tokens(text) for text in (model.code, self.setup, self.go, self.stop)]
        bulky = {each.name.lower(): each.value for each in model.inputs if each.is_bulky}
        return f"v{digest(code, model.world, bulky, self.steps, self.every_step)[:10]}"

    @cached_property
    def can_stop_early(self) -> bool:
        return bool(one_line(self.stop)) or "stop" in tokens(f"{self.netlogo.code}\n{self.go}")

    @cached_property
    def seeded(self) -> list[str]:
        """The variables that get each run's seed."""
        with at("seed_inputs"):
            return [*(self.netlogo.require(name).name for name in self.seed_inputs), SEED]

    def values(self, params: Mapping[str, Any]) -> dict[str, Value]:
        """Even the inputs that the study leaves alone are set, or a run would start from what the last one left."""
        values = {each.name: each.value for each in self.netlogo.inputs if not each.is_bulky}
        for name, value in params.items():
            if variable := self.netlogo.find(name):
                with at(name):
                    values[variable.name] = variable.accept(value)
        return {name: value for name, value in values.items() if name not in self.seeded}


def read_protocol(folder: Path) -> Protocol:
    if not (path := folder / PROTOCOL_FILE).is_file():
        raise SwatheError(
            f"there is no {path} to say how NetLogo makes a run. `swathe init DIR --from MODEL.nlogo` writes one, or "
            "write your own, such as:\n    model: Fire.nlogo\n    steps: 100\n    reporters: {burned: burned-trees}"
        )
    with at(path):
        protocol = Protocol.model_validate(read_yaml(path), context={"folder": folder})
        refuse_reserved(protocol.reporters, "reporters:")
        for name, code in protocol.metrics.items():
            if not code or ";" in code:  # NetLogo 7 cuts a reporter at a semicolon, even within quotes.
                raise SwatheError(f"reporters.{name}: give a reporter, without a semicolon in its text.")
        _ = protocol.seeded
    return protocol
