"""The user's own files: finding, naming and importing them."""

import importlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError, suggest
from swathe.files.digests import PACKAGE_ROOT, import_closure, module_file


@cache
def installed_folders() -> tuple[Path, ...]:
    """Where Python, installed libraries and swathe live."""
    folders = [
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        str(PACKAGE_ROOT / "swathe"),
    ]
    return tuple(Path(folder).resolve() for folder in folders)


def is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, installed_folders())) or "site-packages" in path.parts


@cache
def _user_search_path() -> tuple[Path, ...]:
    """Folders on PYTHONPATH, and those of editable installs. The first entry depends on how Python was started."""
    entries = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path[0 if sys.flags.safe_path else 1 :]]
    folders = (Path(entry).resolve() for entry in entries if os.path.isabs(entry) and os.path.isdir(entry))
    return tuple(folder for folder in folders if not is_installed(folder) and folder != PACKAGE_ROOT)


def import_root(file: Path) -> Path:
    """The folder above the outermost package that holds the file."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").is_file())


def with_imports(files: Iterable[Path], folder: Path) -> dict[str, Path]:
    """These files, all files in these folders, and the local modules that the Python ones import."""
    sources = {file.resolve() for path in files for file in _files_in(path)}
    scripts = [file for file in sources if file.suffix == ".py"]
    homes = sorted({home for file in scripts for home in (file.parent, import_root(file))})
    # Each root apart: where two hold a module of one name, either might be the one imported.
    roots = [*homes, folder, *_user_search_path()]
    for first in dict.fromkeys(roots):
        sources |= import_closure(scripts, [first, *roots])
    named: dict[str, Path] = {}
    for file in sorted(sources, key=lambda file: os.path.relpath(file, folder)):
        name = _portable_name(file, folder, roots)
        while name in named:  # Files under different roots may have one name.
            name = f".../{name}"
        named[name] = file
    return named


def module_sources(name: str) -> list[Path]:
    """The local files that `python -m name` runs."""
    roots = _user_search_path()
    start = [file for module in (name, f"{name}.__main__") if (file := module_file(module, roots))]
    return sorted(import_closure(start, roots))


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in path.rglob("*"):
        hidden = any(part.startswith(".") or part == "__pycache__" for part in file.relative_to(path).parts)
        if file.is_file() and not hidden:
            yield file


def _portable_name(file: Path, folder: Path, roots: list[Path]) -> str:
    if file.is_relative_to(folder):
        return file.relative_to(folder).as_posix()
    root = next((root for root in roots if file.is_relative_to(root)), file.parent.parent)
    return f".../{file.relative_to(root).as_posix()}"


class Target:
    """`file.py:name` or `package.module:name`."""

    def __init__(self, text: str, folder: Path) -> None:
        self.folder = folder
        self.location, _, self.name = text.rpartition(":")
        if not self.location or not self.name.isidentifier():
            raise SwatheError(f"expected 'file.py:name' or 'package.module:name', not '{text}'.")
        self.file = self._find()

    def _find(self) -> Path:
        if self.location.endswith(".py"):
            file = (self.folder / Path(self.location).expanduser()).resolve()
            if not file.is_file():
                near = suggest(file.name, (other.name for other in file.parent.glob("*.py")))
                raise SwatheError(f"'{self.location}' does not exist (paths are relative to the study file). {near}")
            return file
        if local := module_file(self.location, [self.folder]):
            return local
        top, _, _ = self.location.partition(".")
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
        if installed := module_file(self.location, [Path(place).parent for place in places]):
            return installed.resolve()
        raise SwatheError(f"there is no module '{self.location}', beside the study file or installed.")

    def sources(self, declared: Iterable[Path]) -> dict[str, Path]:
        if not is_installed(self.file):
            return with_imports([self.file, *declared], self.folder)
        root = import_root(self.file)
        package = root / self.file.relative_to(root).parts[0]
        inside = import_closure([self.file], [root], within=package)
        return {f".../{file.relative_to(root)}": file for file in inside} | with_imports(declared, self.folder)

    def load(self) -> Any:
        root = import_root(self.file)
        parts = self.file.with_suffix("").relative_to(root).parts
        by_path = self.location.endswith(".py")
        homes = dict.fromkeys(map(str, [self.file.parent, root, self.folder] if by_path else [self.folder]))
        sys.path[:] = [*homes, *(entry for entry in sys.path if entry not in homes)]
        if by_path and len(parts) == 1:
            module = self._run_file()
        else:
            module = importlib.import_module(".".join(parts) if by_path else self.location)
        if not callable(getattr(module, self.name, None)):
            names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
            raise SwatheError(f"{self.location} defines no '{self.name}'. {suggest(self.name, names)}")
        return getattr(module, self.name)

    def _run_file(self) -> Any:
        """Import from the source itself: cached bytecode misses an edit that keeps the file's size and date."""
        loaded = sys.modules.get(self.file.stem)
        clash = loaded is not None and getattr(loaded, "__file__", None) != str(self.file)
        name = f"_swathe_{self.file.stem}" if clash else self.file.stem  # It must hide no module of the user's.
        spec = importlib.util.spec_from_file_location(name, self.file)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        exec(compile(self.file.read_bytes(), self.file, "exec"), vars(module))
        return module
