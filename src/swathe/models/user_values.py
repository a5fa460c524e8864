"""What a Python object in memory consists of, and a digest of that which is the same in every process.

Installed libraries count by name. The user's own code counts by value, since it may differ from its file, or have none.
"""

import dis
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from swathe.models.local_code import is_installed
from swathe.models.seeding import GENERATORS

CACHED_FUNCTION = type(functools.cache(len))
# What Python keeps in a module, a class or a function about where it came from, and what pickling adds.
BOOKKEEPING = {
    *("__builtins__", "__spec__", "__loader__", "__file__", "__cached__", "__path__", "__warningregistry__"),
    *("__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__", "__pydantic_parent_namespace__"),
}


def is_users(module: ModuleType | None) -> bool:
    """A package with compiled parts can only go by name. Its files then count as the worker opens them."""
    name = getattr(module, "__name__", "")
    return name == "__main__" or _is_users_package(name.partition(".")[0], getattr(module, "__file__", None))


@functools.cache
def _is_users_package(name: str, file: str | None) -> bool:
    if not file or is_installed(Path(file).resolve()):
        return False
    parts = [module for loaded, module in list(sys.modules.items()) if loaded.partition(".")[0] == name]
    return all((getattr(module, "__file__", None) or ".py").endswith(".py") for module in parts)


def home_of(thing: Any) -> ModuleType | None:
    return thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", None) or "")


def goes_by_name(thing: Any) -> bool:
    if (home := home_of(thing)) is None or is_users(home):
        return False
    if thing is home or isinstance(thing, type):
        return "<locals>" not in getattr(thing, "__qualname__", "")
    with suppress(AttributeError):
        return attrgetter(thing.__qualname__)(home) is thing
    return False


def contents(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if name not in BOOKKEEPING}


def values_used_by(function: FunctionType) -> dict[str, Any]:
    """The global and enclosed variables that its code names, and the modules that it imports."""
    names = _operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        used[name] = None if cell == CellType() else cell.cell_contents
    return used | {f"import {module.__name__}": module for module in modules_imported_by(function)}


def modules_imported_by(function: FunctionType) -> list[ModuleType]:
    """Those of the user's that are loaded, and so may differ from their files."""
    package, names = function.__globals__.get("__package__"), _operands(function.__code__, "IMPORT_NAME")
    full = (each for name in names for each in (name.partition(".")[0], name, f"{package}.{name}".rstrip(".")))
    return [sys.modules[name] for name in dict.fromkeys(full) if is_users(sys.modules.get(name))]


@functools.lru_cache(maxsize=4096)
def _operands(code: CodeType, *operations: str) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names + [name for constant in inner for name in _operands(constant, *operations)]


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
        if goes_by_name(thing):
            return [getattr(thing, "__module__", ""), getattr(thing, "__qualname__", thing.__name__)]
        if isinstance(thing, FunctionType):
            return [*definition_of(thing), values_used_by(thing)]
        return [thing.__name__, getattr(thing, "__bases__", ()), contents(thing)]
    if isinstance(thing, CACHED_FUNCTION) or hasattr(thing, "py_func"):  # numba's pickles hold a random number.
        return [thing.__wrapped__, getattr(thing, "targetoptions", None)]
    reducer = cloudpickle.Pickler.dispatch_table.get(type(thing))
    reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [getattr(thing, "__module__", ""), reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def as_plain_data(given: Any, *, named: bool = False) -> Any:
    """As JSON can hold it. Any other object is told by its digest, or if `named` and a function, by its name."""
    if isinstance(given, np.bool_ | np.integer | np.floating | np.str_):
        return given.item()
    if type(given) is dict and any(all(isinstance(key, kind) for key in given) for kind in (str, int | float)):
        return {as_plain_data(key): as_plain_data(value, named=named) for key, value in given.items()}
    if type(given) in (list, tuple, range):
        return [as_plain_data(item, named=named) for item in given]
    if isinstance(given, str | int | float | None):
        return given
    if named and (callable(given) or isinstance(given, os.PathLike)):
        return getattr(given, "__qualname__", type(given).__name__) if callable(given) else os.fspath(given)
    return f"{type(given).__name__} {digest_of(given)}"
