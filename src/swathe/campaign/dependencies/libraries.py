"""Installed libraries: which one a file belongs to, and its version."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from swathe.files.digests import digest

METADATA_FOLDER = re.compile(r"(?P<name>.+?)-(?P<version>\d[^-]*)(-py[\d.]+)?\.(dist|egg)-info")


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Libraries:
    """Reads each folder once, so one of these serves for one look at the system."""

    def __init__(self) -> None:
        self._installed: dict[str, dict[str, str]] = {}
        self._owners: dict[str, dict[str, str]] = {}

    def owner(self, file: Path) -> tuple[str, str] | None:
        """The name of the library that installed this file, and the folder that it is installed in."""
        for folder in map(str, file.parents):
            if self._in_folder(folder) and (name := self._files_in(folder).get(os.path.relpath(file, folder))):
                return name, folder
        return None

    def folder_of(self, name: str, search_path: Iterable[str]) -> str | None:
        return next((folder for folder in search_path if name in self._in_folder(folder)), None)

    def version(self, name: str, folder: str) -> str | None:
        """One installed from a folder or a repository can change and keep its number, so its files count too."""
        if not (entry := self._in_folder(folder).get(name)):
            return None
        version, metadata = METADATA_FOLDER.fullmatch(entry)["version"], Path(folder, entry)  # type: ignore[index]
        if not (metadata / "direct_url.json").exists():
            return version
        lines = [line for line in _record(metadata) if not re.search(r"^\.\./|-info/|\.pyc,|\.pth,", line)]
        return f"{version}+{digest(sorted(lines))[:8]}"

    def _in_folder(self, folder: str) -> dict[str, str]:
        if folder not in self._installed:
            self._installed[folder] = {}
            with suppress(OSError):
                matches = filter(None, map(METADATA_FOLDER.fullmatch, sorted(os.listdir(folder))))
                self._installed[folder] = {_normalised(match["name"]): match[0] for match in matches}
        return self._installed[folder]

    def _files_in(self, folder: str) -> dict[str, str]:
        if folder not in self._owners:
            self._owners[folder] = {
                line.partition(",")[0]: name
                for name, entry in self._in_folder(folder).items()
                for line in _record(Path(folder, entry))
            }
        return self._owners[folder]


def _record(metadata: Path) -> list[str]:
    try:
        return (metadata / "RECORD").read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return []


def r_package_of(file: Path) -> Path | None:
    return next((folder for folder in file.parents[:4] if (folder / "Meta" / "package.rds").is_file()), None)


def r_package_version(folder: Path) -> str | None:
    with suppress(OSError):
        if match := re.search(r"^Version: *(\S+)", (folder / "DESCRIPTION").read_text(errors="replace"), re.MULTILINE):
            return match[1]
    return None
