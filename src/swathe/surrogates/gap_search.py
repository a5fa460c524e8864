"""The search for gaps: parts of the declared distribution that hold fewer usable runs than chance could explain.

Chance is that of independent draws from the declared distribution, which even designs only improve on. Each test is
charged for all the regions that it could have picked. Probabilities are held as logarithms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Levels
from swathe.space.region import Space
from swathe.surrogates.bands import MAX_CROSSED, find_bands
from swathe.surrogates.chances import FALSE_ALARM, STRAYS, at_most, none_in, overdispersion, ways
from swathe.surrogates.features import Floats, natural, plain_columns, row_count, stacked
from swathe.surrogates.gaps import Band, Box, Comparison, Gap, in_boxes, in_words, quoted, shown
from swathe.surrogates.patterns import is_covering, is_sobol
from swathe.surrogates.rules import find_rules

LEVEL_FALSE_ALARM = np.log(0.02)  # For a level whose runs all failed, which a small factorial tries only a few times.
# The least shares of the space that count. Where runs fail the model is known to behave otherwise, so less is enough.
MIN_FAILING, MIN_UNRUN = 0.01, 0.05
MAX_SPACING = 0.14  # A grid of nine values is finer.
FEW_VALUES, FEW_LEVELS = 8, 4
SAMPLE, MAX_BINS, MAX_NAMED_BINS, MAX_PAIRS = 4096, 1200, 40, 60
MAX_CORNER_BINS = 64
MEND = "mend the model there, or"
NO_VALUE = "failed or has no value"


class GapSearch:
    """`usable` and `lacking` are distinct settings in random order. `reference` is a sample of the declared space."""

    def __init__(self, space: Space, usable: Columns, lacking: Columns, reference: Columns, *, generated: bool) -> None:
        self._generated = generated
        self.space, self.usable, self.lacking, self.reference = space, usable, lacking, reference
        self.gaps: list[Gap] = []
        self._settings = row_count(usable)
        self._remaining = 1.0  # The share of the space that lies in no gap so far.
        self._numbers = [name for name, parameter in space.parameters.items() if parameter.kind == "number"]
        self._values = {name: np.unique(usable[name]).astype(float) for name in self._numbers}
        self._draws = dict.fromkeys(space.names, row_count(usable))  # How many independent values each one has.

    def run(self) -> list[Gap]:
        if len(self.space.names) > 1 and not self._generated:
            tried = stacked([self.usable, self.lacking])
            self._generated = is_sobol(self.space, tried) or is_covering(self.space, tried, self.reference)
        self._add(gap for name in self.space.names for gap in self._of_parameter(name))
        if len(self.space.names) > 1 and row_count(self.usable) > 1:
            everything, self.usable = self.usable, take(self.usable, slice(SAMPLE))
            self.lacking = take(self.lacking, slice(row_count(self.lacking) * SAMPLE // max(SAMPLE, self._settings)))
            self._snap_reference()
            searches = self._one_at_a_time, self._failing_boxes, self._bands, self._empty_cells, self._empty_corners
            for search in searches:
                if row_count(self.reference):
                    self._add(gap for gap in search() if self._counts(gap) and self._holds_for(gap, everything))
        return self.gaps

    def _add(self, gaps: Iterable[Gap]) -> None:
        """Later searches look only at what these gaps leave."""
        for gap in list(gaps):
            self.gaps.append(gap)
            if gap.kind != "coarse":
                outside = ~gap.contains(self.space, self.reference)
                self._remaining *= int(outside.sum()) / max(1, len(outside))
                self.reference = take(self.reference, outside)
                self.lacking = take(self.lacking, ~gap.contains(self.space, self.lacking))

    def _counts(self, gap: Gap) -> bool:
        """Sobol and covering designs leave chequered holes among many parameters, and are sound for all that."""
        if gap.lacking or not self._generated:
            return True
        of_levels = len(gap.names) == 2 and all(isinstance(self.space.parameters[n], Levels) for n in gap.names)
        return gap.share >= (0.45 if of_levels else 0.8)

    def _holds_for(self, gap: Gap, everything: Columns) -> bool:
        """A part that is empty in the sample may still hold plenty of a large table's runs."""
        if row_count(everything) <= SAMPLE:
            return True
        inside = gap.contains(self.space, everything).sum()
        return bool(inside <= max(10 * STRAYS, 0.1 * gap.lacking * row_count(everything) / SAMPLE))

    def _all_lack(self, count: Any) -> Any:
        """The chance that so many settings, picked at random, all lack a value."""
        lacking = row_count(self.lacking)
        return ways(lacking, count) - ways(lacking + row_count(self.usable), count)

    def _boxed(self, kind: Any, boxes: list[Box], where: str, remedy: str) -> Gap:
        fraction = self._remaining * float(in_boxes(boxes, self.reference).mean())
        names = list(dict.fromkeys(name for box in boxes for name, _, _ in box))
        lacking, strays = (int(in_boxes(boxes, part).sum()) for part in (self.lacking, self.usable))
        size = f" ({fraction:.0%} of the declared space)" * bool(fraction >= 0.005)
        if lacking > strays and (kind != "combination" or lacking > fraction * row_count(self.usable) / 4):
            cause = f"{'nearly ' * bool(strays)}every run with {where} {NO_VALUE}{size}"
            return Gap(kind, names, fraction, cause, f"{MEND} {remedy}", lacking, boxes)
        cause = f"{'hardly any' if strays else 'no'} run has {where}{size}"
        return Gap(kind, names, fraction, cause, f"add runs there, or {remedy}", 0, boxes)

    # One parameter at a time

    def _of_parameter(self, name: str) -> Iterator[Gap]:
        if name in self._numbers:
            yield from self._of_number(name)
            return
        parameter = self.space.parameters[name]
        assert isinstance(parameter, Levels)
        usable, lacking, valid = (set(part[name].tolist()) for part in (self.usable, self.lacking, self.reference))
        if not any(name in constraint.names for constraint in self.space.constraints):
            valid = set(parameter.levels)
        for absent in (lacking - usable, valid - lacking - usable):
            if levels := [level for level in parameter.levels if level in absent]:
                boxes: list[Box] = [[Comparison(name, "==", level)] for level in levels]
                yield self._boxed("level", boxes, f"{name} = {_some(levels)}", "drop the level")

    def _of_number(self, name: str) -> Iterator[Gap]:
        """Looks at the intervals below, between and above the values that were run."""
        values, parameter = self._values[name], self.space.parameters[name]
        fractions = _between(values, self.reference[name]) / row_count(self.reference)
        lacking, ends = _between(values, self.lacking[name]), np.isin(np.arange(len(fractions)), [0, len(values)])
        if len(values) == 1:
            if fractions.any() or lacking.any():
                where = f"'{name}' other than {shown(values[0])}"
                yield self._boxed("range", [[Comparison(name, "!=", values[0].item())]], where, "move it to 'fixed'")
            return
        span = np.concatenate([values[:1], values[-1:], self.reference[name]])
        widths = np.diff(natural(self.space, name, np.concatenate([[span.min()], values, [span.max()]])))
        usual = np.median(widths[1:-1])
        regular = (np.abs(widths[1:-1] - usual) <= 0.05 * usual).mean() >= 0.5
        grid = regular or len(values) <= FEW_VALUES
        if not grid and (isinstance(parameter, Continuous) or 2 * len(values) < parameter.count):
            self._draws[name] = len(values)  # A Saltelli design repeats each value in many rows.
        draws, tests = self._draws[name], np.log(len(self.space.names) * np.where(ends, 4, 2 * len(values)))
        unlikely = none_in(fractions, draws) + tests < FALSE_ALARM
        wide = (widths > np.where(ends, 1.05, 2.5) * usual) | (np.median(fractions[1:-1]) == 0)
        holes = unlikely & wide & (fractions >= MIN_UNRUN - 0.005)
        if not isinstance(parameter, Continuous) and parameter.count <= FEW_LEVELS:
            holes |= fractions >= MIN_UNRUN  # Even by chance: so few levels say little of each other.
        chances = self._all_lack(lacking)
        holes |= (chances + tests < FALSE_ALARM) & (fractions >= MIN_FAILING)
        if not isinstance(parameter, Continuous) and parameter.count <= MAX_NAMED_BINS:
            charge = np.log(parameter.count * len(self.space.names) / 2)
            holes |= (lacking >= 3) & (chances + charge < LEVEL_FALSE_ALARM)
        for place in np.flatnonzero(holes):
            yield self._hole(name, int(place))
        between = np.where(holes, 0, fractions)
        repeated = 2 * len(values) <= row_count(self.usable)
        if grid and repeated and between.max() > MAX_SPACING:
            levels = np.inf if isinstance(parameter, Continuous) else parameter.count
            if levels == np.inf or none_in(between.sum(), draws) + ways(levels, len(values)) < FALSE_ALARM:
                yield _coarse(name, values, float(between.sum()))

    def _hole(self, name: str, place: int) -> Gap:
        values, parameter = self._values[name].tolist(), self.space.parameters[name]
        box = [Comparison(name, ">", value) for value in values[max(0, place - 1) : place]]
        box += [Comparison(name, "<", value) for value in values[place : place + 1]]
        if not isinstance(parameter, Continuous) and parameter.count <= MAX_NAMED_BINS:
            levels = parameter.values[in_boxes([box], {name: parameter.values})].tolist()
            return self._boxed("level", [box], f"{name} = {_some(levels)}", "drop the level")
        if len(box) == 2:
            where = f"'{name}' between {shown(box[0].value)} and {shown(box[1].value)}"
            return self._boxed("range", [box], where, "exclude that part with a constraint")
        where = f"'{name}' {'above' if place else 'below'} {shown(box[0].value)}"
        return self._boxed("range", [box], where, f"narrow its range by moving its {'max' if place else 'min'} there")

    # Parameters together

    def _snap_reference(self) -> None:
        """Onto the values of a grid, whose coarseness is no dependence between parameters."""
        snapped = dict(self.reference)
        for name, values in self._values.items():
            if 2 * len(values) <= self._settings:
                snapped[name] = values[np.searchsorted(values[:-1] / 2 + values[1:] / 2, snapped[name])]
        self.reference = take(snapped, self.space.valid(snapped))

    def _independent_rows(self, names: Iterable[str]) -> int:
        counted = [self._draws[name] for name in names if self._draws[name] < self._settings]
        return min(row_count(self.usable), max(counted, default=self._settings))

    def _combination(self, boxes: list[Box], example: Box) -> Gap:
        where = in_words(example)
        if len(boxes) > 1:
            where = f"some combinations of {quoted(list(dict.fromkeys(c.name for c in example)))}, such as {where},"
        return self._boxed("combination", boxes, where, "exclude that part with a constraint")

    def _one_at_a_time(self) -> Iterator[Gap]:
        """No run moves two parameters from one base setting. So small a design passes every test of chance."""
        base = {name: Counter(values.tolist()).most_common(1)[0][0] for name, values in self.usable.items()}
        moved = {name: self.usable[name] != value for name, value in base.items()}
        names = [name for name in self.space.names if moved[name].any()][:MAX_CROSSED]
        if len(names) > 1 and self._settings > 4 and np.sum(list(moved.values()), axis=0).max() == 1:
            boxes = [[Comparison(name, "!=", base[name]) for name in pair] for pair in combinations(names, 2)]
            if (fraction := self._remaining * float(in_boxes(boxes, self.reference).mean())) >= 2 * MIN_UNRUN:
                cause = f"the runs vary {quoted(names)} only one at a time, so they show no interaction"
                yield Gap("combination", names, fraction, cause, "add runs from a design such as sobol", 0, boxes)

    def _failing_boxes(self) -> Iterator[Gap]:
        if row_count(self.lacking) < 3:
            return
        both, width = stacked([self.lacking, self.usable]), len(plain_columns(self.space))
        for box in find_rules(self.space, both, np.arange(row_count(both)) < row_count(self.lacking), depth=4, count=6):
            cuts = [2 * min(20, len(self._values.get(name, "."))) * width for name, _, _ in box]
            charge = np.log(cuts).sum() - gammaln(len(box) + 1)
            lacking, usable = (int(in_boxes([box], part).sum()) for part in (self.lacking, self.usable))
            chance = self._all_lack(lacking) + ways(lacking + usable, usable)
            fraction = in_boxes([box], self.reference).mean()
            if usable <= 0.1 * lacking and chance + charge < FALSE_ALARM and fraction >= MIN_FAILING:
                yield self._combination([box], box)

    def _empty_corners(self) -> Iterator[Gap]:
        """In the three-way tables of halves and levels, where each pair of parameters looks complete."""
        boxes = [box for name in self.space.names if len(bins := self._bins(name, 2)) <= FEW_LEVELS for box in bins]
        if len(self.space.names) < 3 or not boxes or len(boxes) > MAX_CORNER_BINS or self._settings < 100:
            return
        rows, corners = row_count(self.usable), defaultdict[frozenset[str], list[Box]](list)
        for number, box in enumerate(boxes):
            parts = [take(part, in_boxes([box], part)) for part in (self.usable, self.reference)]
            counts, fractions = (_two_way(boxes[: number + 1], part) for part in parts)
            fractions /= row_count(self.reference)
            empty = (fractions >= 1.6 * MIN_UNRUN) & (counts <= np.minimum(STRAYS, 0.05 * rows * fractions))
            for one, other in np.argwhere(np.triu(empty, 1)):
                corner = [*boxes[one], *boxes[other], *box]
                names = frozenset(comparison.name for comparison in corner)
                chance = at_most(counts[one, other], self._independent_rows(names), fractions[one, other])
                if len(names) == 3 and chance + ways(len(boxes), 3) < FALSE_ALARM:
                    corners[names].append(corner)
        for empties in list(corners.values())[:MAX_PAIRS]:
            if len(empties) <= 2:  # More are a fractional factorial's chequer.
                yield self._combination(empties, empties[0])

    def _bands(self) -> Iterator[Gap]:
        curved = {name: len(values) > FEW_VALUES for name, values in self._values.items()}
        for band, fraction in find_bands(self.space, self.usable, self.reference, curved, self._independent_rows):
            yield self._banded(band, fraction)

    def _banded(self, band: Band, fraction: float) -> Gap:
        names, fraction = [name for name in self.space.names if name in band.scales], fraction * self._remaining
        lacking = int(band.excludes(self.space, self.lacking).sum())
        if lacking > fraction * row_count(self.usable) / 4:
            cause = f"the runs have no value at some combinations of {quoted(names)} ({fraction:.0%} of the space)"
            return Gap(
                "combination", names, fraction, cause, f"{MEND} exclude them with a constraint", lacking, (), band
            )
        cause = (
            f"the runs do not vary {quoted(names)} independently, as when parameters move one at a time or in step, "
            f"which leaves out {fraction:.0%} of the declared space"
        )
        remedy = "add runs from a design such as sobol, or declare how they are linked with a constraint"
        return Gap("combination", names, fraction, cause, remedy, 0, (), band)

    def _bins(self, name: str, count: int) -> list[Box]:
        """Each level, or about equally likely intervals that each hold a run."""
        if name not in self._numbers:
            levels = sorted(set(self.usable[name].tolist()), key=str)
            return [[Comparison(name, "==", level)] for level in levels] if len(levels) <= MAX_NAMED_BINS else []
        values = self._values[name]
        if len(values) <= count:
            return [[Comparison(name, "==", value)] for value in values.tolist()]
        quantiles = np.quantile(self.reference[name], np.arange(1, count) / count, method="lower")
        above = np.unique(np.searchsorted(values, quantiles, side="right").clip(1, len(values) - 1))
        edges = (values[above - 1] / 2 + values[above] / 2).tolist()
        lower = [[], *([Comparison(name, ">", edge)] for edge in edges)]
        upper = [*([Comparison(name, "<=", edge)] for edge in edges), []]
        return [[*low, *high] for low, high in zip(lower, upper, strict=True)]

    def _empty_cells(self) -> Iterator[Gap]:
        """In the two-way table of each pair of parameters, at several resolutions."""
        best: dict[tuple[str, str], tuple[float, list[Box]]] = {}
        for count in (2, 3, 5, 8, 12):
            bins = {name: boxes for name in self.space.names if len(boxes := self._bins(name, count)) > 1}
            if len(bins) > 1 and (count == 2 or sum(map(len, bins.values())) <= MAX_BINS):
                for pair, chance, boxes in self._empty_cells_of(bins):
                    best[pair] = min(best.get(pair, (0.0, [])), (chance, boxes), key=lambda cells: cells[0])
        for _, boxes in sorted(best.values(), key=lambda cells: cells[0])[:MAX_PAIRS]:
            yield self._combination(boxes, boxes[0])

    def _empty_cells_of(self, bins: dict[str, list[Box]]) -> Iterator[tuple[tuple[str, str], float, list[Box]]]:
        names, boxes = list(bins), [box for boxes in bins.values() for box in boxes]
        starts, rows = np.cumsum([0, *map(len, bins.values())]), row_count(self.usable)
        usable, lacking, fractions = (_two_way(boxes, part) for part in (self.usable, self.lacking, self.reference))
        fractions /= row_count(self.reference)
        empty = (usable <= np.minimum(STRAYS, 0.05 * rows * fractions)) & (fractions > 0)
        totals = np.add.reduceat(np.add.reduceat(fractions * empty, starts[:-1], axis=0), starts[:-1], axis=1)
        threshold = FALSE_ALARM - np.log(2.5 * len(names) * (len(names) - 1))
        worth_testing = (totals >= MIN_FAILING) & (none_in(totals, rows + row_count(self.lacking)) < threshold / 2)
        for one, other in np.argwhere(np.triu(worth_testing, 1)):
            table = slice(*starts[one : one + 2]), slice(*starts[other : other + 2])
            pair, counts, expected, cells = (names[one], names[other]), usable[table], fractions[table], empty[table]
            failing = (counts == 0) & (lacking[table] > 0)
            chance = self._all_lack(lacking[table][failing].sum()) + ways(cells.size, failing.sum())
            if chance < threshold and expected[failing].sum() >= MIN_FAILING:
                cells = failing
            else:
                fraction, draws = expected[cells].sum(), float(self._independent_rows(pair))
                if fraction < 0.4:  # Rows that come in clumps, as a Saltelli design's do, leave small cells empty.
                    draws = min(draws, rows / overdispersion(counts[~cells], expected[~cells]))
                strays = np.ceil(counts[cells].sum() * draws / rows)
                chance = at_most(strays, int(draws), fraction) + ways(cells.size, cells.sum())
                of_levels = all(box[0].sign == "==" for name in pair for box in bins[name])
                if chance >= threshold or fraction < (MIN_FAILING if of_levels else MIN_UNRUN):
                    continue
            places = sorted(np.argwhere(cells).tolist(), key=lambda place: -expected[tuple(place)])
            yield pair, float(chance), [[*bins[pair[0]][row], *bins[pair[1]][column]] for row, column in places]


