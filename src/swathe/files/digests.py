"""Fingerprints of source code: a file together with every local module that it imports."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

PACKAGE_ROOT = Path(__file__).resolve().parents[2]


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


def import_closure(
    start: Iterable[Path], roots: Sequence[Path], *, packages: bool = True, within: Path | None = None
) -> set[Path]:
    """The given files and all that they import, at any depth, from under `roots` (and `within` one folder, if given).

    Imports inside functions count. With `packages`, so do the `__init__.py` files on the way to a module.
    """
    closure = set(start)
    waiting = list(closure)
    while waiting:
        path = waiting.pop()
        for level, name, member in _imports(path.read_bytes()):
            places = [path.parents[level - 1]] if level else roots
            parts = name.split(".")
            member_file = module_file(f"{name}.{member}", places) if member else None
            files = [member_file or module_file(name, places)]
            if packages:
                files += [module_file(".".join(parts[: n + 1]), places) for n in range(len(parts))]
            for file in files:
                if file and file not in closure and (within is None or file.is_relative_to(within)):
                    closure.add(file)
                    waiting.append(file)
    return closure


def imported_packages(file: Path) -> set[str]:
    return {name.partition(".")[0] for level, name, _ in _imports(file.read_bytes()) if not level}


def package_sources(*modules: str) -> dict[str, Path]:
    """The files of swathe's own modules, with all of swathe that they import."""
    start = [PACKAGE_ROOT / f"{name.replace('.', '/')}.py" for name in modules]
    files = import_closure(start, [PACKAGE_ROOT], packages=False, within=PACKAGE_ROOT / "swathe")
    return {file.relative_to(PACKAGE_ROOT).as_posix(): file for file in files}


@cache
def package_digest(*modules: str) -> str:
    """Of all their code that can change a result, which the wording of errors cannot."""
    files = {name: file for name, file in package_sources(*modules).items() if name != "swathe/errors.py"}
    return digest({name: file_digest(file) for name, file in files.items()})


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
