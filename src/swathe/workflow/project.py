"""Everything that the rules need to know. Every cluster job parses the Snakefile again, so this must be quick."""

import atexit
import gc
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.io import IOFile, ancient, directory, report
from snakemake.logging import logger
from snakemake.shell import shell
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from swathe.campaign.dependencies.surroundings import pass_on_surroundings
from swathe.campaign.lease import Lease
from swathe.campaign.sizing import forget_local_sizes, record_sizes, size_chunks, size_local_chunks
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.models.base import Footprint
from swathe.models.programs import search_path
from swathe.stages.declarations import stages_of
from swathe.stages.performing import prepare, settle, verdict
from swathe.stages.stage import Stage
from swathe.workflow.config import read_config
from swathe.workflow.console import quieten
from swathe.workflow.job_server import job_server
from swathe.workflow.site import Site

NAME = r"[\w.-]+"
LOGIN_CORES = "login_cores"
ON_LOGIN_NODE = {LOGIN_CORES: lambda wildcards, threads: threads}
ARGUMENTS = "{input.study:q} {input.stamp:q} --results {params.results:q}"


class StageRule(NamedTuple):
    name: str
    inputs: Callable[[Any], dict[str, Any]]
    outputs: list[Any]
    log: str
    constraints: dict[str, str]
    needs: str
    threads: Any
    resources: dict[str, Any]
    is_local: bool

    @property
    def command(self) -> str:
        launcher, size = (
            ("{resources.mpi} ", "--ranks {resources.workers}") if self.needs == "pool" else ("", "--cores {threads}")
        )
        call = f"{launcher}swathe stage {self.name} {ARGUMENTS} {size}"
        return f"{call} </dev/null 2>&1 | tee -i {{log:q}}"


def _dateless(paths: Iterable[Path]) -> list[Any]:
    """Digests decide what reruns, so dates must not."""
    return [ancient(str(path)) for path in paths]


def _escaped(command: str) -> str:
    return command.replace("{", "{{").replace("}", "}}")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except SwatheError as error:
        sys.exit(f"Error: {error}")


