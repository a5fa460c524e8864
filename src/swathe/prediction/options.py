"""The `prediction` section of a study file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from swathe.design.kinds import Adaptive, Design, Factorial, Point, Sampled
from swathe.errors import SwatheError, counted
from swathe.schema import Count, FileName, Number, OneOrMore, Section, at
from swathe.space.expressions import parse
from swathe.space.region import Space
from swathe.surrogates.options import check_design_name, kind_over_runs, require_fair, unfair_for

MAX_CLASSES = 100
MIN_SETTINGS = 5
HOLDOUT_PARTS = 5
Fraction = Annotated[Number, Field(gt=0, le=1)]


@dataclass(frozen=True)
class Outcome:
    """One thing to predict about a setting, from the values that an expression takes in its runs."""

    name: str
    value: str
    kind: Literal["below", "above", "cuts", "quantiles", "number"]
    cuts: tuple[float, ...] = ()  # For quantiles, the probabilities.
    share: float | None = None  # Of the replicates that must pass the threshold. None: their mean must.


def digits_to_tell_apart(numbers: Sequence[float], least: int) -> int:
    distinct = set(numbers)
    return next((n for n in range(least, 17) if len({f"{number:.{n}g}" for number in distinct}) == len(distinct)), 17)


def _equal_parts(given: Any) -> Any:
    if isinstance(given, int) and not isinstance(given, bool):
        if not 2 <= given <= MAX_CLASSES:
            raise SwatheError(f"the number of classes must be 2 to {MAX_CLASSES}.")
        return [n / given for n in range(1, given)]
    return given


class OutcomeOptions(Section):
    value: str
    below: OneOrMore[Number] = []
    above: OneOrMore[Number] = []
    share: OneOrMore[Fraction] = []
    cuts: Annotated[OneOrMore[Number], Field(max_length=MAX_CLASSES - 1)] = []
    quantiles: Annotated[
        OneOrMore[Annotated[Number, Field(gt=0, lt=1)]],
        Field(max_length=MAX_CLASSES - 1),
        BeforeValidator(_equal_parts),
    ] = []

    @model_validator(mode="after")
    def _one_way_to_cut(self) -> Self:
        ways = [key for key in ("below", "above", "cuts", "quantiles") if getattr(self, key)]
        if len(ways) > 1:
            raise SwatheError(f"'{ways[0]}' and '{ways[1]}' do not go together; make two outcomes.")
        if self.share and not (self.below or self.above):
            raise SwatheError("'share' needs a threshold, given as 'below' or 'above'.")
        if any(low >= high for low, high in pairwise(self.cuts or self.quantiles)):
            raise SwatheError(f"'{ways[0]}' must be in rising order.")
        return self

    def expand(self, name: str) -> list[Outcome]:
        """An outcome for each threshold and share; where there are several, these go into its name."""
        if self.cuts or self.quantiles:
            return [Outcome(name, self.value, "cuts" if self.cuts else "quantiles", tuple(self.cuts or self.quantiles))]
        if not (thresholds := self.below or self.above):
            return [Outcome(name, self.value, "number")]
        shares: list[float | None] = [*self.share] or [None]
        digits = digits_to_tell_apart(thresholds, 6)
        return [
            Outcome(
                name + f"_{cut:.{digits}g}" * (len(thresholds) > 1) + f"_{100 * (share or 0):.4g}" * (len(shares) > 1),
                self.value,
                "below" if self.below else "above",
                (cut,),
                share,
            )
            for cut in thresholds
            for share in shares
        ]


def _value_alone(given: Any) -> Any:
    return {"value": given} if isinstance(given, str) else given


def _spread(designs: Mapping[str, Design]) -> list[str]:
    return [name for name, design in designs.items() if not isinstance(design, Point | Adaptive)]


def _most_settings(design: Design, space: Space) -> float:
    if isinstance(design, Point):
        return 1
    if isinstance(design, Adaptive):  # Its warm start counts too.
        return math.inf
    size = design.size if isinstance(design, Sampled) else math.inf
    return min(size, space.box_size, design.sample or math.inf)


class PredictionOptions(Section):
    outcomes: Annotated[dict[FileName, Annotated[OutcomeOptions, BeforeValidator(_value_alone)]], Field(min_length=1)]
    train: str | None = None
    tests: OneOrMore[str] | None = None
    learners: Annotated[OneOrMore[Literal["forest", "best"]], Field(min_length=1)] = ["forest", "best"]
    forest_search: Literal["quick", "paper"] = "quick"
    search_jobs: Annotated[Count, Field(le=100)] = 10

    @property
    def expanded(self) -> list[Outcome]:
        return [outcome for name, options in self.outcomes.items() for outcome in options.expand(name)]

    def training_design(self, designs: Mapping[str, Design]) -> str:
        adaptive = [name for name, design in designs.items() if isinstance(design, Adaptive)]
        usual = [*(["train"] if "train" in designs else []), *adaptive, *_spread(designs), *designs]
        return self.train or usual[0]

    def test_designs(self, designs: Mapping[str, Design]) -> list[str]:
        others = [name for name in _spread(designs) if name != self.training_design(designs)]
        return others if self.tests is None else list(dict.fromkeys(self.tests))

    def check(self, designs: Mapping[str, Design], outputs: Sequence[str] | None, space: Space) -> None:
        check_design_name("train", self.train, designs)
        for name in self.tests or ():
            check_design_name("tests", name, designs)
            require_fair(name, designs, "scores")
        if isinstance(designs[self.training_design(designs)], Adaptive):
            self.refuse_quantiles(self.training_design(designs))
        if self.training_design(designs) in self.test_designs(designs):
            raise SwatheError("tests: the training design cannot also be a test; drop it here.")
        self.check_names(outputs, space)
        self._check_sizes(designs, space)

    def check_names(self, outputs: Sequence[str] | None, space: Space) -> None:
        for name, options in self.outcomes.items():
            with at(f"outcomes.{name}.value"):
                if kind_over_runs(parse(options.value), space, outputs) not in ("number", "flag"):
                    raise SwatheError("this text is no output of the model, so there is nothing to predict; name one.")
        names = [outcome.name for outcome in self.expanded]
        for name in names:
            if names.count(name) > 1 or name in (*space.parameters, "outside"):
                raise SwatheError(
                    f"outcomes: the name '{name}' is taken by another column of the predictions; rename it."
                )

    def refuse_quantiles(self, design: str) -> None:
        """For a training design that is adaptive."""
        for name in (name for name, options in self.outcomes.items() if options.quantiles):
            raise SwatheError(
                f"outcomes.{name}: give 'cuts', or train on another design than '{design}': {unfair_for('quantiles')}"
            )

    def _check_sizes(self, designs: Mapping[str, Design], space: Space) -> None:
        name, tests = self.training_design(designs), self.test_designs(designs)
        train = designs[name]
        if self.tests and isinstance(train, Factorial) and not (train.exclude or train.sample):
            raise SwatheError(
                f"tests: '{name}' holds every setting, so no test has one that the fit never saw. Give it the key "
                f"'exclude: {tests[0]}', or write 'tests: []' to hold out a fifth of it."
            )
        if math.isinf(most := _most_settings(train, space)):
            return
        most = int(most if tests else most - most // HOLDOUT_PARTS)
        leaves = f"'{name}' gives at most {counted(most, 'setting')} to learn from" + ", with a fifth held out" * (
            not tests
        )
        if most < MIN_SETTINGS:
            raise SwatheError(f"train: {leaves}, and a fit needs {MIN_SETTINGS}; use a larger design.")
        for outcome, options in self.outcomes.items():
            if len(options.quantiles) >= most:
                raise SwatheError(
                    f"outcomes.{outcome}: {leaves}, too few for {len(options.quantiles) + 1} classes; ask for fewer, "
                    "or use a larger design."
                )
