"""An adaptive design's chosen runs, as a chain of blocks in the store.

A block is named by the design's goal and by all the runs before it, and by no budget or round. A larger budget thus
follows the chain of a smaller one and goes on from its end. A block also lists the runs of the warm start that were
first used in choosing it.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.collect import tables_at
from swathe.campaign.ledger import ABSENT, run_keys
from swathe.campaign.rounds import chosen_rows, keep_rows, ledger_of, no_rows
from swathe.campaign.segments import Segment
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, counted
from swathe.files.digests import digest
from swathe.space.keys import setting_keys
from swathe.space.stored import to_columns

# WARM for a run of the warm start and SEEKING for one of the search. For a run that confirms, it is the number of the
# design's runs from which its setting was chosen.
PURPOSE, WARM, SEEKING = "(purpose)", -1, 0
SEARCH, CONFIRMATION = "search", "confirmation"
DIGEST = "search"  # A key in the provenance of the design's table of runs.


def own(rows: pa.Table) -> pa.Table:
    return rows.filter(rows[PURPOSE].to_numpy() != WARM)


def warm(rows: pa.Table) -> pa.Table:
    return rows.filter(rows[PURPOSE].to_numpy() == WARM)


def first(rows: pa.Table, count: int) -> pa.Table:
    """Up to this many of the design's own, with the warm start that came before the last of them."""
    is_own = rows[PURPOSE].to_numpy() != WARM
    return rows.filter(np.cumsum(is_own) - is_own < count)


class Search:
    def __init__(self, workspace: Workspace, design: str) -> None:
        self._workspace, self._design, self._goal = workspace, design, workspace.goal_digest(design)
        self.empty = no_rows(workspace.study.space, PURPOSE)

    def rows(self, searched: int, confirming: int = 0, least: int = 0) -> pa.Table:
        """As many as the store has. A confirmation for a smaller budget counts towards the search of a larger one."""
        rows = self._followed(self.empty, (SEARCH, CONFIRMATION), searched + bool(confirming))
        if confirming and len(own(rows)) >= searched:
            if not own(rows)[PURPOSE].to_numpy()[searched : searched + confirming].all():
                rows = first(rows, searched)
            rows = self._followed(rows, (CONFIRMATION,), searched + confirming)
        self._refuse_loss(least - len(own(rows)))
        return first(rows, searched + confirming)

    def _refuse_loss(self, runs: int) -> None:
        if runs > 0:
            raise SwatheError(
                f"the store has lost {counted(runs, 'run')} of '{self._design}', or the record of choosing them; "
                f"delete {self._workspace.work} and run the campaign again."
            )

    def _followed(self, rows: pa.Table, kinds: Sequence[str], count: int) -> pa.Table:
        while len(own(rows)) < count:
            blocks = (chosen_rows(self._workspace, self._name(rows, kind)) for kind in kinds)
            if (block := next(filter(None, blocks), None)) is None:
                break
            rows = pa.concat_tables([rows, block.cast(rows.schema)]).combine_chunks()
        return rows

    def _name(self, before: pa.Table, kind: str) -> str:
        columns = to_columns(self._workspace.study.space, before := own(before))
        total = run_keys(setting_keys(columns), before["replicate"].to_numpy()).sum()
        return f"{self._goal}-{len(before)}-{kind}-{digest(int(total))}"

    def extend(self, rows: pa.Table, block: pa.Table) -> pa.Table:
        kind = CONFIRMATION if block[PURPOSE][-1].as_py() else SEARCH
        keep_rows(self._workspace, self._name(rows, kind), block := block.cast(rows.schema))
        return pa.concat_tables([rows, block])

    def progress(self) -> tuple[pa.Table, int]:
        """The runs chosen so far, and how many there are to be, which is less than the budget after an early stop."""
        workspace, options = self._workspace, self._workspace.study.adaptive[self._design]
        runs, path = options.runs, workspace.table("runs", self._design)
        if path.exists():
            with parquet.reading(path) as file:
                if parquet.provenance_of(file, path).get(DIGEST) == workspace.search_digest(self._design):
                    runs = file.metadata.num_rows
        return own(self.rows(runs - options.confirming_runs, options.confirming_runs)), runs

    def tables(self, rows: pa.Table, segments: Sequence[Segment]) -> dict[str, pa.Table]:
        """Of these runs, less those of the warm start that the store no longer serves. Each gains `PURPOSE`."""
        workspace = self._workspace
        absent = ledger_of(workspace, rows, segments).status == ABSENT
        self._refuse_loss(len(own(rows.filter(absent))))
        if not len(rows := rows.filter(~absent)):
            return {"runs": rows}
        ledger, settings = ledger_of(workspace, rows, segments), rows.select(workspace.study.space.names)
        tables = tables_at(workspace.study, ledger, settings, np.arange(len(rows)))
        return {kind: table.append_column(PURPOSE, rows[PURPOSE]) for kind, table in tables.items()}
