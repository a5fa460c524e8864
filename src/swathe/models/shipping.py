"""Sending Python objects to workers as they are in memory."""

import functools
import gc
import io
import pickle
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from swathe.models.seeding import GENERATORS, global_generator, reseed
from swathe.models.user_values import CACHED_FUNCTION, contents, goes_by_name, home_of, is_users, modules_imported_by

UNSENDABLE = (TypeError, ValueError, RuntimeError, pickle.PicklingError)
LARGE_BYTES = 2**20
_kept: dict[int, Any] = {}  # In a worker, the caches and compiled functions, which outlast a run.


class Parcel:
    """An object with all that it uses, as they are at this moment."""

    def __init__(self, thing: Any) -> None:
        shipper, before = _Shipper(file := io.BytesIO()), cloudpickle.list_registry_pickle_by_value()
        try:
            shipper.dump(thing)
            while shipper.imported:
                shipper.dump(shipper.imported.pop())
            shipper.dump(shipper.generators)
        finally:
            for module in shipper.copies:
                if module.__name__ not in before:
                    cloudpickle.unregister_pickle_by_value(module)
        self.bytes, self.libraries = file.getvalue(), sorted(filter(None, shipper.libraries))

    def holds(self, thing: Any) -> bool:
        """Whether the object is still as it was packed."""
        return Parcel(thing).bytes == self.bytes

    def open(self, seed: int, stream: int = 0) -> Any:
        """A copy for one run, so that none sees what another has changed. Its generators get streams of that run's."""
        if len(self.bytes) > LARGE_BYTES:  # The last copy is held in cycles.
            gc.collect()
            if not gc.get_freeze_count():
                gc.freeze()  # Later collections then pass over the libraries.
        reader = pickle.Unpickler(io.BytesIO(self.bytes))
        thing = reader.load()
        while isinstance(generators := reader.load(), ModuleType):
            pass
        for number, generator in enumerate(generators):
            reseed(generator, seed, (stream, number))
        return thing


class _Shipper(cloudpickle.Pickler):
    """Also lists the random generators, the user's imported modules and the installed libraries that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.copies: dict[ModuleType, _Call] = {}
        self.generators: list[Any] = []
        self.imported: list[ModuleType] = []
        self.libraries: set[str] = set()

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, GENERATORS):
            for kind in ("random", "numpy"):  # A copy of these would not follow the model's own calls of `seed`.
                if thing is global_generator(kind):
                    return global_generator, (kind,)
            self.generators.append(thing)
        elif isinstance(thing, FunctionType | type | ModuleType | CACHED_FUNCTION):
            if not is_users(home := home_of(thing)):
                package = sys.modules.get(getattr(home, "__name__", "").partition(".")[0])
                self.libraries.add(getattr(package, "__file__", None) or "")
            elif home and (copy := self._copy_of(home)) and thing is home:
                return _importable, (copy,), contents(home)
            if isinstance(thing, FunctionType) and not goes_by_name(thing):
                self.imported += modules_imported_by(thing)
            elif isinstance(thing, CACHED_FUNCTION) and not goes_by_name(thing):
                return _once, (id(thing), _cached, thing.__wrapped__, thing.cache_parameters())
        elif type(thing).__module__.startswith("numba.") and hasattr(thing, "__wrapped__"):
            rebuild, arguments = thing.__reduce__()
            return _once, (id(thing), rebuild, *arguments)
        return super().reducer_override(thing)

    def _copy_of(self, module: ModuleType) -> "_Call":
        """A module's functions share its namespace, so that `module.RATE = 2` in a run reaches them."""
        if module not in self.copies:
            cloudpickle.register_pickle_by_value(module)
            origin = {
                name: vars(module)[name] for name in ("__file__", "__package__", "__path__") if name in vars(module)
            }
            self.copies[module] = _Call(_empty_module, module.__name__, origin)
            self.globals_ref[id(vars(module))] = _Call(vars, self.copies[module])
        return self.copies[module]


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, *call: Any) -> None:
        self._call = call

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call[0], self._call[1:]


def _empty_module(name: str, origin: dict[str, Any]) -> ModuleType:
    vars(module := ModuleType(name)).update(origin)
    return module


def _importable(module: ModuleType) -> ModuleType:
    sys.modules[module.__name__] = module
    return module


def _once(token: int, make: Callable[..., Any], *arguments: Any) -> Any:
    if token not in _kept:
        _kept[token] = make(*arguments)
    return _kept[token]


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)
