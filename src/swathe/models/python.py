"""A model that is a Python function, `run(params, seed) -> dict`."""

from pathlib import Path
from typing import Any

from swathe.models.base import Model, Simulator, as_run
from swathe.models.local_code import Target
from swathe.schema import ExistingPath, OneOrMore


class PythonModel(Model):
    python: str
    files: OneOrMore[ExistingPath] = []

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        Target(self.python, self.folder)

    @property
    def label(self) -> str:
        return self.python

    def settings(self) -> object:
        target = Target(self.python, self.folder)
        return target.file.name, target.name

    def sources(self) -> dict[str, Path]:
        return Target(self.python, self.folder).sources(self.files)

    def load(self) -> Simulator:
        function = Target(self.python, self.folder).load()
        return lambda params, seed: as_run(function(params, seed))
