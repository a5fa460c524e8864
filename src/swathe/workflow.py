"""Everything that the Snakefile needs to know. Every cluster job parses the Snakefile again, so this must be quick."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from swathe.campaign.dependencies.surroundings import pass_on_surroundings
from swathe.campaign.integrity import mend
from swathe.campaign.lease import Lease
from swathe.campaign.notices import describe_change, has_just_changed
from swathe.config import Slurm, read_config
from swathe.errors import SwatheError
from swathe.models.builtin import BuiltinModel
from swathe.models.programs import MPI_PROGRAMS, own_mpi_programs, search_path
from swathe.project import template_folder
from swathe.stages.catalogue import Catalogue
from swathe.stages.refusals import settle

RULES = template_folder() / "workflow" / "rules"
MAX_GROWTH = 4  # Of time and memory over retries.


def _dateless(paths: list[Path]) -> list[Any]:
    """Digests decide what reruns, so dates must not."""
    return [ancient(str(path)) for path in paths]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except SwatheError as error:
        sys.exit(f"Error: {error}")


class Project:
    """The configured studies. Methods that take `wildcards` are for rules to use as input or resource functions."""

    def __init__(self, config: dict[str, Any]) -> None:
        with _plain_errors():
            self._config = read_config(config)
            self._catalogues = {name: Catalogue(campaign) for name, campaign in self._config.campaigns().items()}
        self._claims: list[Lease] = []
        self.results = str(Path(self._config.results))
        self.study_pattern = "|".join(map(re.escape, self._catalogues))
        self._slurm = self._config.slurm or Slurm()
        # Rules call swathe and mpiexec by name. Without the second setting, srun waits on after a rank has died.
        os.environ.update(PATH=search_path(), SLURM_KILL_BAD_EXIT="1")

    def prepare(self, workflow: Any) -> None:
        """Before the jobs are worked out. A cluster's jobs parse the Snakefile too, and must only read."""
        with _plain_errors():
            if set("{}") & set(str(workflow.basedir)):
                raise SwatheError(f"Snakemake cannot work with braces in a path; rename {workflow.basedir}.")
            if workflow.is_main_process:
                pass_on_surroundings(self._config.modules)
                for catalogue in self._catalogues.values():
                    self._tidy(catalogue)
            self._finals = self._final_files()

    def _tidy(self, catalogue: Catalogue) -> None:
        campaign = catalogue.campaign
        if campaign.claimant() is None:
            settle(catalogue)
            if campaign.study.simulated:
                for notice in [*mend(campaign), *([describe_change(campaign)] if has_just_changed(campaign) else [])]:
                    print(f"{campaign.study.path}: {notice}", file=sys.stderr)

    def start(self) -> None:
        """Snakemake's own lock covers only one working folder, and two may share their results."""
        with _plain_errors():
            for catalogue in self._catalogues.values():
                self._claims.append(catalogue.campaign.claim())

    def finish(self) -> None:
        reasons = [reason for catalogue in self._catalogues.values() for reason in settle(catalogue)]
        for claim in self._claims:
            claim.release()
        if reasons:
            sys.exit("\n".join(f"Error: {reason}" for reason in reasons))

    def _final_files(self) -> list[Path]:
        paths = []
        for catalogue in self._catalogues.values():
            paths += [
                path for name, stage in catalogue.stages.items() for path in (catalogue.stamp(name), stage.outputs[0])
            ]
            if catalogue.campaign.study.settings.series.keep:
                paths += [
                    catalogue.campaign.table("series", name) for name in catalogue.campaign.study.settings.designs
                ]
        return paths

    def targets(self, wildcards: Any) -> list[str]:
        """Not ancient, and with the files that are there on the way.

        Snakemake looks for nothing missing downstream of a job that it repeats, as after an interruption, unless
        that job's output is a dated input. The rule `all` would then be passed over, and the workflow end unfinished.
        """
        campaigns = [catalogue.campaign for catalogue in self._catalogues.values()]
        folders = [campaign.schedule_folder(name) for campaign in campaigns for name in campaign.study.simulated]
        made = [path for folder in folders for own in ("schedule.parquet", "*.done") for path in folder.glob(own)]
        return list(map(str, [*self._finals, *made]))

    @property
    def shell_prefix(self) -> str:
        modules = [f"module load {shlex.join(self._config.modules)}"] if self._config.modules else []
        variables = [f"export {name}={shlex.quote(value)}" for name, value in self._config.environment.items()]
        prefix = "; ".join(["set -eo pipefail", *modules, *variables, ""])
        return prefix.replace("{", "{{").replace("}", "}}")

    def path(self, name: str) -> str:
        """A file in a study's results."""
        return str(Path(self.results, "{study}", name))

    def inputs(self, stage: str) -> Callable[[Any], dict[str, Any]]:
        """What a stage needs, given its name with wildcards in it. Its stamp comes first."""

        def of(wildcards: Any) -> dict[str, Any]:
            catalogue, name = self._catalogues[wildcards.study], stage.format(**wildcards)
            return {
                "stamp": ancient(str(catalogue.stamp(name))),
                "tables": _dateless(catalogue.stages[name].inputs),
            } | self.study(wildcards)

        return of

    def study(self, wildcards: Any) -> dict[str, Any]:
        return {"study": ancient(str(self._catalogues[wildcards.study].campaign.study.path))}

    def studies_keeping_series(self, keeping: bool) -> str:
        """A wildcard constraint."""
        settings = {name: catalogue.campaign.study.settings for name, catalogue in self._catalogues.items()}
        return "|".join(re.escape(name) for name in settings if bool(settings[name].series.keep) == keeping) or "(?!)"

    def stale_outputs(self, wildcards: Any) -> list[str]:
        return list(map(str, self._catalogues[wildcards.study].stages[wildcards.stage].outputs))

    def designs_to_schedule(self, wildcards: Any) -> dict[str, Any]:
        catalogue = self._catalogues[wildcards.study]
        names = [*catalogue.campaign.earlier_designs(wildcards.design), wildcards.design]
        paths = [
            path for n in names for path in (catalogue.stamp(f"design-{n}"), catalogue.campaign.table("designs", n))
        ]
        return {"designs": _dateless(paths)} | self.study(wildcards)

    def analysis_threads(self) -> int:
        return self._slurm.analysis_cores if self._config.slurm else os.cpu_count() or 1

    def side_threads(self, wildcards: Any) -> int:
        """A simulator of the user's may be parallel itself."""
        study = self._catalogues[wildcards.study].campaign.study
        compare = study.settings.verification.compare
        model = compare.candidate if compare and wildcards.stage == "candidate" else study.model
        return 1 if isinstance(model, BuiltinModel) else self.analysis_threads()

    def analysis_resources(self) -> dict[str, Any]:
        if not self._config.slurm:
            return {}
        return self._placement() | {
            "mem_mb": lambda wildcards, attempt: self._slurm.analysis_memory_mb * min(attempt, 2),
            "runtime": lambda wildcards, attempt: self._minutes(self._slurm.minutes, attempt),
        }

    def chunk_threads(self, wildcards: Any) -> int:
        """On one machine a rank is one of Snakemake's threads, which it scales down to the cores given."""
        return 1 if self._config.slurm else self._execution(wildcards).ranks or os.cpu_count() or 1

    def chunk_resources(self) -> dict[str, Any]:
        def ranks(wildcards: Any, threads: int) -> int:
            return (self._execution(wildcards).ranks or self._slurm.ranks) if self._config.slurm else threads

        return self._mpi_resources(ranks)

    def part_threads(self, wildcards: Any) -> int:
        return 1 if self._config.slurm else self._parts(wildcards, 0)

    def part_resources(self) -> dict[str, Any]:
        """A rank for each part of the graph, even where there are fewer cores."""
        return self._mpi_resources(self._parts)

    def _parts(self, wildcards: Any, threads: int) -> int:
        return getattr(self._catalogues[wildcards.study].campaign.study.model, "parts", 1)

    def _mpi_resources(self, ranks: Callable[[Any, int], int]) -> dict[str, Any]:
        def launcher(wildcards: Any, threads: int) -> str:
            # The Slurm executor refuses an MPI job of one task.
            return f"{self._launcher} -n {ranks(wildcards, threads)}" if ranks(wildcards, threads) > 1 else ""

        if not self._config.slurm:
            return {"tasks": ranks, "mpi": launcher}
        resources = self._placement() | {
            "tasks": ranks,
            "mpi": launcher,
            "mem_mb_per_cpu": lambda wildcards, attempt: (
                (self._execution(wildcards).memory_mb or self._slurm.memory_mb) * min(attempt + 1, MAX_GROWTH) // 2
            ),
            "runtime": lambda wildcards, attempt: self._minutes(
                self._execution(wildcards).minutes or self._slurm.minutes, attempt
            ),
        }
        if nodes := self._slurm.nodes:
            resources["nodes"] = lambda wildcards, threads: min(nodes, ranks(wildcards, threads))
        return resources

    @property
    def _launcher(self) -> str:
        """With the site's MPI library, `mpiexec` is the site's, and not the one that comes with swathe."""
        program, space, options = self._config.launcher.partition(" ")
        own_library = "MPI4PY_LIBMPI" in {*os.environ, *self._config.environment}
        if own_library and program in MPI_PROGRAMS and not self._config.modules:
            program = shlex.quote(own_mpi_programs().get(program, program))
        return program + space + options

    def _execution(self, wildcards: Any) -> Any:
        return self._catalogues[wildcards.study].campaign.study.settings.execution

    def _minutes(self, minutes: int, attempt: int) -> int:
        return min(minutes * min(attempt, MAX_GROWTH), max(minutes, self._slurm.max_minutes))

    def _placement(self) -> dict[str, Any]:
        chosen = {"slurm_account": self._slurm.account, "slurm_partition": self._slurm.partition}
        return {name: value for name, value in chosen.items() if value}
