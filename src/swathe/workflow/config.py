"""The workflow's own configuration: config/config.yaml, and a cluster's profiles/slurm/site.yaml."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.schema import Count, OneOrMore, Section, at
from swathe.study.documents import read_yaml
from swathe.study.loading import load_study

CONFIG_FILE = Path("config/config.yaml")
# YAML reads a name such as 2024 as a number.
Text = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]


class Slurm(Section):
    account: Text | None = None
    partition: Text | None = None
    ranks: Count = 4
    nodes: Count | None = None
    memory_mb: Count = 1000
    minutes: Count = 240
    max_minutes: Count = 1440
    analysis_cores: Count = 2
    analysis_memory_mb: Count = 4000


class Config(Section):
    studies: Annotated[OneOrMore[Text], Field(min_length=1)]
    results: Text = "results"
    launcher: str = "mpiexec"
    modules: OneOrMore[Text] = []
    environment: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Text] = {}
    slurm: Slurm | None = None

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
