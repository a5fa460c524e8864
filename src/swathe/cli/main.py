"""The command line. Each command's module is imported only when it is called, so `--help` is instant."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swathe.cli.handover import hand_over
from swathe.errors import SwatheError
from swathe.version import VERSION

BAD_INPUT = 2


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="swathe", description="Campaigns of stochastic simulations.")
    parser.add_argument("--version", action="version", version=f"swathe {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=(module, name))
        return sub.add_argument

    def campaign_command(name: str, module: str, summary: str) -> Any:
        add = command(name, module, summary)
        add("study", type=Path, nargs="?", help="a study file (default: those in config/config.yaml)")
        add("--results", type=Path, metavar="DIR", help="the results folder (default: that in config/config.yaml)")
        return add

    def space_command(name: str, summary: str) -> Any:
        add = command(name, "covering", summary)
        add("space", type=Path, help="a study, ACTS or PICT file")
        add("-t", "--strength", type=int, metavar="T", help="1 to 6 (default: 2)")
        add("--group", action="append", default=[], metavar="A,B,C:T", help="a higher strength among some parameters")
        return add

    add = command("init", "projects", "Make a project with a first study of your model, or of an example.")
    add("folder", type=Path)
    add("--from", dest="source", metavar="SOURCE", help="file.py, file.py:name, package.module:name or a NetLogo model")

    command("schema", "projects", "Print the JSON schema of a study file, for editors.")

    add = command("upgrade", "projects", "Replace a project's Snakefile from an earlier swathe with today's.")
    add("folder", type=Path, nargs="?", default=Path())

    add = command("doctor", "doctor", "Submit a tiny job to Slurm, and say what works and what to change.")
    add("--site", type=Path, default=Path("profiles/slurm/site.yaml"), metavar="FILE", help="default: %(default)s")
    add("--wait", type=positive, default=10, metavar="MINUTES", help="for the job to start (default: 10)")

    add = campaign_command("run", "runs", "Make whatever is out of date, on this machine or on the ranks of mpiexec.")
    add("--cores", type=positive, metavar="N", help="default: all")

    add = campaign_command("plan", "campaigns", "Time a small pilot and say what the remaining runs will cost.")
    add("--pilot-seconds", type=float, default=20, metavar="S", help="the pilot's length (default: 20; 0 for none)")
    add("--ranks", type=positive, metavar="N", help="the ranks in a job, for the advice (default: the study's, or 4)")

    campaign_command("status", "campaigns", "Show done, failed and remaining runs, and the time left.")

    add = campaign_command("replay", "campaigns", "Make one run again in the foreground (default: the first failed).")
    add("--design", help="the design that the run is in")
    add("--run", type=int, metavar="N", help="its row in runs/<design>.parquet, counting from 0")
    add("--seed", type=int, help="its value in the column 'seed'")

    campaign_command("retry", "campaigns", "Have the failed runs tried again when the campaign next runs.")

    add = campaign_command(
        "accept", "campaigns", "Keep the stored runs after a change to the model, if some replay identically."
    )
    add("--reason", default="", help="why the edit changes no result; it is recorded in the provenance")
    add("--runs", type=int, metavar="N", help="how many to replay (default: 5 to 20, to hold every level; 0 for none)")
    add("--version", metavar="FINGERPRINT", help="the version to accept (default: the last one used)")

    add = campaign_command("export", "exports", "Write the runs as an experiment for NetLogo's BehaviorSpace.")
    add("--design", action="append", default=[], metavar="NAME", help="default: every design whose rows are known")
    add("--missing", action="store_true", help="leave out the runs that the folder 'tables' holds")
    add("--netlogo", type=int, choices=[6, 7], help="the version that is to run it (default: that of the model's file)")
    add("-o", "--output", type=Path, default=Path("experiment.xml"), metavar="FILE", help="default: %(default)s")

    add = space_command("cover", "Make a covering array.")
    add("--objective", choices=["spread", "smallest"], default="spread", help="fill the space, or use the fewest rows")
    add("--extend", type=Path, metavar="ROWS", help="a table of rows to keep and add to")
    add("--exclude", type=Path, metavar="ROWS", action="append", default=[], help="a table of rows to avoid")
    add("--sample", type=positive, metavar="N", help="keep only a random N rows")
    add("--seed", type=int, help="default: the study's, or 1")
    add("-o", "--output", type=Path, metavar="FILE", help=".csv, .tsv or .parquet (default: CSV on standard output)")

    add = space_command("coverage", "Measure the t-way coverage of a table.")
    add("rows", type=Path, help="a CSV or parquet table")
    add("--against", type=Path, metavar="ROWS", help="a second table, for the set-difference coverage")

    add = command("predict", "predictions", "Predict the outcomes at new settings, from a saved fit.")
    add("study", type=Path, help="a study file, or the predictor.zip that the workflow saved")
    add("settings", type=Path, nargs="?", help="a table with a column for each parameter")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a value for every row, or for a single one")
    add("--learner", choices=["best", "forest"], help="default: best")
    add("--results", type=Path, metavar="DIR", help="the results folder (default: that in config/config.yaml)")
    add("-o", "--output", type=Path, metavar="FILE", help=".csv, .tsv or .parquet (default: CSV on standard output)")

    add = command("sensitivity", "sensitivities", "Find which parameters matter, from a table of runs.")
    add("study", type=Path, help="a study file; it needs only parameters")
    add("--runs", type=Path, required=True, metavar="TABLE", help="CSV, parquet or a BehaviorSpace table")
    add("--outputs", nargs="+", action="extend", default=[], metavar="NAME", help="default: the study's, or all")
    add("--group", action="append", default=[], metavar="NAME=A,B", help="parameters to take together as well")
    add("--boundary", action="append", default=[], metavar="NAME=CONDITION", help="such as 'high=y > 2'")
    add("--baseline", type=Path, metavar="TABLE", help="runs at fixed parameters, to set the outputs against")
    add("--tolerance", type=float, metavar="FRACTION", help="of variance that fixing parameters may cost")
    add("--report", action="store_true", help="also write report.html and figures/")
    add("--cores", type=positive, metavar="N", help="default: all")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where indices.csv and the other tables go")

    add = command("scenarios", "scenarios", "Find which level of a policy is best, from a table of runs.")
    add("study", type=Path, help="a study file; it needs only parameters")
    add("--runs", type=Path, required=True, metavar="TABLE", help="with every level at the same settings")
    add("--by", metavar="NAME", help="the parameter whose levels are compared (default: the study's)")
    add("--outputs", nargs="+", action="extend", default=[], metavar="NAME", help="default: the study's")
    add("--better", nargs="+", default=[], metavar="WAY", help="lower or higher; or for each output, NAME=lower")
    add("--baseline", metavar="LEVEL", help="default: the study's, or the first")
    add("--report", action="store_true", help="also write report.html and figures/")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where contrasts.csv and the other tables go")

    add = command("calibrate", "calibrations", "Find which values of the parameters fit data, from a table of runs.")
    add("study", type=Path, help="a study file; it needs only parameters, whose distributions are the prior")
    add("--runs", type=Path, required=True, metavar="TABLE", help="at settings all over the prior")
    add("--observed", type=Path, metavar="TABLE", help="outputs in one row, or series by step (default: the study's)")
    add("--draws", type=positive, metavar="N", help="default: the study's, or 10,000")
    add("--report", action="store_true", help="also write report.html and figures/")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where the posterior and the other tables go")

    add = command("verify", "verifications", "Test whether two simulators are the same model. Exits 0 if so, 1 if not.")
    add("graph", type=Path, nargs="?", help="the network; leave it out for traces on a grid")
    add("reference", type=Path, help="the trusted simulator's traces: .npy, or a table of run, step, node and state")
    add("candidate", type=Path, help="the new simulator's traces")
    add("--partition", type=Path, metavar="TABLE", help="the columns node and rank")
    add("--level", type=float, default=0.05, help="the chance of a false alarm (default: 0.05)")
    add("--seed", type=int, default=0, help="of the test's permutations (default: 0)")
    add("--independent", action="store_true", help="the sides share no seed, so runs need not be paired")
    add("-o", "--output", type=Path, metavar="FILE", help="a table of the suspect edges, nodes, ranks and steps")
    add("--report", type=Path, metavar="FILE", help="a page with the findings and a picture of them")

    add = command(
        "compare", "comparisons", "Test whether two tables of runs are of one model. Exits 0 if so, 1 if not."
    )
    add("reference", type=Path, help="the trusted model's runs: a row for each run, or for each step of each run")
    add("candidate", type=Path, help="the new model's runs")
    add("--parameters", nargs="+", action="extend", metavar="NAME", help="the columns that hold the settings")
    add("--outputs", nargs="+", action="extend", default=[], metavar="NAME", help="default: all other columns")
    add("--level", type=float, default=0.05, help="the chance of a false alarm (default: 0.05)")
    add("--seed", type=int, default=0, help="of the test's permutations (default: 0)")
    add("--report", type=Path, metavar="FILE", help="a page with the findings and both sides' outputs")

    add = command("stage", "stages", "Do one job of the workflow. Snakemake calls this.")
    add("action")
    add("study", type=Path)
    add("marker", type=Path, help="the stamp or schedule file, whose path holds the job's digest")
    add("--results", type=Path, required=True)
    add("--cores", type=int, default=1)
    add("--ranks", type=int, default=1)
    return parser


def prepare_process() -> None:
    """For a process that is swathe's alone."""
    gc.set_threshold(200_000)  # Collecting garbage while importing and on exit takes a seventh of a short job.
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # Its idle threads would spin for a tenth of a second.


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    if arguments is None:
        if options.handler == ("stages", "stage") and (status := hand_over(options.ranks)) is not None:
            sys.exit(status)
        prepare_process()
    log = logging.getLogger("swathe")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    module, function = options.handler
    try:
        status = getattr(importlib.import_module(f"swathe.cli.{module}"), function)(options)
    except BrokenPipeError:
        status = 141
    except (SwatheError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = 130
    except Exception:  # Python's own exit status, 1, would read as the verdict of `swathe verify`.
        traceback.print_exc()
        status = BAD_INPUT
    sys.exit(status)
