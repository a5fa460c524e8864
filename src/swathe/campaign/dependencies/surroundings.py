"""Where the workflow looks for programs and libraries, and which files it shares with its jobs.

A job may have other search paths, from software modules or conda. Every process must still reach the same verdict on
whether something has changed, so all of them look by the workflow's paths, which jobs inherit.
"""

import json
import os
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from swathe.models.programs import search_path

VARIABLE = "SWATHE_SURROUNDINGS"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
LOCAL_FILE_SYSTEMS = ("ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay", "squashfs", "rootfs")


class Surroundings(NamedTuple):
    programs: str
    libraries: list[str]
    python: str
    modules: list[str]

    def program(self, name: str) -> str | None:
        return shutil.which(name, path=self.programs)


def surroundings() -> Surroundings:
    if VARIABLE in os.environ:
        return Surroundings(*json.loads(os.environ[VARIABLE]))
    entries = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path]
    return Surroundings(search_path(), list(dict.fromkeys(filter(os.path.isabs, entries))), PYTHON, [])


def pass_on_surroundings(modules: list[str]) -> None:
    os.environ.pop(VARIABLE, None)
    os.environ[VARIABLE] = json.dumps(surroundings()._replace(modules=modules))


def is_node_local(path: Path, study_folder: Path) -> bool:
    """In a cluster's job, whether a path is on this node's own disk, where the login node has another file or none."""
    if "SLURM_JOB_ID" not in os.environ:
        return False
    device = next(place for place in [path, *path.parents] if os.path.exists(place)).stat().st_dev
    return device != study_folder.stat().st_dev and device in _local_devices()


@cache
def _local_devices() -> set[int]:
    import psutil

    mounts = [disk.mountpoint for disk in psutil.disk_partitions(all=True) if disk.fstype in LOCAL_FILE_SYSTEMS]
    return {os.stat(mount).st_dev for mount in ["/", *mounts] if os.path.exists(mount)}
