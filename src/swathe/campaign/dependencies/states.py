"""A dependency as it was when runs were made, and whether it is still so."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from swathe.campaign.dependencies.libraries import Libraries, r_package_version
from swathe.campaign.dependencies.surroundings import is_node_local, surroundings
from swathe.campaign.workers.messages import Signature, signature_of
from swathe.files.digests import digest, file_digest
from swathe.version import VERSION

FILE, FOLDER, PROGRAM, LIBRARY, R_PACKAGE, MODULES = "file", "folder", "program", "library", "R package", "modules"
ABSENT, WRITTEN = "absent", "written"  # A file that the model writes is its product, and no input.


class Dependency(NamedTuple):
    kind: str
    name: str  # For a file or a folder's pattern, its path: from the study's folder if it lies inside.
    place: str = ""  # Where a program or library lies if the workflow's search paths do not lead to it.
    state: str = ""  # A version, or a digest of the content.
    signature: Signature = None  # While this holds, the content need not be read again.
    beside: str = ""  # The path from the study's folder of a file outside it, which may have moved along.

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.name, self.place


def inputs_among(dependencies: Iterable[Dependency]) -> list[Dependency]:
    listed = list(dependencies)
    products = {dependency.key for dependency in listed if dependency.state == WRITTEN}
    return [dependency for dependency in listed if dependency.key not in products]


class Inspector:
    """One look at the system, for the study in this folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.libraries, self.surroundings = folder, Libraries(), surroundings()
        self._seen: dict[str, Signature] = {}

    def look_at(self, *paths: Path | str) -> None:
        for path in map(str, paths):
            self._seen.setdefault(path, signature_of(path))

    def sees_no_change(self) -> bool:
        """Whether every file and folder that was looked at still has its size and dates."""
        return all(signature_of(path) == signature for path, signature in self._seen.items())

    def changes(self, dependencies: Iterable[Dependency]) -> list[str]:
        """In words, each input that is no longer as it was."""
        changes = []
        for before in inputs_among(dependencies):
            if (state := self.current(before).state) != before.state:
                numbered = before.kind in (LIBRARY, R_PACKAGE, MODULES)
                changes.append(f"{before.name} {before.state} to {state}" if numbered else before.name)
        return sorted(set(changes))

    def current(self, dependency: Dependency) -> Dependency:
        """As it is now. What is not on this machine at all makes no runs here, and so contradicts none."""
        if dependency.kind in (LIBRARY, R_PACKAGE, MODULES):
            return dependency._replace(state=self._version(dependency) or dependency.state)
        path = self.path_of(dependency)
        if path is None or dependency.state == WRITTEN or is_node_local(path, self.folder):
            return dependency
        self.look_at(path.parent if dependency.kind == FOLDER else path)
        if dependency.kind == FOLDER:
            names = sorted(name for name in os.listdir(path.parent) if os.path.splitext(name)[1] == path.name[1:])
            return dependency._replace(state=digest([name for name in names if not name.startswith(".")]))
        signature = signature_of(path)
        if signature and signature == dependency.signature:
            return dependency
        try:
            return dependency._replace(state=file_digest(path) if path.is_file() else ABSENT, signature=signature)
        except PermissionError:  # Another user's file, or a program that may be run but not read.
            state = dependency.state if signature and signature[:2] == (dependency.signature or ())[:2] else ""
            return dependency._replace(state=state or digest(signature and signature[:2]), signature=signature)

    def path_of(self, dependency: Dependency) -> Path | None:
        if dependency.kind == PROGRAM:
            program = dependency.place or self.surroundings.program(dependency.name)
            return Path(program) if program and os.path.exists(program) else None
        moved = Path(os.path.normpath(self.folder / dependency.beside))
        path = moved if dependency.beside and moved.exists() else self.folder / dependency.name
        inside = not os.path.isabs(dependency.name) and dependency.kind == FILE
        return path if inside or os.access(path.parent, os.R_OK) else None

    def _version(self, dependency: Dependency) -> str | None:
        name, place = dependency.name, dependency.place
        if place and is_node_local(Path(place), self.folder):
            return None
        if dependency.kind == MODULES:
            return " ".join(self.surroundings.modules)
        if dependency.kind == R_PACKAGE:
            self.look_at(Path(place, "DESCRIPTION"))
            return r_package_version(Path(place))
        if name in ("Python", "swathe"):
            return self.surroundings.python if name == "Python" else VERSION
        folder = place or self.libraries.folder_of(name, self.surroundings.libraries)
        self.look_at(*filter(None, [folder]))
        return self.libraries.version(name, folder) if folder else None
