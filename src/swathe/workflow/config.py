"""The workflow's own configuration: config/config.yaml, and a cluster's profiles/slurm/site.yaml."""

import re
import shlex
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, suggest
from swathe.schema import Count, OneOrMore, Section, Whole, at
from swathe.study.documents import read_yaml
from swathe.study.loading import load_study

CONFIG_FILE = Path("config/config.yaml")
# YAML reads a name such as 2024 as a number.
Text = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]


# The options of sbatch that swathe sets, each with the key that decides it.
OWN_OPTIONS = {
    re.compile(rf"(--({long})(=|$)|-[{short}])" if short else rf"--({long})(=|$)"): key
    for long, short, key in (
        ("time", "t", "minutes"),
        ("mem|mem-per-cpu|mem-per-gpu", "", "memory_mb"),
        ("ntasks|cpus-per-task", "nc", "ranks"),
        ("nodes", "N", "nodes"),
        ("account", "A", "account"),
        ("partition", "p", "partition"),
        ("qos", "q", "qos"),
        ("clusters?", "M", "cluster"),
        ("array|job-name|output|error|chdir|export|wrap|wait|test-only", "aJoeDW", ""),
    )
}


class Jobs(Section):
    """The sizes of jobs, on any cluster."""

    jobs: Count | None = None
    max_minutes: Count | None = None
    ranks: Count = 4
    memory_mb: Count = 1000
    minutes: Count = 240
    analysis_cores: Count = 2
    analysis_memory_mb: Count = 4000
    local_runs: Annotated[Whole, Field(ge=0)] = 100_000


class Slurm(Jobs):
    account: Text | None = None
    partition: Text | None = None
    cluster: Text | None = None
    qos: Text | None = None
    constraint: Text | None = None
    reservation: Text | None = None
    options: OneOrMore[Text] = []
    nodes: Count | None = None
    gpus: Text | None = None

    @field_validator("options")
    @classmethod
    def _are_free(cls, given: list[str]) -> list[str]:
        """An entry is one option, which may have its value after a space."""
        words = []
        for entry in given:
            if not entry.startswith("-"):
                raise SwatheError(f"'{entry}' is no option of sbatch; write one such as --mail-type=FAIL.")
            words += (split := shlex.split(entry))
            for word, (pattern, key) in product(split, OWN_OPTIONS.items()):
                if pattern.match(word):
                    raise SwatheError(
                        f"swathe sets {word} itself; {f'use the key {key!r}' if key else 'leave it out'}."
                    )
        return words

    def sbatch_options(self, *, simulates: bool) -> dict[str, list[str]]:
        """By the key that gives them."""
        named = {"qos": self.qos, "constraint": self.constraint, "reservation": self.reservation}
        options = {key: [f"--{key}={value}"] for key, value in named.items() if value} | {"options": self.options}
        return options | {"gpus": [f"--gpus-per-task={self.gpus}"] * (simulates and self.gpus not in (None, "0"))}


class Config(Section):
    studies: Annotated[OneOrMore[Text], Field(min_length=1)]
    results: Text = "results"
    launcher: str = "mpiexec"
    modules: OneOrMore[Text] = []
    environment: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Text] = {}
    slurm: Slurm | None = None
    cluster: Jobs | None = None  # For any other scheduler.

    @property
    def job_sizes(self) -> Jobs | None:
        """None on one machine."""
        return self.slurm or self.cluster

    def workspaces(self) -> dict[str, Workspace]:
        paths = list(map(Path, self.studies))
        stems = [path.stem.lower() for path in paths]
        for path in paths:
            if stems.count(path.stem.lower()) > 1:
                raise SwatheError(f"studies: two files are named '{path.stem}', and would share a folder; rename one.")
        return {path.stem: Workspace(load_study(path), Path(self.results)) for path in paths}


def read_config(given: dict[str, Any]) -> Config:
    with at(f"{CONFIG_FILE} (or --config)"):
        return Config.model_validate(given)


def config_for(study: Path | None, results: Path | None) -> Config:
    """For a command: the project in the current folder, if any, with the study and results folder given."""
    with at(CONFIG_FILE):
        document = read_yaml(CONFIG_FILE) if CONFIG_FILE.exists() or not study else {}
    chosen = {key: str(path) for key, path in (("studies", study), ("results", results)) if path}
    return read_config(document | chosen)


def workspaces_for(study: Path | None, results: Path | None) -> list[Workspace]:
    """Given both, it needs no project, and so passes over a file that only has the name of a project's."""
    if study and results:
        return [Workspace(load_study(study), results)]
    return list(config_for(study, results).workspaces().values())


def only_workspace(study: Path | None, results: Path | None) -> Workspace:
    """For a command that takes one study."""
    workspaces = workspaces_for(study, results)
    if len(workspaces) > 1:
        raise SwatheError(f"name the study. {suggest('', (workspace.study.label for workspace in workspaces))}")
    return workspaces[0]
