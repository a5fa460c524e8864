"""`swathe export`."""

from argparse import Namespace

from swathe.errors import counted
from swathe.netlogo.export import export_experiment
from swathe.workflow.config import only_workspace


def export(options: Namespace) -> None:
    workspace = only_workspace(options.study, options.results)
    assert workspace.study.path
    chosen = {"design": options.design, "missing": options.missing, "netlogo": options.netlogo}
    if not (files := export_experiment(workspace.study.path, options.output, results=workspace.results, **chosen)):
        print("The tables hold every run, so nothing was written.")
        return
    runs, names = counted(sum(file.runs for file in files), "run"), ", ".join(str(file.path) for file in files)
    print(f"Wrote {runs} to {names}. Have NetLogo 6.4 or later make them:\n")
    print(*(f"    {file.command}" for file in files), sep="\n")
    print(f"\nOr import it in BehaviorSpace, with the table output in {files[0].table.parent}. Then call `swathe run`.")
