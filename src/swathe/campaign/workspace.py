"""A study and its results folder: where the files lie, and the digests of what designs and runs depend on.

A stage is current when a stamp with its digest exists. Digests include those of earlier stages and the stage's own
code, and never a date or a path, so results can be touched, moved or copied.
"""

import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from swathe.campaign.lease import Lease, holder_of
from swathe.campaign.store import Store
from swathe.campaign.versions import Version
from swathe.design.kinds import MAX_CHUNKS, Runs
from swathe.errors import SwatheError
from swathe.files.digests import digest, file_digest, package_digest
from swathe.files.provenance import FORMAT, stamped
from swathe.models.networks.model import NetworkModel
from swathe.models.revisions import was_misread
from swathe.space.expressions import names_in, parse
from swathe.study.study import Study


@dataclass(frozen=True)
class Workspace:
    study: Study
    results: Path

    @property
    def folder(self) -> Path:
        return self.results / self.study.name

    @cached_property
    def work(self) -> Path:
        return self.folder / "work"

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "store")

    @cached_property
    def restarts(self) -> Path:
        """The restart folders of runs that are unfinished, apart from those of any other model or fixed values."""
        probe = self.study.probe.name if self.study.probe else ""
        return self.work.absolute() / "restarts" / digest(self.fingerprint, self.identity_digest, probe)

    def table(self, kind: str, design: str) -> Path:
        """`kind` is designs, runs or series."""
        return self.folder / kind / f"{design}.parquet"

    def stamp(self, stage: str, stage_digest: str) -> Path:
        return self.work / "stamps" / stage / stage_digest

    def has_runs_table(self, design: str) -> bool:
        return self.stamp(f"runs-{design}", self.runs_digest(design)).exists() and self.table("runs", design).exists()

    def schedule_folder(self, design: str) -> Path:
        return self.work / "schedules" / design / self.schedule_digest(design)

    @cached_property
    def version(self) -> Version:
        study = self.study
        graphs = study.inputs.files.get("graph", {}).values() if isinstance(study.model, NetworkModel) else ()
        role = study.probe.role if study.probe else ""
        return Version(self.store, study.model, role, inherits=not any(map(was_misread, graphs)))

    @property
    def fingerprint(self) -> str:
        return self.version.name

    @property
    def lineage(self) -> list[str]:
        return self.version.lineage

    @cached_property
    def retries(self) -> int:
        return self.store.retries

    def provenance(self, *, with_dependencies: bool = True) -> dict[str, Any]:
        record = stamped(study=self.study.document)
        if self.study.options.model:
            record |= {"model": self.study.model.label, "fingerprint": self.fingerprint}
            record |= {"accepted": self.version.acceptances} | (self.version.described() if with_dependencies else {})
        return record

    def claim(self) -> Lease:
        """The sole right to make this campaign's runs, until it is released or this process ends."""
        if not (lease := Lease(self._claim_file)).acquire():
            holder = self.claimant() or {}
            raise SwatheError(
                f"another workflow is at work in {self.folder} (process {holder.get('process', 'unknown')} on "
                f"{holder.get('host', 'some machine')}), and both would make the same runs. Wait for it, or stop it."
            )
        return lease

    def claimant(self) -> dict[str, Any] | None:
        return holder_of(self._claim_file)

    @property
    def _claim_file(self) -> Path:
        return self.work / "workflow.running"

    def earlier_designs(self, design: str) -> list[str]:
        """A setting that several designs share is run by the first."""
        return self.study.simulated[: self.study.simulated.index(design)]

    def design_digest(self, design: str) -> str:
        options = self.study.options.designs[design]
        return digest(
            self._design_code,
            self.study.options.seed,
            self._space_digest,
            [design, type(options).__name__, self.study.policy_of(design)],
            {key: value for key, value in options if key not in ("chunks", "path", "replicates")},
            list(map(file_digest, options.files)),
            list(map(self.design_digest, options.builds_on)),
            design in self.study.forecasts and self.calibration_digest,
        )

    @property
    def chunk_sizes_file(self) -> Path:
        return self.work / "chunk-sizes.json"

    @cached_property
    def chunk_sizes(self) -> dict[str, int]:
        """By design, the runs in a chunk, as the workflow has worked them out from measured times."""
        return json.loads(self.chunk_sizes_file.read_bytes()) if self.chunk_sizes_file.exists() else {}

    def chunks(self, design: str) -> int:
        study = self.study
        if study.options.designs[design].chunks or study.options.execution.chunks or design not in self.chunk_sizes:
            return study.chunks(design)
        runs = study.estimated_rows(design) * study.replicates(design)
        return min(max(1, math.ceil(runs / self.chunk_sizes[design])), MAX_CHUNKS)

    def schedule_digest(self, design: str) -> str:
        if (key := (design, self.chunk_sizes.get(design))) not in self._schedule_digests:
            designs = [
                (self.design_digest(n), self.study.replicates(n)) for n in [*self.earlier_designs(design), design]
            ]
            self._schedule_digests[key] = digest(designs, self.chunks(design), self.run_digest)
        return self._schedule_digests[key]

    def runs_digest(self, design: str) -> str:
        study, options = self.study, self.study.options
        imported = isinstance(options.designs[design], Runs)
        made_by = package_digest("swathe.campaign.imports" if imported else "swathe.campaign.collect")
        rules = (
            [options.outputs, options.series, study.space.common_seeds, study.observed_series]
            if imported
            else self.run_digest
        )
        return digest(
            self.design_digest(design), made_by, rules, self.study.replicates(design), self.study.space.derived
        )

    @cached_property
    def data_digest(self) -> str:
        """What a calibration is to find."""
        calibration = self.study.options.calibration
        assert calibration
        prior = list(self.study.calibrated_space.parameters.items())
        return digest(self.identity_digest, self._space_digest, prior, calibration.observed, calibration.noise)

    @cached_property
    def calibration_digest(self) -> str:
        study = self.study
        others = [self.runs_digest(name) for name in study.samples]
        rounds = self.run_digest if study.round_sizes else None
        return digest(
            package_digest("swathe.stages.calibration"), self.data_digest, study.options.calibration, rounds, others
        )

    def goal_digest(self, design: str) -> str:
        """What an adaptive design is to find. Its budget and its rounds are left out, so that they can change."""
        goal, reduce = self.study.adaptive[design].goal, self.study.options.series.reduce
        named = [name for text in (*goal.values, *goal.conditions) for name in names_in(parse(text))]
        formulas = {name: reduce[name].formula for name in named if name in reduce}
        asked = goal.model_dump(exclude_defaults=True)
        return digest(self.identity_digest, self._space_digest, design, asked, formulas)

    def search_digest(self, design: str) -> str:
        """All that decides which of its chosen runs an adaptive design's table has."""
        options = self.study.adaptive[design]
        return digest(self.goal_digest(design), options.runs, options.until, options.batch, self.run_digest)

    def require_unchanged(self, unchanged: bool) -> None:
        if not unchanged:
            raise SwatheError(
                f"{self.study.label}, its model or one of their files changed after the work started. "
                "No finished run is lost; start again."
            )

    @cached_property
    def _schedule_digests(self) -> dict[tuple[str, int | None], str]:
        return {}

    @cached_property
    def _design_code(self) -> str:
        return package_digest("swathe.design.build")

    @cached_property
    def _space_digest(self) -> str:
        space = self.study.space
        constraints = [constraint.expression for constraint in space.constraints]
        return digest(
            list(space.parameters.items()),
            constraints,
            replace(space, parameters={}, constraints=(), derived={}, common_seeds=()),
        )

    @cached_property
    def identity_digest(self) -> str:
        """What goes into a run beside its design's row and the model."""
        study = self.study
        seeding = study.options.seed, study.space.common_seeds
        return digest(FORMAT, seeding, study.constants, study.file_contents, study.space.derived)

    @cached_property
    def run_digest(self) -> str:
        options = self.study.options
        rules = [options.outputs, options.series, options.execution.timeout]
        return digest(self.identity_digest, self.lineage, rules, self.retries)
