"""`swathe init` and `swathe upgrade`."""

import shlex
from argparse import Namespace

from swathe.workflow.template import create_project, upgrade_snakefile


def init(options: Namespace) -> None:
    create_project(options.folder)
    print(
        f"Made a project in {options.folder}. Its model is model.py, and its study is study.yaml. Next:\n\n"
        f"    cd {shlex.quote(str(options.folder))}\n"
        "    swathe plan\n"
        "    swathe run    # or, after a look at profiles/slurm/site.yaml: snakemake --profile slurm"
    )


def upgrade(options: Namespace) -> None:
    kept = upgrade_snakefile(options.folder)
    print(f"Replaced the Snakefile. The earlier one is {kept}." if kept else "The Snakefile is up to date.")