class Project:
    """The configured studies. Methods that take `wildcards` are for rules to use as input or resource functions."""

    def __init__(self, config: dict[str, Any], workflow: Any) -> None:
        gc.freeze()  # Snakemake's imports stay, and searching them for garbage takes a fifth of a short call.
        atexit.register(gc.freeze)
        with _plain_errors():
            self._config = read_config(config)
            for path in (str(workflow.basedir), self._config.results, *self._config.studies):
                if set("{}") & set(path):
                    raise SwatheError(f"Snakemake cannot work with braces in a path; rename {path}.")
            # Rules call swathe and mpiexec by name. Without the second variable, srun waits on after a rank has died.
            os.environ.update(PATH=search_path(), SLURM_KILL_BAD_EXIT="1")
            if workflow.is_main_process:
                pass_on_surroundings(self._config.modules)
            self._workspaces = self._config.workspaces()
            executions = {name: each.study.options.execution for name, each in self._workspaces.items()}
            self.site = Site(self._config, executions, submits=workflow.is_main_process)
            self._stages = {name: stages_of(workspace) for name, workspace in self._workspaces.items()}
            for name, workspace in self._workspaces.items():
                if workflow.is_main_process and workspace.claimant() is None:  # A cluster's jobs must only read.
                    for notice in prepare(workspace, self._stages[name]):
                        print(notice, file=sys.stderr)
                    self._size_chunks(name, workspace, queues_jobs=bool(workflow.resource_settings.nodes))
            self.targets = list(map(str, self._targets()))
        self._workflow = workflow
        self._claims: list[Lease] = []
        self._server = ExitStack()
        self.results = str(Path(self._config.results))
        self.constraints = {"study": "|".join(map(re.escape, self._stages)), "digest": "[0-9a-f]{16}"}
        self.constraints |= dict.fromkeys(("design", "stage", "part"), NAME)
        if workflow.is_main_process:
            self._adapt_to_cluster()

    def _size_chunks(self, name: str, workspace: Workspace, *, queues_jobs: bool) -> None:
        forget_local_sizes(workspace)
        if workspace.study.simulated and self._config.job_sizes:
            workers = self.site.workers(name, workspace.study.model.footprint, 1)
            size_chunks(workspace, workers, 60 * self.site.minutes(name))
        elif not queues_jobs:
            size_local_chunks(workspace)

    def _adapt_to_cluster(self) -> None:
        if sizes := self._config.job_sizes:
            self._workflow.register_resource(LOGIN_CORES, sizes.analysis_cores)
            if sizes.jobs:
                self._workflow.register_resource("_nodes", min(sizes.jobs, self._workflow.nodes or sizes.jobs))
        if self._config.slurm:
            from swathe.workflow.slurm_executor import SlurmExecutor

            ExecutorPluginRegistry().get_plugin("slurm").executor = SlurmExecutor

    def start(self) -> None:
        """Snakemake's own lock covers only one working folder, and two may share their results."""
        with _plain_errors():
            for workspace in self._workspaces.values():
                self._claims.append(workspace.claim())
                record_sizes(workspace)  # Not before now, so that a dry run leaves no file.
        if not self._workflow.local_exec:
            shell.prefix(_escaped(self.site.shell_prefix(on_login_node=True)))
            for notice in self.site.notices():
                logger.warning(notice)
        if not self._workflow.output_settings.verbose:
            quieten()
        if self._workflow.local_exec and not self._config.modules and sys.platform == "linux":
            stages = [stage for stages in self._stages.values() for stage in stages.values()]
            self._server.enter_context(job_server(stages, self._config.environment))

    def finish(self) -> None:
        self._server.close()
        for timer in threading.enumerate():  # Snakemake would wait a second for its scheduler's last reminder.
            if isinstance(timer, threading.Timer):
                timer.cancel()
        for report_stage in (stages["report"] for stages in self._stages.values()):
            if report_stage.is_current:
                workspace = report_stage.workspace
                logger.info(f"{workspace.study.label}: the report is {report_stage.outputs[0]}{verdict(workspace)}")
        claimed = list(self._workspaces.items())[: len(self._claims)]
        reasons = [reason for name, workspace in claimed for reason in settle(workspace, self._stages[name])]
        for claim in self._claims:
            claim.release()
        if reasons:
            sys.exit("\n".join(f"Error: {reason}" for reason in reasons))

    def _targets(self) -> Iterator[Path]:
        """Not ancient, and with the files that are there on the way.

        Snakemake looks for nothing missing downstream of a job that it repeats, as after an interruption, unless
        that job's output is a dated input. The rule `all` would then be passed over, and the workflow end unfinished.
        """
        for stage in (stage for stages in self._stages.values() for stage in stages.values()):
            yield from (stage.stamp, *stage.outputs)
            if design := stage.simulated_design:
                folder = stage.workspace.schedule_folder(design)
                yield from (*folder.glob("schedule.parquet"), *folder.glob("*.done"))

    @property
    def shell_prefix(self) -> str:
        return _escaped(self.site.shell_prefix())

    def path(self, name: str) -> str:
        """A file in a study's results."""
        return str(Path(self.results, "{study}", name))

    @property
    def stage_rules(self) -> list[StageRule]:
        having: dict[str, list[Stage]] = {}
        for stages in self._stages.values():
            for stage in stages.values():
                having.setdefault(stage.rule, []).append(stage)
        return list(map(self._rule, having.values()))

    @cached_property
    def schedules_locally(self) -> bool:
        """A schedule is as much work as the table of its runs."""
        stages = (stage for stages in self._stages.values() for stage in stages.values())
        return all(self.site.is_small(stage) for stage in stages if stage.simulated_design)

    @property
    def schedule_resources(self) -> dict[str, Any]:
        if self.schedules_locally:
            return ON_LOGIN_NODE
        return self.site.resources("core", lambda _: Footprint(), simulates=False)

    @property
    def chunk_threads(self) -> Any:
        return self.site.threads("pool", self._footprint)

    @property
    def chunk_resources(self) -> dict[str, Any]:
        return self.site.resources("pool", self._footprint, simulates=True)

    def _footprint(self, wildcards: Any) -> Footprint:
        return self._workspaces[wildcards.study].study.model.footprint

    def _rule(self, stages: list[Stage]) -> StageRule:
        example, studies = stages[0], dict.fromkeys(stage.workspace.study.name for stage in stages)
        name = f"{example.kind}-{{part}}" if example.part else example.kind

        def stage_of(wildcards: Any) -> Stage:
            return self._stages[wildcards.study][name.format(**wildcards)]

        def footprint(wildcards: Any) -> Footprint:
            return stage_of(wildcards).footprint

        def threads(wildcards: Any) -> int:
            return 1 if stage_of(wildcards).small else self.site.threads(example.needs, footprint)(wildcards)

        def inputs(wildcards: Any) -> dict[str, Any]:
            stage = stage_of(wildcards)
            self._forget_if_made_directly(stage)
            needed = [*stage.inputs, *self._chunk_markers(stage)]
            return {"stamp": ancient(str(stage.stamp)), "tables": _dateless(needed)} | self.study(wildcards)

        flags = {"": directory, ".html": lambda path: report(path, category="{study}")}
        outputs = [flags.get(Path(pattern).suffix, str)(self.path(pattern)) for pattern in example.patterns]
        constraints = self.constraints | {"study": "|".join(map(re.escape, studies))}
        log, is_local = self.path(f"logs/{name}.log"), all(map(self.site.is_small, stages))
        resources = (
            ON_LOGIN_NODE if is_local else self.site.resources(example.needs, footprint, simulates=example.evaluates)
        )
        return StageRule(example.rule, inputs, outputs, log, constraints, example.needs, threads, resources, is_local)

    def _forget_if_made_directly(self, stage: Stage) -> None:
        """By its records of an earlier job, Snakemake would make again what `swathe run` has made since."""
        if self._workflow.is_main_process and stage.is_current and stage.stamp.stat().st_size:
            for path in stage.outputs:
                self._workflow.persistence.cleanup_metadata(IOFile(str(path)))

    def _chunk_markers(self, stage: Stage) -> Iterator[Path]:
        workspace, design = stage.workspace, stage.simulated_design
        for name in [*workspace.earlier_designs(design), design] if design else ():
            # The runs of a design that has its table are in the store, whoever made them.
            if name == design or not workspace.has_runs_table(name):
                yield from (workspace.schedule_folder(name) / f"{n}.done" for n in range(workspace.chunks(name)))

    def study(self, wildcards: Any) -> dict[str, Any]:
        return {"study": ancient(str(self._workspaces[wildcards.study].study.path))}

    def stale_outputs(self, wildcards: Any) -> list[str]:
        return list(map(str, self._stages[wildcards.study][wildcards.stage].outputs))

    def designs_to_schedule(self, wildcards: Any) -> dict[str, Any]:
        names = [*self._workspaces[wildcards.study].earlier_designs(wildcards.design), wildcards.design]
        stages = [self._stages[wildcards.study][f"design-{name}"] for name in names]
        return {"designs": _dateless(p for stage in stages for p in (stage.stamp, *stage.outputs))} | self.study(
            wildcards
        )
