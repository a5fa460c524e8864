"""What jobs ask of the machine or the cluster."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from swathe.models.programs import MPI_PROGRAMS, user_mpi_programs
from swathe.study.schema import Execution
from swathe.workflow.config import Config

MAX_GROWTH = 4  # Of time and memory over retries.


class Site:
    """`needs` is a stage's: one core, several, or a pool of MPI ranks."""

    def __init__(self, config: Config, executions: Mapping[str, Execution]) -> None:
        self._config, self._slurm, self._executions = config, config.slurm, executions

    def threads(self, needs: str) -> Any:
        """On one machine a rank is one of Snakemake's threads, which it scales down to the cores given."""
        if needs == "core":
            return 1
        if self._slurm:
            return self._slurm.analysis_cores if needs == "cores" else 1
        cores = os.cpu_count() or 1
        return cores if needs == "cores" else lambda wildcards: self._executions[wildcards.study].ranks or cores

    def resources(self, needs: str) -> dict[str, Any]:
        mpi = {"tasks": self._ranks, "mpi": self._launch} if needs == "pool" else {}
        if not (slurm := self._slurm):
            return mpi

        def minutes(wildcards: Any, attempt: int) -> int:
            first = (mpi and self._executions[wildcards.study].minutes) or slurm.minutes
            return min(first * min(attempt, MAX_GROWTH), max(first, slurm.max_minutes))

        def rank_memory(wildcards: Any, attempt: int) -> int:
            return (self._executions[wildcards.study].memory_mb or slurm.memory_mb) * min(attempt + 1, MAX_GROWTH) // 2

        placement = {"slurm_account": slurm.account, "slurm_partition": slurm.partition}
        resources = {name: value for name, value in placement.items() if value} | {"runtime": minutes}
        if not mpi:
            return resources | {"mem_mb": lambda wildcards, attempt: slurm.analysis_memory_mb * min(attempt, 2)}
        if nodes := slurm.nodes:
            mpi["nodes"] = lambda wildcards, threads: min(nodes, self._ranks(wildcards, threads))
        return resources | mpi | {"mem_mb_per_cpu": rank_memory}

    def _ranks(self, wildcards: Any, threads: int) -> int:
        return (self._executions[wildcards.study].ranks or self._slurm.ranks) if self._slurm else threads

    def _launch(self, wildcards: Any, threads: int) -> Any:
        if (ranks := self._ranks(wildcards, threads)) == 1:  # The Slurm executor refuses an MPI job of one task.
            return ""
        program, space, options = self._config.launcher.partition(" ")
        # With the site's MPI library, `mpiexec` is the site's, and not the one that comes with swathe.
        sites_library = "MPI4PY_LIBMPI" in {*os.environ, *self._config.environment}
        if sites_library and program in MPI_PROGRAMS and not self._config.modules:
            program = shlex.quote(user_mpi_programs().get(program, program))
        return f"{program}{space}{options} -n {ranks}"
