"""The stored runs that an adaptive design can learn from without having chosen them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign.ledger import ABSENT, run_keys
from swathe.campaign.rounds import ledger_of
from swathe.campaign.searches import PURPOSE, WARM, warm
from swathe.campaign.segments import Segment
from swathe.campaign.workers.messages import PARAMETER
from swathe.campaign.workspace import Workspace
from swathe.space.keys import Keys, scramble, setting_keys
from swathe.space.parameters import Continuous, Parameter, as_text
from swathe.space.stored import to_columns
from swathe.study.study import Study

MAX_WARM_RUNS = 1500


def further_warm_rows(workspace: Workspace, segments: Sequence[Segment], known: pa.Table, avoided: Keys) -> pa.Table:
    """Runs at the study's present values that are not among the `known` rows, nor at an `avoided` setting.

    No two share a seed, since their noise would not be independent. Of too many, a sample is taken in which first
    replicates come first.
    """
    space, room = workspace.study.space, MAX_WARM_RUNS - len(warm(known))

    def seeds(rows: pa.Table) -> Keys:
        return run_keys(space.block_keys(to_columns(space, rows)), rows["replicate"].to_numpy())

    chosen, known_seeds = known[:0], pd.Index(seeds(known))
    for rows in _within_space(workspace.study, segments if room > 0 else (), known.schema):
        rows = pa.concat_tables([chosen, rows])
        keys = setting_keys(to_columns(space, rows))
        order = np.lexsort([scramble(keys), rows["replicate"].to_numpy()])
        rows = rows.take(order[~pd.Index(keys[order]).isin(avoided)])
        chosen = rows.filter(~(new := pd.Index(seeds(rows))).duplicated() & ~new.isin(known_seeds))[:room]
    return chosen.filter(ledger_of(workspace, chosen, segments).status != ABSENT) if len(chosen) else chosen


def _within_space(study: Study, segments: Sequence[Segment], schema: pa.Schema) -> Iterator[pa.Table]:
    space, inputs = study.space, [PARAMETER + name for name in study.space.names]
    for segment in (segment for segment in segments if set(inputs) <= set(segment.columns)):
        table = segment.read([*inputs, "replicate", "setting"]).rename_columns([*space.names, "replicate", "(key)"])
        table = table.filter(np.all([_takes(p, table[name]) for name, p in space.parameters.items()], axis=0))
        if len(table):
            rows = table.drop_columns("(key)").append_column(PURPOSE, [np.full(len(table), WARM)]).cast(schema)
            columns = to_columns(space, rows)
            yield rows.filter(space.valid(columns) & (study.keys(columns) == table["(key)"].to_numpy()))


def _takes(parameter: Parameter, stored: pa.ChunkedArray) -> np.ndarray:
    """The study may have had other levels, or another range, when the run was made."""
    values = stored.to_numpy()
    if parameter.kind in ("text", "mixed"):
        return pd.Index(values).isin([as_text(level) for level in parameter.extremes()])
    if values.dtype.kind not in ("b" if parameter.kind == "flag" else "if"):
        return np.zeros(len(values), bool)
    if isinstance(parameter, Continuous):
        return (parameter.low <= values) & (values <= parameter.high)
    return parameter.codes(values) >= 0
