"""A design whose runs were made elsewhere, brought into the form of any other."""

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.segments import series_column
from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Runs
from swathe.run_tables import read_runs
from swathe.schema import at
from swathe.space.stored import to_columns


def import_runs(workspace: Workspace, design: str) -> None:
    study, source = workspace.study, workspace.study.options.designs[design]
    assert isinstance(source, Runs)
    with at(f"{study.label}: designs.{design}: {source.path.name}"):
        runs, series = read_runs(source.path, study.space, study.options.outputs, study.options.series)
    # `exclude` and `sample` may have narrowed the design.
    in_design = np.flatnonzero(
        pd.Index(study.keys(to_columns(study.space, runs))).isin(Designs(workspace).keys(design))
    )
    table = pa.Table.from_pandas(runs, preserve_index=False).replace_schema_metadata()
    parquet.write(workspace.table("runs", design), table.take(in_design), workspace.provenance())
    if series:
        columns = {name: table[name] for name in [*study.space.names, "replicate", "seed"]}
        table = pa.table(columns | {name: series_column(values) for name, values in series.items()})
        parquet.write(workspace.table("series", design), table.take(in_design), workspace.provenance())
