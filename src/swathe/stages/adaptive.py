"""The stages of an adaptive design: each round is chosen, and at the end come its tables and its answer."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.adaptive.rounds import HISTORY, Evidence, has_settled
from swathe.adaptive.settings import NO_KEYS, distinct
from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.failures import all_failed
from swathe.campaign.searches import DIGEST, PURPOSE, SEEKING, WARM, Search, first, own
from swathe.campaign.segments import Segment, stored_segments
from swathe.campaign.warm_start import further_warm_rows
from swathe.campaign.workspace import Workspace
from swathe.design.replicates import next_replicates
from swathe.design.sampled import take
from swathe.schema import at
from swathe.space.columns import OK, ROUND
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys, text_key
from swathe.space.stored import to_columns, to_stored
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result
from swathe.surrogates.features import row_count

FORECAST = ["(low)", "(high)"]
Tables = dict[str, pd.DataFrame]


class Rounds:
    """One design, after the stage that chose its `last` round."""

    def __init__(self, workspace: Workspace, name: str, last: Stage | None) -> None:
        self.workspace, self.name, self.last, self.search = workspace, name, last, Search(workspace, name)
        self.space, self.options = workspace.study.space, workspace.study.adaptive[name]
        self.place = f"{workspace.study.label}: designs.{name}"
        self.history = read_result(workspace, last.outputs[1]) if last else pd.DataFrame(columns=HISTORY, dtype=float)
        self.settled, self.ends = has_settled(self.history, self.options.until), self.options.round_ends(self.space)
        if self.settled:
            self.ends = self.ends[: len(self.history)]

    @cached_property
    def segments(self) -> list[Segment]:
        return stored_segments(self.workspace.store, self.workspace.lineage)

    @cached_property
    def avoided(self) -> Keys:
        designs, names = Designs(self.workspace), self.workspace.study.withheld_from(self.name)
        return np.concatenate([NO_KEYS, *(setting_keys(designs.columns(name)) for name in names)])

    def runs(self, rows: pa.Table) -> pd.DataFrame:
        return self.search.tables(rows, self.segments)["runs"].to_pandas()

    def evidence(self, runs: pd.DataFrame) -> Evidence:
        study, made = self.workspace.study, int((runs[PURPOSE] != WARM).sum())
        if made and not (runs["status"] == OK).any():
            raise all_failed(study, len(runs), runs["error"].iloc[0])
        seed = text_key(f"{study.options.seed} {self.name}")
        return Evidence(self.space, self.options.goal, runs, made, seed, self.avoided)

    def history_with(self, evidence: Evidence) -> pd.DataFrame:
        """With a row for the last round, if it has none yet."""
        if self.last is None or evidence.made in self.history["runs"].tolist():
            return self.history
        forecast = read_result(self.workspace, self.last.outputs[0])[FORECAST].to_numpy().T
        latest = np.flatnonzero(evidence.runs[PURPOSE] != WARM)[-forecast.shape[1] :]
        counts = len(self.history) + 1, evidence.made, len(evidence.runs) - evidence.made
        row = *counts, *evidence.answer, evidence.coverage(latest, forecast), *evidence.troubles
        return pd.DataFrame([*self.history.itertuples(index=False), row], columns=HISTORY)

    def extended(self, rows: pa.Table, further: pa.Table, columns: Columns, purpose: int) -> pa.Table:
        """With the further runs of the warm start, and new runs at these settings."""
        replicates = next_replicates(self.space, columns, pa.concat_tables([rows, further]).to_pandas())
        new = to_stored(self.space, columns) | {"replicate": replicates, PURPOSE: np.full(len(replicates), purpose)}
        return self.search.extend(rows, pa.concat_tables([further, pa.table(new).cast(rows.schema)]))

    def seek(self, number: int) -> Tables:
        if self.settled:
            return {"rows": self.search.empty.to_pandas(), "answers": self.history}
        start, end = [0, *self.ends][number - 1 : number + 1]
        rows, further = self.search.rows(end, least=start), self.search.empty
        if (kept := len(own(rows))) < end:
            further = further_warm_rows(self.workspace, self.segments, rows, self.avoided)
        known = (np.cumsum(is_own := rows[PURPOSE].to_numpy() != WARM) <= start) | ~is_own
        evidence = self.evidence(self.runs(pa.concat_tables([rows.filter(known), further])))
        with at(self.place):
            if has_settled(history := self.history_with(evidence), self.options.until):
                return {"rows": self.search.empty.to_pandas(), "answers": history}
            if kept < end:
                columns = take(evidence.next_settings(end - start), slice(kept - start, None))
                rows = self.extended(rows, further, columns, SEEKING)
            chosen = own(rows)[start:].to_pandas()
            chosen[FORECAST] = evidence.forecast(to_columns(self.space, chosen)).T
        return {"rows": chosen, "answers": history}

    def confirm(self) -> Tables:
        searched, count = self.ends[-1], self.options.confirming_runs
        rows = self.search.rows(searched, count, least=searched)
        evidence = self.evidence(self.runs(first(rows, searched)))
        with at(self.place):
            history = self.history_with(evidence)
            if missing := searched + count - len(own(rows)):
                # One that a smaller budget began goes on, since nothing has been learnt but from itself.
                begun = _fresh(rows)
                settings = distinct(to_columns(self.space, begun)) if len(begun) else evidence.finalists(count)
                columns = take(settings, (len(begun) + np.arange(missing)) % row_count(settings))
                rows = self.extended(rows, self.search.empty, columns, rows[PURPOSE][-1].as_py() or searched)
        return {"rows": own(rows)[searched:].to_pandas(), "answers": history}

    @cached_property
    def rows(self) -> pa.Table:
        """All of them, once the last round is chosen."""
        searched, count = self.ends[-1], self.options.confirming_runs
        return self.search.rows(searched, count, least=searched + count)


def _fresh(rows: pa.Table) -> pa.Table:
    """Those of the confirmation with which the rows end."""
    purposes = rows[PURPOSE].to_numpy()
    return rows.filter((purposes == purposes[-1]) & (purposes > SEEKING))


def _last_choice(stage: Stage) -> Stage:
    return stage if stage.kind == "choice" else _last_choice(stage.after[0])


def choose(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    name, _, number = stage.part.rpartition("-")
    rounds = Rounds(workspace, name, stage.after[0] if int(number) > 1 else None)
    return rounds.confirm() if int(number) > len(rounds.options.round_ends(rounds.space)) else rounds.seek(int(number))


def write_design(workspace: Workspace, stage: Stage, cores: int) -> None:
    space, rows = workspace.study.space, own(Rounds(workspace, stage.part, _last_choice(stage)).rows)
    parquet.write(
        stage.outputs[0], pa.table(to_stored(space, distinct(to_columns(space, rows)))), workspace.provenance()
    )


def collect(workspace: Workspace, stage: Stage, cores: int) -> None:
    rounds = Rounds(workspace, stage.part, _last_choice(stage))
    about = workspace.provenance() | {DIGEST: workspace.search_digest(stage.part)}
    workspace.table("series", stage.part).unlink(missing_ok=True)
    for kind, table in rounds.search.tables(rounds.rows, rounds.segments).items():
        table = own(table).drop_columns(PURPOSE)
        numbers = np.searchsorted(rounds.ends, np.arange(len(table)), "right") + 1
        table = table.add_column(table.column_names.index("replicate"), ROUND, [numbers])
        parquet.write(workspace.table(kind, stage.part), table, about)


def conclude(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    rounds = Rounds(workspace, stage.part, _last_choice(stage))
    runs, fresh = rounds.runs(rounds.rows), len(_fresh(rounds.rows))
    evidence = rounds.evidence(runs[: len(runs) - fresh])
    with at(rounds.place):
        tables = evidence.tables(runs[len(runs) - fresh :])
        history = rounds.history if fresh else rounds.history_with(evidence)
    return tables | {"rounds": history, "warm_start": runs[runs[PURPOSE] == WARM].drop(columns=PURPOSE)}
