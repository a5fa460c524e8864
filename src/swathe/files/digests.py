"""Fingerprints of source code: a file together with every local module that it imports."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

PACKAGE_ROOT = Path(__file__).resolve().parents[2]
PACKAGE_IMPORT = re.compile(r"from (swathe[\w.]*) import (\([^)]*|[^#\n]*)")


def digest(*parts: object) -> str:
    """Sixteen hex digits that stand for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def module_file(name: str, roots: Sequence[Path]) -> Path | None:
    """The source of a dotted module name under the first root that has it."""
    for root in roots:
        base = root.joinpath(*name.split("."))
        for candidate in (base / "__init__.py", base.parent / f"{base.name}.py"):
            if candidate.is_file():
                return candidate
    return None


def import_closure(start: Iterable[Path], roots: Sequence[Path], *, within: Path | None = None) -> set[Path]:
    """The given files and all that they import, at any depth, from under `roots` (and `within` one folder, if given).

    Imports inside functions count, and so do the `__init__.py` files on the way to a module.
    """
    closure = set(start)
    waiting = list(closure)
    while waiting:
        path = waiting.pop()
        for level, name, member in _imports(path.read_bytes()):
            places = [path.parents[level - 1]] if level else roots
            parts = name.split(".")
            files = [module_file(".".join(parts[: n + 1]), places) for n in range(len(parts))]
            files += [module_file(f"{name}.{member}", places)] if member else []
            for file in files:
                if file and file not in closure and (within is None or file.is_relative_to(within)):
                    closure.add(file)
                    waiting.append(file)
    return closure


def imported_packages(file: Path) -> set[str]:
    return {name.partition(".")[0] for level, name, _ in _imports(file.read_bytes()) if not level}


def package_sources(*modules: str) -> dict[str, Path]:
    """The files of swathe's own modules, with all of swathe that they import."""
    return {name: PACKAGE_ROOT / name for name in _package_closure(modules)}


@cache
def package_digest(*modules: str) -> str:
    """Of all their code that can change a result, which the wording of errors cannot."""
    return digest({name: _package_file(name)[0] for name in _package_closure(modules) - {"swathe/errors.py"}})


def _package_closure(modules: Iterable[str]) -> set[str]:
    names = [f"{module.replace('.', '/')}.py" for module in modules]
    closure = set(names)
    for name in names:
        names += (new := _package_file(name)[1] - closure)
        closure |= new
    return closure


@cache
def _package_file(name: str) -> tuple[str, set[str]]:
    """Its digest, and the files that it imports. Parsing them all would take longer than a small campaign."""
    with open(f"{PACKAGE_ROOT}/{name}", "rb") as file:
        source = file.read()
    imported = set()
    for module, members in PACKAGE_IMPORT.findall(source.decode()):
        stem = module.replace(".", "/")
        if not _in_package(package := f"{stem}/__init__.py"):
            imported.add(f"{stem}.py")
            continue
        for member in re.findall(r"(\w+)(?: as \w+)?", members):
            imported.add(next(filter(_in_package, [f"{stem}/{member}.py", f"{stem}/{member}/__init__.py", package])))
    return hashlib.sha256(source).hexdigest()[:16], imported


@cache
def _in_package(name: str) -> bool:
    return os.path.isfile(f"{PACKAGE_ROOT}/{name}")


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> list[tuple[int, str, str]]:
    """(leading dots, module, imported member) of each import."""
    try:
        return list(_walk_imports(ast.parse(source), dynamic=b"import_module" in source or b"__import__" in source))
    except SyntaxError:
        return []  # Loading the file reports this, with its line.


def _walk_imports(node: ast.AST, *, dynamic: bool) -> Iterator[tuple[int, str, str]]:
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.Import(names=names):
                yield from ((0, alias.name, "") for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from ((level, module or "", alias.name) for alias in names)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield 0, name, ""
            case _ if dynamic or not isinstance(child, ast.expr):
                yield from _walk_imports(child, dynamic=dynamic)
