"""A model that is a Python function, `run(params, seed) -> dict`."""

import ast
import difflib
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.models.base import Simulator, UserModel
from swathe.models.batches import BatchSimulator
from swathe.models.local_code import Target
from swathe.models.lookups import ANY_NAME, Lookups, lookups_in, parse_files
from swathe.models.outputs import as_run
from swathe.models.seeding import GENERATORS, reseed, seed_global_generators, unrelated_seed


class CallableModel(UserModel):
    batch: bool = False

    @abstractmethod
    def lookups(self) -> Lookups:
        """The names that it may look up in its parameters."""

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        lookups = self.lookups()
        defaulted = sorted(lookups.optional - set(values))
        for name in values:
            if not lookups.may_read(name) and name not in (*helpers, *self.unused):
                # A parameter without effect can be meant, as a yardstick for the indices of the others.
                meant = difflib.get_close_matches(name, defaulted, n=1)
                if meant or keys[name].startswith("fixed"):
                    raise SwatheError(f"{keys[name]}: {self.never_read(name, meant)}")


class PythonModel(CallableModel):
    python: str

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        Target(self.python, self.folder)

    @property
    def label(self) -> str:
        return self.python

    def identity(self) -> object:
        target = Target(self.python, self.folder)
        return target.file.name, target.name, *["batch"] * self.batch

    def sources(self) -> dict[str, Path]:
        return Target(self.python, self.folder).sources(self.files)

    def lookups(self) -> Lookups:
        target = Target(self.python, self.folder)
        trees = parse_files(self.sources().values())
        body = trees[file].body if (file := target.file.resolve()) in trees else []
        named = [node for node in body if isinstance(node, ast.FunctionDef) and node.name == target.name]
        arguments = [*named[-1].args.posonlyargs, *named[-1].args.args] if named else []
        return (
            lookups_in(trees.values(), [arguments[0].arg]) if arguments and not named[-1].decorator_list else ANY_NAME
        )

    def load(self) -> Simulator:
        seed_global_generators(0)  # What a module draws as it is imported must be the same in every worker.
        function = Target(self.python, self.folder).load()
        values = getattr(function, "__globals__", {}).values()
        return simulator_of(function, [value for value in values if isinstance(value, GENERATORS)], self.batch)


def simulator_of(function: Any, generators: Sequence[Any] = (), batch: bool = False) -> Simulator:
    """`generators` were made outside the function. Left alone, they would give every worker the same draws."""

    def call(params: Any, seeds: Any, seed: int) -> Any:
        seed_global_generators(unrelated_seed(seed))
        for number, generator in enumerate(generators):
            reseed(generator, seed, (0, number))
        return function(params, seeds)

    return BatchSimulator(call) if batch else lambda params, seed: as_run(call(params, seed, seed))
