"""`swathe run`."""

import signal
import sys
from argparse import Namespace
from functools import partial

from swathe.campaign.workers.pool import Pool
from swathe.stages.loop import run_campaign
from swathe.workflow.config import workspaces_for


def run(options: Namespace) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Pool.of_this_job(options.cores) as pool:
        pool.lead(partial(_run_all, options, pool), tell_all=False)


def _run_all(options: Namespace, pool: Pool) -> None:
    for workspace in workspaces_for(options.study, options.results):
        made = run_campaign(workspace, pool)
        news = "done" if made else "nothing to do"
        print(f"{workspace.study.label}: {news}. The report is {workspace.folder / 'report.html'}")
