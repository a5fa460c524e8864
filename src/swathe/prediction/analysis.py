"""The whole analysis for prediction: tables of runs in, a predictor and tables of results out."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from swathe.errors import SwatheError, suggest
from swathe.prediction.best import SharedTraining
from swathe.prediction.domain import Domain
from swathe.prediction.forest import ForestTraining
from swathe.prediction.options import HOLDOUT_PARTS, MAX_CLASSES, Outcome, PredictionOptions
from swathe.prediction.packing import pack
from swathe.prediction.predictor import PackedForest, Predictor
from swathe.prediction.scoring import score_tables
from swathe.prediction.targets import Target, fix_target
from swathe.space.expressions import parse
from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.runs import RunReader, RunTable, Value
from swathe.surrogates.samples import fold_keys, held_out
from swathe.surrogates.threads import in_threads
from swathe.surrogates.validation import cross_validate

HOLDOUT = "holdout"
UNSCORED = "the training design is adaptive, and so no fair sample to score on; add a test design"
THREADED_SETTINGS = 1000  # A tree of fewer is mostly Python's work, which threads cannot share.


class PredictionAnalysis:
    """Learns from one design, less a fifth of it with `hold_out`. Only `score` sees that fifth, or any test."""

    def __init__(
        self,
        space: Space,
        design: str,
        table: RunTable,
        options: PredictionOptions,
        *,
        hold_out: bool,
        seed: int,
        max_failed_share: float,
    ) -> None:
        self._space, self._options, self._seed, self._generated = space, options, seed % 2**31, table.generated
        self._adaptive = table.adaptive
        if table.adaptive:
            options.refuse_quantiles(design)
        values = {
            outcome.value: Value(parse(outcome.value), f"outcomes.{name}.value")
            for name, outcome in options.outcomes.items()
        }
        self._reader = RunReader(space, values, max_failed_share)
        samples = self._reader.read(design, table)
        is_holdout = held_out(fold_keys(space, samples.columns), HOLDOUT_PARTS) & (hold_out and not table.adaptive)
        self._training, self._holdout = samples.take(~is_holdout), samples.take(is_holdout)
        for name, outcome in options.outcomes.items():
            _check_labels(name, outcome.expand(name)[0], samples.labels(outcome.value))
        self._targets = [fix_target(outcome, self._training) for outcome in options.expanded]
        self._learnable = {target.name: target for target in self._targets if not target.note}

    def search(self, outcome: str, part: int, parts: int, cores: int) -> pd.DataFrame:
        """One part of the paper's search for a forest."""
        if outcome not in self._learnable:
            return pd.DataFrame({"candidate": [], "score": []}).assign(outcome=outcome)
        return self._forest_training(outcome).search(part, parts, cores).assign(outcome=outcome)

    def fit(self, cores: int, searched: pd.DataFrame | None = None) -> Predictor:
        """`searched` has all parts of the paper's search, if it was made elsewhere."""
        space, training, options, targets = self._space, self._training, self._options, list(self._learnable.values())
        groups: dict[tuple[str, bytes], list[Target]] = {}
        for target in targets if "best" in options.learners else ():
            usable = target.truth(training)[0]  # An infinite value has a class, but is no number.
            groups.setdefault((target.outcome.value, usable.tobytes()), []).append(target)
        encoder = Encoder.of(space, training.columns)
        shared = [
            SharedTraining(encoder, group, training, self._seed, adaptive=self._adaptive) for group in groups.values()
        ]
        cross_validate([one.validation for one in shared], cores)
        validation = {
            "selection": [row for one in shared for row in one.selection()],
            "learning": [row for one in shared if not self._adaptive for row in one.learning_curves(cores)],
        }

        names = list(self._learnable) if "forest" in options.learners else []
        if names and searched is None and options.forest_search == "paper":
            searched = pd.concat([self.search(name, 0, 1, cores) for name in names])
        threads = cores if len(training) > THREADED_SETTINGS else 1
        packed = in_threads(lambda name: self._forest(name, searched), names, threads)
        forests: dict[str, Any] = dict(zip(names, packed, strict=True))
        domain = Domain.of(space, training, targets, generated=self._generated or self._adaptive)
        return Predictor(domain, self._targets, options.learners, [one.fit() for one in shared], forests, validation)

    def _forest_training(self, outcome: str) -> ForestTraining:
        return ForestTraining(self._space, self._training, self._learnable[outcome], self._seed)

    def _forest(self, outcome: str, searched: pd.DataFrame | None) -> PackedForest:
        scores = None if searched is None else searched[searched["outcome"] == outcome]
        return PackedForest(pack(self._forest_training(outcome).fit(scores)))

    def score(self, predictor: Predictor, tests: Mapping[str, RunTable], cores: int) -> dict[str, pd.DataFrame]:
        for table in tests.values():
            table.require_fair("scores")
        blocks = {name: self._reader.blocks(name, table) for name, table in tests.items()}
        tables = score_tables(
            predictor, self._training, blocks or {HOLDOUT: [self._holdout]}, cores, adaptive=self._adaptive
        )
        scores = tables["scores"]
        if self._adaptive and not tests:
            scores["note"] = scores["note"].where(scores["outcome"].map(self._learnable).isna(), UNSCORED)
        for target in self._targets:
            for output, label, labels in self._reader.unseen_labels(target.outcome.value):
                remark = f"no run has the {output} '{label}'. {suggest(label, labels).removesuffix('.')}"
                rows = scores["outcome"] == target.name
                scores.loc[rows, "note"] = (scores["note"][rows] + f"; {remark}").str.removeprefix("; ")
        return tables | {"left_out": self._reader.left_out()}


def _check_labels(name: str, outcome: Outcome, labels: list[str]) -> None:
    if labels and outcome.kind != "number":
        raise SwatheError(
            f"outcomes.{name}: '{outcome.value}' is text, which cannot be cut. Give 'value' alone to predict its "
            f'labels, or compare it with one, as in {outcome.value} == "{labels[0]}".'
        )
    if len(labels) > MAX_CLASSES:
        raise SwatheError(
            f"outcomes.{name}: '{outcome.value}' has more than {MAX_CLASSES} labels, which is the limit on classes. "
            "Return fewer, or compare it with one."
        )
