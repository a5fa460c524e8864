"""Where compiled kernels are kept.

numba's own cache notices only an edit to the file that defines a function, so a folder is named after all the source
that a kernel imports. It is also named after the processor, because unlike nodes that compile at once would overwrite
each other's entries. No path enters the name, so a folder serves every copy of that source.
"""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import UserProvidedCacheLocator
from platformdirs import user_cache_path

from swathe.files.digests import digest, package_digest

PRECOMPILED = Path(__file__).with_name("precompiled")  # Installing fills it.


@cache
def cache_folder(module: str) -> Path | None:
    """None where it cannot be written."""
    processor = numba.config.CPU_NAME or llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    key = digest(package_digest(module), processor, numba.config.CPU_FEATURES, numba.__version__, sys.version_info[:2])
    folder = Path(numba.config.CACHE_DIR or user_cache_path("swathe")) / f"kernels-{key}"
    with suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # Other ranks must see all of it or none.
                (draft := Path(scratch, folder.name)).mkdir()
                for file in (PRECOMPILED / folder.name).glob("*"):
                    shutil.copyfile(file, draft / file.name)
                draft.rename(folder)
    return folder if os.access(folder, os.W_OK) else None


class Locator(UserProvidedCacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._folder = cache_folder(function.__module__)

    @classmethod
    def from_function(cls, function: Any, file: str) -> "Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return ""  # The folder's name says it all.
