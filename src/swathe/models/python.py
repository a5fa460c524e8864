"""A model that is a Python function, `run(params, seed) -> dict`."""

import ast
import difflib
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from swathe.errors import SwatheError
from swathe.models.base import Simulator, UserModel
from swathe.models.batches import BatchSimulator
from swathe.models.local_code import Target
from swathe.models.lookups import ANY_NAME, Lookups, lookups_in, parse_files
from swathe.models.outputs import as_run
from swathe.models.seeding import module_generators, reseed, seed_global_generators, unrelated_seed


class CallableModel(UserModel):
    batch: bool = False

    @abstractmethod
    def lookups(self, groups: Collection[str] = ()) -> Lookups:
        """The names that it may look up in its parameters, and in the dicts that those hold under `groups`."""

    def _given_nested(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """In a batch, a list is an array with a row for each run."""
        nested, as_list = self._nesting.nested, np.column_stack if self.batch else list
        return (lambda params, seed: function(nested(params, as_list), seed)) if self._nesting.lengths else function

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        nesting, lookups = self._nesting, self.lookups()
        dicts = {nesting.key(name) for name, length in nesting.lengths.items() if not length}
        inner = self.lookups(dicts) if dicts else lookups
        defaulted = sorted(inner.optional - {nesting.key(part) for name in values for part in nesting.outwards(name)})
        for name in values:
            *within, outermost = path = nesting.outwards(name)
            if not {*helpers, *self.unused}.isdisjoint(path):
                continue
            named = [nesting.key(part) for part in within if not nesting.lengths[nesting.holder(part)]]
            unread = [key for key in named if not inner.may_read(key)] if lookups.may_read(outermost) else [outermost]
            if not unread:
                continue
            group, dot, key = name.partition(".")
            if dot and not within and lookups.may_read(group) and keys.get(group, "fixed").startswith("fixed"):
                raise SwatheError(
                    f"{keys[name]}: the model reads '{group}' but never '{name}'. To give it a dict, declare a group: "
                    f"parameters: {{{group}: {{{key}: ...}}}}. Otherwise add unused: [{name}] under 'model'."
                )
            # A parameter without effect can be meant, as a yardstick for the indices of the others.
            meant = difflib.get_close_matches(unread[0], defaulted, n=1)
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

    def lookups(self, groups: Collection[str] = ()) -> Lookups:
        target = Target(self.python, self.folder)
        trees = parse_files(self.sources().values())
        body = trees[file].body if (file := target.file.resolve()) in trees else []
        named = [node for node in body if isinstance(node, ast.FunctionDef) and node.name == target.name]
        arguments = [*named[-1].args.posonlyargs, *named[-1].args.args] if named else []
        plain = arguments and not named[-1].decorator_list
        return lookups_in(trees.values(), [arguments[0].arg], groups) if plain else ANY_NAME

    def load(self) -> Simulator:
        seed_global_generators(0)  # What a module draws as it is imported must be the same in every worker.
        function = Target(self.python, self.folder).load()
        generators = module_generators(self.sources().values(), getattr(function, "__globals__", {}).values())
        return simulator_of(self._given_nested(function), generators, self.batch)


def simulator_of(function: Any, generators: Sequence[Any] = (), batch: bool = False) -> Simulator:
    """`generators` were made outside the function. Left alone, they would give every worker the same draws."""

    def call(params: Any, seeds: Any, seed: int) -> Any:
        seed_global_generators(unrelated_seed(seed))
        for number, generator in enumerate(generators):
            reseed(generator, seed, (0, number))
        return function(params, seeds)

    return BatchSimulator(call) if batch else lambda params, seed: as_run(call(params, seed, seed))
