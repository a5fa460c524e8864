"""An analysis that refuses its runs holds up neither the other analyses nor the report.

Its job succeeds with empty files for outputs. When the workflow ends these are removed, and it fails with the reason.
"""

import shutil
from pathlib import Path

from swathe.campaign.campaign import Campaign
from swathe.stages.catalogue import Catalogue
from swathe.stages.stage import Stage

# By kind of stage, the analysis that it is a part of.
ANALYSES = {
    **dict.fromkeys(("search", "fit", "score"), "Prediction"),
    "sensitivity": "Sensitivity",
    "compare": "Verification",
    **dict.fromkeys(("hardest", "traces", "learn", "detector"), "The fault detector"),
}


def analysis_of(stage_name: str) -> str | None:
    return ANALYSES.get(stage_name.partition("-")[0])


def refusals(campaign: Campaign) -> dict[str, str]:
    """By analysis, why it has refused."""
    paths = sorted(_folder(campaign).glob("*"))
    return {analysis_of(path.name) or path.name: path.read_text(encoding="utf-8") for path in paths}


def refuse(campaign: Campaign, name: str, stage: Stage, reason: str) -> None:
    _folder(campaign).mkdir(parents=True, exist_ok=True)
    (_folder(campaign) / name).write_text(reason, encoding="utf-8")
    for path in stage.outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"") if path.suffix else path.mkdir(exist_ok=True)


def settle(catalogue: Catalogue) -> list[str]:
    """Leave the refused stages, and the report that tells of them, to be made again. Returns the reasons."""
    campaign = catalogue.campaign
    reasons = list(refusals(campaign).values())
    for record in _folder(campaign).glob("*"):
        for name in (record.name, "report"):
            shutil.rmtree(campaign.stamp(name, ""), ignore_errors=True)
        for path in catalogue.stages[record.name].outputs if record.name in catalogue.stages else ():
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        record.unlink()
    return reasons


def _folder(campaign: Campaign) -> Path:
    return campaign.folder / "work" / "refusals"
