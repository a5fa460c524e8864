"""Sending Python objects to workers as they are in memory, and digests that are the same in every process.

Installed libraries go by name. The user's own code goes by value, since it may differ from its file, or have none.
"""

import dis
import functools
import hashlib
import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from swathe.models.local_code import is_installed
from swathe.models.seeding import GENERATORS, global_generator

CACHED_FUNCTION = type(functools.cache(len))
# What Python keeps in a module, a class or a function about where it came from, and what pickling adds.
BOOKKEEPING = {
    *("__builtins__", "__spec__", "__loader__", "__file__", "__cached__", "__path__", "__warningregistry__"),
    *("__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__", "__pydantic_parent_namespace__"),
}


def _is_users(module: ModuleType | None) -> bool:
    """A package with compiled parts can only go by name. Its files then count as the worker opens them."""
    name = getattr(module, "__name__", "")
    return name == "__main__" or _is_users_package(name.partition(".")[0], getattr(module, "__file__", None))


@functools.cache
def _is_users_package(name: str, file: str | None) -> bool:
    if not file or is_installed(Path(file).resolve()):
        return False
    parts = [module for loaded, module in list(sys.modules.items()) if loaded.partition(".")[0] == name]
    return all((getattr(module, "__file__", None) or ".py").endswith(".py") for module in parts)


def _home_of(thing: Any) -> ModuleType | None:
    return thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")


def _goes_by_name(thing: Any) -> bool:
    if (home := _home_of(thing)) is None or _is_users(home):
        return False
    if thing is home or isinstance(thing, type):
        return "<locals>" not in getattr(thing, "__qualname__", "")
    with suppress(AttributeError):
        return attrgetter(thing.__qualname__)(home) is thing
    return False


def _contents(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if name not in BOOKKEEPING}


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, *call: Any) -> None:
        self._call = call

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call[0], self._call[1:]


def _same(thing: Any) -> Any:
    return thing


def _empty_module(name: str, file: str | None, package: str | None) -> ModuleType:
    vars(module := ModuleType(name)).update(__file__=file, __package__=package)
    return module


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class Shipper(cloudpickle.Pickler):
    """Also lists the random generators and the installed libraries that it meets."""

    def __init__(self) -> None:
        super().__init__(file := io.BytesIO())
        self._file, self._copies = file, dict[ModuleType, _Call]()
        self.generators: list[Any] = []
        self.libraries: set[str] = set()

    def ship(self, thing: Any) -> bytes:
        """One unpickler reads back, in turn, all that this has been given."""
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            for module in self._copies:
                cloudpickle.register_pickle_by_value(module)
            self.dump(thing)
        finally:
            for module in self._copies:
                if module.__name__ not in before:
                    cloudpickle.unregister_pickle_by_value(module)
        return self._file.getvalue()

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, GENERATORS):
            for kind in ("random", "numpy"):  # A copy of these would escape the seeding of each run.
                if thing is global_generator(kind):
                    return global_generator, (kind,)
            self.generators.append(thing)
        elif isinstance(thing, FunctionType | type | ModuleType | CACHED_FUNCTION):
            if not _is_users(home := _home_of(thing)):
                package = sys.modules.get(getattr(home, "__name__", "").partition(".")[0])
                self.libraries.add(getattr(package, "__file__", None) or "")
            elif home and (copy := self._copy_of(home)) and thing is home:
                return _same, (copy,), _contents(home)
            if isinstance(thing, CACHED_FUNCTION) and not _goes_by_name(thing):
                return _cached, (thing.__wrapped__, thing.cache_parameters())
        return super().reducer_override(thing)

    def _copy_of(self, module: ModuleType) -> _Call:
        """A module's functions share its namespace, so that `module.RATE = 2` in a run reaches them."""
        if module not in self._copies:
            cloudpickle.register_pickle_by_value(module)
            about = module.__name__, getattr(module, "__file__", None), module.__package__
            self._copies[module] = _Call(_empty_module, *about)
            self.globals_ref[id(vars(module))] = _Call(vars, self._copies[module])
        return self._copies[module]


def pickled(thing: Any) -> bytes:
    return Shipper().ship(thing)


def values_used_by(function: FunctionType) -> dict[str, Any]:
    """The global and enclosed variables that its code names."""
    used = {
        name: function.__globals__[name] for name in _global_names(function.__code__) if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        used[name] = None if cell == CellType() else cell.cell_contents
    return used


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    yield from (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _global_names(inner))


def digest_of(thing: Any) -> str:
    """Unlike a pickle, this holds no address, file name or line number."""
    hashed, waiting, seen = hashlib.sha256(), [thing], dict[int, tuple[int, Any]]()
    while waiting:
        if (kind := type(item := waiting.pop())) in (str, int, float, bool, complex) or item is None:
            hashed.update(f"{item!r},".encode())
        elif kind in (bytes, bytearray):
            hashed.update(b"%d:%b" % (len(item), item))
        elif id(item) in seen:
            hashed.update(b"seen %d," % seen[id(item)][0])
        else:
            if kind not in (tuple, frozenset, CodeType):  # Whether equal constants are one object is chance.
                seen[id(item)] = len(seen), item
            hashed.update(f"{kind.__name__} of {len(parts := _parts_of(item))}:".encode())
            waiting += reversed(parts)
    return hashed.hexdigest()[:16]


def definition_of(function: FunctionType) -> list[Any]:
    return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]


def _parts_of(thing: Any) -> list[Any]:
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) is dict:
        return [*thing, *thing.values()]
    if type(thing) in (set, frozenset):
        return sorted(thing, key=repr)
    if type(thing) is np.ndarray and not thing.dtype.hasobject:
        return [str(thing.dtype), thing.shape, thing.tobytes()]
    if isinstance(thing, GENERATORS):  # Each run seeds it.
        return [type(getattr(thing, "bit_generator", thing))]
    if isinstance(thing, CodeType):
        shape = thing.co_argcount, thing.co_posonlyargcount, thing.co_kwonlyargcount, thing.co_varnames
        return [thing.co_code, thing.co_exceptiontable, thing.co_consts, thing.co_names, thing.co_freevars, shape]
    if isinstance(thing, FunctionType | type | ModuleType):
        if _goes_by_name(thing):
            return [getattr(thing, "__module__", ""), getattr(thing, "__qualname__", thing.__name__)]
        if isinstance(thing, FunctionType):
            return [*definition_of(thing), values_used_by(thing)]
        return [thing.__name__, getattr(thing, "__bases__", ()), _contents(thing)]
    if isinstance(thing, CACHED_FUNCTION) or hasattr(thing, "py_func"):  # numba's pickles hold a random number.
        return [thing.__wrapped__, getattr(thing, "targetoptions", None)]
    reducer = cloudpickle.Pickler.dispatch_table.get(type(thing))
    reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [getattr(thing, "__module__", ""), reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def as_plain_data(given: Any, *, named: bool = False) -> Any:
    """As JSON can hold it. Any other object is told by its digest, or if `named` and a function, by its name."""
    if isinstance(given, np.generic):
        return given.item()
    if isinstance(given, Mapping):
        return {as_plain_data(key): as_plain_data(value, named=named) for key, value in given.items()}
    if type(given) in (list, tuple, range):
        return [as_plain_data(item, named=named) for item in given]
    if isinstance(given, str | int | float | None):
        return given
    if named and (callable(given) or isinstance(given, os.PathLike)):
        return getattr(given, "__qualname__", type(given).__name__) if callable(given) else os.fspath(given)
    return f"{type(given).__name__} {digest_of(given)}"
