"""What jobs ask of the machine or the cluster."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

from swathe.models.base import Footprint
from swathe.models.programs import MPI_PROGRAMS, user_mpi_programs
from swathe.stages.stage import Stage
from swathe.study.schema import Execution
from swathe.workflow.config import Config
from swathe.workflow.slurm_limits import Limits, site_limits

MAX_GROWTH = 4  # Of time and memory over retries.
MAX_LOCAL_FITS = 50  # An analysis takes about this many times the work of a table, for each run.
# `module` is a shell function, which is lost on the way through a job's `sh`.
DEFINE_MODULE = (
    'type module >/dev/null 2>&1 || for start in "$MODULESHOME/init/bash" /etc/profile.d/{modules,*lmod}.sh '
    '/etc/profile; do if [ -r "$start" ]; then . "$start"; break; fi; done'
)
FootprintOf = Callable[[Any], Footprint]


class Site:
    """`needs` is a stage's: one core, several, or a pool of MPI ranks. Only the workflow itself `submits` jobs."""

    def __init__(self, config: Config, executions: Mapping[str, Execution], *, submits: bool) -> None:
        self._config, self._executions, self._submits = config, executions, submits
        self._jobs, self._runs = config.job_sizes, dict[str, int]()

    @cached_property
    def limits(self) -> Limits:
        slurm = self._config.slurm
        here = slurm and self._submits and not slurm.cluster  # This cluster's limits say nothing of another's.
        found = site_limits(slurm.partition, slurm.account, slurm.qos) if slurm and here else Limits()
        given = self._jobs.max_minutes if self._jobs else None
        return found._replace(minutes=min(filter(None, [found.minutes, given]), default=None))

    def shell_prefix(self, *, on_login_node: bool = False) -> str:
        """A module may exist only on the nodes, and the small stages need none."""
        modules, commands = self._config.modules, ["set -eo pipefail"]
        if modules:
            load = f"module load {shlex.join(modules)}{' 2>/dev/null || true' * on_login_node}"
            commands = ["set +eu", DEFINE_MODULE, *commands, load]
        commands += [f"export {name}={shlex.quote(value)}" for name, value in self._config.environment.items()]
        if self._config.slurm:  # Some releases of srun forget the job's CPUs for each task.
            commands.append('export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}"')
        return "; ".join([*commands, ""])

    def is_small(self, stage: Stage) -> bool:
        """Whether it is done sooner than a queue would start it, and is no burden to a login node."""
        study = stage.workspace.study
        if not self._jobs or stage.evaluates or stage.slow:
            return False
        if study.name not in self._runs:
            designs = sum(study.estimated_rows(name) * study.replicates(name) for name in study.options.designs)
            self._runs[study.name] = max(1, designs + sum(study.round_sizes))
        heavy = stage.needs == "cores" or stage.fits or study.options.series.keep
        return self._runs[study.name] * (MAX_LOCAL_FITS if heavy else 1) <= self._jobs.local_runs

    def workers(self, study: str, footprint: Footprint, cores: int) -> int:
        """The runs that a chunk makes at once."""
        wanted = self._executions[study].ranks
        if self._jobs:
            return footprint.runs_in_job(self._jobs.ranks, wanted)
        return max(1, min(wanted or cores, cores // footprint.cores))

    def minutes(self, study: str | None, attempt: int = 1) -> int:
        """For a chunk of this study, or with none for any other job."""
        assert self._jobs
        wanted = ((study and self._executions[study].minutes) or self._jobs.minutes) * min(attempt, MAX_GROWTH)
        return min(wanted, self.limits.minutes or wanted)

    def notices(self) -> Iterator[str]:
        for study, execution in self._executions.items() if self._jobs else ():
            if (allowed := self.minutes(study)) < (execution.minutes or 0):
                yield (
                    f"{study}: jobs get the {allowed} minutes that the site allows, and not {execution.minutes}. One "
                    "that runs out of time is followed by another."
                )

    def threads(self, needs: str, footprint_of: FootprintOf) -> Callable[[Any], int]:
        """On one machine a rank is one of Snakemake's threads, which it scales down to the cores given."""

        def count(wildcards: Any) -> int:
            footprint, cores = footprint_of(wildcards), os.cpu_count() or 1
            if needs == "core":
                return 1
            if self._jobs:
                return self._jobs.analysis_cores if needs == "cores" and footprint.cores == 1 else footprint.threads
            return cores if needs == "cores" else (self._executions[wildcards.study].ranks or cores) * footprint.cores

        return count

    def resources(self, needs: str, footprint_of: FootprintOf, *, simulates: bool) -> dict[str, Any]:
        def workers(wildcards: Any, threads: int) -> int:
            return self.workers(wildcards.study, footprint_of(wildcards), threads) if needs == "pool" else 1

        def tasks(wildcards: Any, threads: int) -> int:
            return workers(wildcards, threads) * footprint_of(wildcards).ranks

        resources: dict[str, Any] = {"workers": workers, "mpi": lambda w, threads: self.launcher(workers(w, threads))}
        if not (jobs := self._jobs):
            return resources
        count = self.threads(needs, footprint_of)

        def task_memory(wildcards: Any, threads: int, attempt: int) -> int:
            first = self._executions[wildcards.study].memory_mb or jobs.memory_mb
            if needs != "pool":
                first = max(jobs.analysis_memory_mb // tasks(wildcards, threads), first * simulates)
            grown = first * min(2 ** (attempt - 1), MAX_GROWTH)
            sharing = -(-tasks(wildcards, threads) // ((self._config.slurm and self._config.slurm.nodes) or 1))
            fitting = (self.limits.node_memory_mb or grown * sharing) // sharing
            return min(grown, max(first, fitting))

        resources["runtime"] = lambda w, attempt: self.minutes(w.study if simulates else None, attempt)
        if not (slurm := self._config.slurm):
            return resources | {
                "cpus": lambda w, threads: tasks(w, threads) * count(w),
                "mem_mb": lambda w, threads, attempt: tasks(w, threads) * task_memory(w, threads, attempt),
            }
        placement = {"slurm_account": slurm.account, "slurm_partition": slurm.partition, "clusters": slurm.cluster}
        resources |= {name: value for name, value in placement.items() if value}
        resources |= {
            "tasks": tasks,
            "cpus_per_task": count,
            "mem_mb_per_cpu": lambda w, threads, attempt: task_memory(w, threads, attempt) // count(w),
            "sbatch_options": shlex.join(chain(*slurm.sbatch_options(simulates=simulates).values())),
        }
        if nodes := slurm.nodes:
            resources["nodes"] = lambda w, threads: min(nodes, tasks(w, threads))
        return resources

    def launcher(self, ranks: int) -> str:
        if ranks == 1:  # The Slurm executor refuses an MPI job of one task.
            return ""
        program, space, options = self._config.launcher.partition(" ")
        # With the site's MPI library, `mpiexec` is the site's, and not the one that comes with swathe.
        sites_library = "MPI4PY_LIBMPI" in {*os.environ, *self._config.environment}
        if sites_library and program in MPI_PROGRAMS and not self._config.modules:
            program = shlex.quote(user_mpi_programs().get(program, program))
        return f"{program}{space}{options} -n {ranks}"
