"""Every stage of a campaign, declared once. The Snakemake rules and `Campaign.run` both follow from these."""

from collections.abc import Iterator

from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.files.digests import PACKAGE_ROOT, file_digest
from swathe.stages.declarations.analyses import prediction_stages, scenario_stages, sensitivity_stages
from swathe.stages.declarations.runs import adaptive_stages, calibration_stages, forecast_stages, sample_stages
from swathe.stages.declarations.verification import comparison_stages, detector_stages
from swathe.stages.stage import Stage, Stages
from swathe.study.schema import NO_DESIGNS


def stages_of(workspace: Workspace) -> dict[str, Stage]:
    """By name, each after those that it needs."""
    options = workspace.study.options
    if not options.designs and not options.calibration:
        raise SwatheError(f"{workspace.study.label}: {NO_DESIGNS}")
    stages: dict[str, Stage] = {}
    for declare in (
        sample_stages,
        calibration_stages,
        forecast_stages,
        adaptive_stages,
        scenario_stages,
        prediction_stages,
        sensitivity_stages,
        detector_stages,
        comparison_stages,
        _report,
    ):
        for stage in declare(workspace, stages):
            stages[stage.name] = stage
    return stages


def _report(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    pages = list(map(file_digest, sorted((PACKAGE_ROOT / "swathe" / "report" / "templates").iterdir())))
    function = "swathe.stages.report:write_report"
    basis = [pages, workspace.study.inputs.labels]
    yield Stage(workspace, "write_report", "report", function, ["report.html", "figures"], basis, list(stages.values()))