def _coarse(name: str, values: Floats, fraction: float) -> Gap:
    """A setting close to one of the values is not in the gap."""
    near = 0.05 * np.diff(values)
    lows, highs = values - np.append(near[0], near), values + np.append(near, near[-1])
    boxes = [[Comparison(name, "<", lows[0].item())], [Comparison(name, ">", highs[-1].item())]]
    boxes += [
        [Comparison(name, ">", low), Comparison(name, "<", high)]
        for low, high in zip(highs[:-1].tolist(), lows[1:].tolist(), strict=True)
    ]
    cause = f"the runs have too few values of '{name}' to know it between them"
    levels = ", ".join(repr(value).removesuffix(".0") for value in values.tolist())
    remedy = f"declare these {len(values)} levels, as in {name}: [{levels}], or add runs between them"
    return Gap("coarse", [name], fraction, cause, remedy, 0, boxes)


def _some(levels: list[Any]) -> str:
    return ", ".join(map(shown, levels[:5])) + f" or {len(levels) - 5} more" * (len(levels) > 5)


def _between(values: Floats, others: NDArray[Any]) -> NDArray[np.int64]:
    """How many of the others lie below the sorted values, strictly between each two, and above them."""
    places = np.searchsorted(values, others)
    return np.bincount(places[values[places.clip(max=len(values) - 1)] != others], minlength=len(values) + 1)


def _two_way(boxes: list[Box], columns: Columns) -> Floats:
    flags = np.array([in_boxes([box], columns) for box in boxes], np.float32)
    return (flags @ flags.T).astype(float)
