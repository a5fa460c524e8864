"""`swathe stage`: one job of the workflow."""

import signal
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from swathe.campaign.workers.ranks import crew_of
from swathe.errors import SwatheError

if TYPE_CHECKING:
    from swathe.campaign.campaign import Campaign
    from swathe.stages.stage import Stage


def stage(options: Namespace) -> None:
    # Slurm ends a job with SIGTERM. Unwinding saves what is finished and removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if options.action == "simulate":
        _simulate(options)
    elif options.action == "schedule":
        from swathe.campaign.schedule import write_schedule

        write_schedule(*_scheduled(options))
    else:
        _stamped(options)


def _campaign(options: Namespace) -> "Campaign":
    from swathe.campaign.campaign import Campaign
    from swathe.study.study import load_study

    return Campaign(load_study(options.study), options.results)


def _scheduled(options: Namespace) -> tuple["Campaign", str]:
    campaign, folder = _campaign(options), options.marker.parent
    design = folder.parent.name
    campaign.require_unchanged(design in campaign.study.simulated and campaign.schedule_digest(design) == folder.name)
    return campaign, design


def _simulate(options: Namespace) -> None:
    with crew_of(options.cores) as crew:
        if crew:
            campaign, design = _scheduled(options)
            from swathe.campaign.workers.dispatch import assignment_of

            crew.assign(assignment_of(campaign.study))  # The workers load the model while this rank loads Arrow.
            from swathe.campaign.chunk import run_chunk

            run_chunk(campaign, design, int(options.marker.stem), crew)


def _stamped(options: Namespace) -> None:
    from swathe.stages.catalogue import Catalogue
    from swathe.stages.refusals import analysis_of, refusals, refuse

    campaign, name = _campaign(options), options.marker.parent.name
    stages = Catalogue(campaign).stages
    campaign.require_unchanged(name in stages and stages[name].digest == options.marker.name)
    analysis = analysis_of(name)
    if reason := refusals(campaign).get(analysis or ""):
        return refuse(campaign, name, stages[name], reason)
    try:
        return run_stage(campaign, name, stages[name], options.cores)
    except SwatheError as error:
        if not analysis or name.startswith("traces"):  # Its other ranks would wait for this one.
            raise
        print(f"{analysis} is refused, and the rest goes on: {error}", file=sys.stderr)
        return refuse(campaign, name, stages[name], str(error))


def run_stage(campaign: "Campaign", name: str, stage: "Stage", cores: int) -> None:
    kind, _, subject = name.partition("-")
    match kind:
        case "design":
            from swathe.campaign.designs import Designs

            Designs(campaign).write(subject)
        case "runs" if subject in campaign.study.simulated:
            from swathe.campaign.collect import collect

            collect(campaign, subject)
        case "runs":
            from swathe.campaign.imports import import_runs

            import_runs(campaign, subject)
        case "search" | "fit" | "score":
            from swathe.stages import prediction

            getattr(prediction, kind)(campaign, stage, cores)
        case "sensitivity":
            from swathe.stages.sensitivity import analyse

            analyse(campaign, stage, cores)
        case "faults" | "hardest" | "traces":
            from swathe.stages import faults

            {"faults": faults.search, "hardest": faults.choose, "traces": faults.trace}[kind](campaign, stage, cores)
        case "learn" | "detector":
            from swathe.stages import detector

            (detector.learn if kind == "learn" else detector.summarise)(campaign, stage, cores)
        case "side":
            from swathe.stages.sides import run_side

            run_side(campaign, stage)
        case "compare":
            from swathe.stages.comparison import compare

            compare(campaign, stage)
        case "report":
            from swathe.stages.report import write_report

            write_report(campaign, stage)
