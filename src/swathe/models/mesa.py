"""A model that is a Mesa 3 class."""

import difflib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.models.base import Simulator, UserModel
from swathe.models.local_code import Target
from swathe.models.lookups import Lookups, lookups_in, parse_files
from swathe.models.mesa_reporters import Reporters
from swathe.models.outputs import Run
from swathe.models.seeding import module_generators, reseed, seed_global_generators
from swathe.schema import Count, OneOrMore


class MesaModel(UserModel):
    mesa: str
    steps: Count
    reporters: OneOrMore[str] = []

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if importlib.util.find_spec("mesa") is None:
            raise SwatheError("Mesa is not installed; install swathe with its 'mesa' extra.")
        Target(self.mesa, self.folder)

    @property
    def label(self) -> str:
        return self.mesa

    def identity(self) -> object:
        target = Target(self.mesa, self.folder)
        return target.file.name, target.name, self.steps, sorted(self.reporters)

    def sources(self) -> dict[str, Path]:
        return Target(self.mesa, self.folder).sources(self.files)

    @cached_property
    def _constructor(self) -> "_Constructor":
        seed_global_generators(0)  # What a module draws as it is imported must be the same in every worker.
        return _Constructor(Target(self.mesa, self.folder).load(), self.sources().values())

    def takes(self, name: str) -> bool:
        return bool(self._nesting.holder(name)) or self._constructor.takes(name)

    def load(self) -> Simulator:
        constructor, nested = self._constructor, self._nesting.nested
        generators = module_generators(self.sources().values())

        def simulate(params: dict[str, Any], seed: int) -> Run:
            params = nested(params)
            for name in [name for name in params if not constructor.takes(name)]:
                if name not in self.unused:
                    meant = difflib.get_close_matches(name, constructor.names, n=1)
                    raise SwatheError(self.never_read(name, meant))
                del params[name]
            for number, generator in enumerate(generators):
                reseed(generator, seed, (0, number))
            with _seeded(seed):
                model = constructor.build(params, seed)
            try:
                return self._run(model)
            finally:
                _release(model)

        return simulate

    def _run(self, model: Any) -> Run:
        reporters, advance = Reporters(model, self.reporters), _stepper(model)
        for step in range(self.steps + 1):
            if step:
                with reporters.row_steps.during(step):
                    advance(step)
            reporters.observe()
            if not getattr(model, "running", True):
                break
        return reporters.run(step)


class _Constructor:
    """What a model class takes, through its own arguments, a scenario or `**kwargs`."""

    def __init__(self, model_class: Any, sources: Collection[Path]) -> None:
        self._class = model_class
        self._arguments = inspect.signature(model_class.__init__).parameters
        # Since Mesa 3.5, a model may take its parameters and seed as one object, which accepts any name.
        self._scenario = scenario_class(model_class) if "scenario" in self._arguments else None
        fields = [name for parent in getattr(self._scenario, "__mro__", ()) for name in inspect.get_annotations(parent)]
        self._keywords = _keyword_lookups(model_class, sources)
        named = [name for name, argument in self._arguments.items() if argument.kind != argument.VAR_KEYWORD][1:]
        self.names = [*named, *fields, *sorted(self._keywords.optional)]

    def takes(self, name: str) -> bool:
        return name in self.names or self._keywords.may_read(name)

    def build(self, params: dict[str, Any], seed: int) -> Any:
        supplied: dict[str, Any] = {}
        if "simulator" in self._arguments and "simulator" not in params:
            supplied["simulator"] = _new_simulator(self._arguments["simulator"])
        if self._scenario:
            direct = {name: params.pop(name) for name in list(params) if name in self._arguments}
            model = self._class(scenario=self._scenario(rng=seed, **params), **direct, **supplied)
        else:
            seeds = {name: seed for name in ("rng", "seed") if name in self._arguments}
            model = self._class(**params, **dict(list(seeds.items())[:1]), **supplied)
        if supplied:
            vars(model).setdefault("_simulator_given", supplied["simulator"])
        return model


def _keyword_lookups(model_class: Any, sources: Collection[Path]) -> Lookups:
    """The names that the class and its parents can read from `**kwargs`."""
    parents = model_class.__mro__
    classes = [parent for parent in parents[:-1] if parent is not importlib.import_module("mesa").Model]
    classes = [parent for parent in classes if "__init__" in vars(parent) and parent.__module__ != "typing"]
    signatures = [inspect.getfullargspec(inspect.unwrap(parent.__init__)) for parent in classes]
    if not signatures or not signatures[0].varkw:
        return Lookups(frozenset(), frozenset())
    files = {*sources, *(Path(inspect.unwrap(parent.__init__).__code__.co_filename) for parent in classes)}
    trees = parse_files({file.resolve() for file in files if file.is_file()})
    return lookups_in(trees.values(), [signature.varkw for signature in signatures if signature.varkw])


def _new_simulator(argument: inspect.Parameter) -> Any:
    devs = importlib.import_module("mesa.experimental.devs")
    return devs.DEVSimulator() if "DEVSimulator" in str(argument.annotation) else devs.ABMSimulator()


def _stepper(model: Any) -> Callable[[int], None]:
    """Where a simulator holds the model's events, only advancing it makes them take place."""
    devs = sys.modules.get("mesa.experimental.devs.simulator")
    simulator = next((item for item in vars(model).values() if devs and isinstance(item, devs.Simulator)), None)
    if not devs or simulator is None:
        return lambda step: model.step()
    if simulator.model is None:
        if not simulator.event_list.is_empty():
            raise SwatheError("the model schedules events on a simulator, but never calls its setup(self).")
        simulator.setup(model)
    start = simulator.time

    def advance(step: int) -> None:
        if not isinstance(simulator, devs.ABMSimulator) and "_simulator_given" not in vars(model):
            model.step()  # Which may advance the model's own simulator.
        if simulator.time < start + step:
            simulator.run_until(start + step)

    return advance


def _release(model: Any) -> None:
    """Mesa keeps every model alive, in a counter of its agents and in its cells' caches, and would fill the memory."""
    getattr(sys.modules["mesa"].Agent, "_ids", {}).pop(model, None)
    for module in ("mesa.discrete_space", "mesa.experimental.cell_space"):
        for method in vars(getattr(sys.modules.get(module), "Cell", object)).values():
            if hasattr(method, "cache_clear"):
                method.cache_clear()


def scenario_class(model_class: Any) -> Any:
    annotation = inspect.signature(model_class.__init__, eval_str=True).parameters["scenario"].annotation
    base = getattr(importlib.import_module("mesa.model"), "Scenario", None)
    near = [annotation, *getattr(annotation, "__args__", ()), *vars(inspect.getmodule(model_class)).values()]
    subclasses = (
        item for item in near if base and inspect.isclass(item) and issubclass(item, base) and item is not base
    )
    return next(subclasses, None)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed even a model that takes no seed, or that draws from the global generators."""
    base = importlib.import_module("mesa").Model
    original = base.__init__

    def seeded_init(model: Any, *args: Any, **kwargs: Any) -> None:
        if all(kwargs.get(name) is None for name in ("seed", "rng", "scenario")):
            kwargs["rng"] = seed
        original(model, *args, **kwargs)

    seed_global_generators(seed)
    base.__init__ = seeded_init
    try:
        yield
    finally:
        base.__init__ = original
