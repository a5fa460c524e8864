"""`swathe init`."""

import shlex
from argparse import Namespace

from swathe.project import create_project


def init(options: Namespace) -> None:
    create_project(options.folder)
    print(
        f"Made a project in {options.folder}. Its model is model.py, and its study is study.yaml. Next:\n\n"
        f"    cd {shlex.quote(str(options.folder))}\n"
        "    swathe plan\n"
        "    snakemake --cores all    # or, after a look at profiles/slurm/site.yaml: snakemake --profile slurm"
    )
