import os
import shutil
import subprocess
from pathlib import Path

import pytest
from projects import Project

from swathe.models.programs import search_path

os.environ["PATH"] = search_path()
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Tests start many processes.


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """Public files that are not ours to ship."""
    if "SWATHE_CORPUS" not in os.environ:
        pytest.skip("SWATHE_CORPUS is not set")
    return Path(os.environ["SWATHE_CORPUS"])


@pytest.fixture(scope="session")
def tool():
    def find(name, works=("true",)):
        if not shutil.which(name) or subprocess.run(works, capture_output=True).returncode:
            (pytest.fail if "SWATHE_REQUIRE_TOOLS" in os.environ else pytest.skip)(f"{name} is not available")
        return shutil.which(name)

    return find


@pytest.fixture(scope="session")
def slurm(tool):
    tool("sbatch", works=["scontrol", "ping"])


@pytest.fixture
def browse(tool, tmp_path):
    """A page as Chromium holds it once its scripts have run."""
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    command = [tool("chromium"), "--headless", *quiet, f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    return lambda path: subprocess.run([*command, path.as_uri()], capture_output=True, text=True, timeout=120).stdout
