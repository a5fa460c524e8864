"""The stages of a campaign whose outputs have fixed names, each with the digest that says whether those are current."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from swathe.campaign.campaign import Campaign
from swathe.campaign.versions import Version
from swathe.design.kinds import Runs
from swathe.files.digests import PACKAGE_ROOT, digest, file_digest, package_digest
from swathe.stages.stage import Stage

PREDICTION_TABLES = (
    *("scores", "balance", "classes", "confusion", "calibration", "importance", "combinations", "rules"),
    *("selection", "learning", "left_out"),
)
VERDICT_TABLES = ("verdict", "families", "suspects", "profile")
SENSITIVITY_TABLES = (
    *("indices", "fits", "candidates", "reduction", "boundaries", "boundary_points", "uncertainty", "left_out"),
)


@dataclass(frozen=True)
class Catalogue:
    campaign: Campaign

    @cached_property
    def stages(self) -> dict[str, Stage]:
        stages: dict[str, Stage] = {}
        for design in self.campaign.study.settings.designs:
            stages[f"design-{design}"] = self._design(design)
            stages[f"runs-{design}"] = self._runs(design)
        if self.campaign.study.settings.prediction:
            stages |= self._prediction(stages)
        if self.campaign.study.settings.sensitivity:
            stages["sensitivity"] = self._sensitivity(stages)
        if self.campaign.study.settings.verification.detector:
            stages |= self._detector(stages)
        if self.campaign.study.settings.verification.compare:
            stages |= self._comparison(stages)
        return stages | {"report": self._report(stages)}

    def stamp(self, name: str) -> Path:
        return self.campaign.stamp(name, self.stages[name].digest)

    def chunk_markers(self, design: str) -> list[Path]:
        folder = self.campaign.schedule_folder(design)
        return [folder / f"{chunk}.done" for chunk in range(self.campaign.study.chunks(design))]

    def _design(self, design: str) -> Stage:
        campaign = self.campaign
        others = [campaign.table("designs", other) for other in campaign.study.settings.designs[design].builds_on]
        return Stage(campaign.design_digest(design), [campaign.table("designs", design)], others)

    def _runs(self, design: str) -> Stage:
        campaign, inputs = self.campaign, [self.campaign.table("designs", design)]
        if not isinstance(campaign.study.settings.designs[design], Runs):
            inputs += [
                path for name in [*campaign.earlier_designs(design), design] for path in self.chunk_markers(name)
            ]
        return Stage(
            campaign.runs_digest(design), [campaign.table(kind, design) for kind in ("runs", "series")], inputs
        )

    def _prediction(self, earlier: dict[str, Stage]) -> dict[str, Stage]:
        settings, folder = self.campaign.study.settings, self.campaign.folder
        prediction, designs = settings.prediction, settings.designs
        assert prediction
        train, tests = prediction.training_design(designs), prediction.test_designs(designs)
        code = package_digest("swathe.stages.prediction")
        basis = [code, earlier[f"runs-{train}"].digest, settings.max_failed_share, bool(tests)]
        training = self.campaign.table("runs", train)
        searches = {}
        if prediction.forest_search == "paper" and "forest" in prediction.learners:
            searches = {
                f"search-{outcome.name}-{part}": Stage(
                    digest(basis, outcome, prediction.search_jobs),
                    [folder / "work" / "search" / f"{outcome.name}-{part}.csv"],
                    [training],
                )
                for outcome in prediction.expanded
                for part in range(prediction.search_jobs)
            }
        fit = Stage(
            digest(basis, prediction.expanded, prediction.learners, prediction.forest_search),
            [folder / "prediction" / "predictor.zip"],
            [training, *(stage.outputs[0] for stage in searches.values())],
        )
        score = Stage(
            digest(fit.digest, [(name, earlier[f"runs-{name}"].digest) for name in tests]),
            [folder / "prediction" / f"{name}.csv" for name in PREDICTION_TABLES],
            [*fit.outputs, training, *(self.campaign.table("runs", name) for name in tests)],
        )
        return searches | {"fit": fit, "score": score}

    def _sensitivity(self, earlier: dict[str, Stage]) -> Stage:
        settings = self.campaign.study.settings
        own = settings.sensitivity
        assert own
        runs = [earlier[f"runs-{name}"] for name in (own.chosen_design(settings.designs), own.baseline) if name]
        basis = [package_digest("swathe.stages.sensitivity"), own, settings.max_failed_share]
        return Stage(
            digest(basis, [stage.digest for stage in runs]),
            [self.campaign.folder / "sensitivity" / f"{name}.csv" for name in SENSITIVITY_TABLES],
            [stage.outputs[0] for stage in runs],
        )

    def _comparison(self, earlier: dict[str, Stage]) -> dict[str, Stage]:
        campaign, own = self.campaign, self.campaign.study.settings.verification.compare
        assert own
        design, folder = (
            earlier[f"design-{own.chosen_design(campaign.study.settings.designs)}"],
            campaign.folder / "verification",
        )
        basis = [package_digest("swathe.stages.sides"), design.digest, campaign.identity_digest, own.runs]
        sides = {
            f"side-{side}": Stage(
                digest(basis, Version(campaign.store, model).name),
                [folder / "sides" / f"{side}.parquet"],
                design.outputs,
            )
            for side, model in (("reference", campaign.study.model), ("candidate", campaign.study.spelt(own.candidate)))
        }
        rules = [package_digest("swathe.stages.comparison"), own.level, own.partition and file_digest(own.partition)]
        verdict = Stage(
            digest(rules, [stage.digest for stage in sides.values()]),
            [folder / f"{name}.csv" for name in VERDICT_TABLES],
            [*(stage.outputs[0] for stage in sides.values()), *design.outputs],
        )
        return sides | {"compare": verdict}

    def _detector(self, earlier: dict[str, Stage]) -> dict[str, Stage]:
        campaign, settings = self.campaign, self.campaign.study.settings
        assert settings.verification.detector
        own, folder, work = settings.verification.detector, campaign.folder / "verification", campaign.folder / "work"
        design = earlier[f"design-{own.chosen_design(settings.designs)}"]
        basis = [package_digest("swathe.stages.faults"), design.digest, campaign.identity_digest, campaign.fingerprint]
        searched = digest(basis, own.faults, own.search_runs, own.jobs)
        stages = {
            f"faults-{job}": Stage(searched, [work / "faults" / f"{job}.parquet"], design.outputs)
            for job in range(own.jobs)
        }
        hardest = Stage(
            digest(searched, own.hardest, own.withheld),
            [folder / "hardest.csv", folder / "curves.csv"],
            [*design.outputs, *(stage.outputs[0] for stage in stages.values())],
        )
        chosen, traced = [*design.outputs, hardest.outputs[0]], digest(hardest.digest, own.runs)
        traces = {f"traces-{job}": Stage(traced, [folder / "traces" / str(job)], chosen) for job in range(own.jobs)}
        learnt = digest(traced, package_digest("swathe.stages.detector"), own.frames, own.image_size, own.candidates)
        lessons = {
            f"learn-{order}": Stage(
                learnt,
                [work / "detector" / order / name for name in ("folds.csv", "picture.csv")],
                [*chosen, *(path for stage in traces.values() for path in stage.outputs)],
            )
            for order in own.orders
        }
        results = [path for stage in lessons.values() for path in stage.outputs]
        summary = Stage(digest(learnt, own.orders), [folder / "scores.csv", folder / "pictures.csv"], results)
        return stages | {"hardest": hardest} | traces | lessons | {"detector": summary}

    def _report(self, earlier: dict[str, Stage]) -> Stage:
        pages = sorted((PACKAGE_ROOT / "swathe" / "report" / "templates").iterdir())
        code = [package_digest("swathe.stages.report"), list(map(file_digest, pages))]
        return Stage(
            digest(code, {name: stage.digest for name, stage in earlier.items()}),
            [self.campaign.folder / "report.html"],
            [stage.outputs[0] for stage in earlier.values()],
        )
