"""What an adaptive design found, in sentences."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from swathe.adaptive.rounds import FORESEEN, has_settled
from swathe.adaptive.surfaces import JUDGED_BY
from swathe.adaptive.ties import BETTER
from swathe.design.kinds import Adaptive
from swathe.errors import counted
from swathe.report.words import listed, number, percent
from swathe.space.parameters import Continuous, Levels, written
from swathe.space.region import Space
from swathe.surrogates.features import with_last_shares

Tables = Mapping[str, pd.DataFrame]
AT_THE_END = 0.002  # Of a parameter's distribution.
FALLING = 0.85  # The ratio of two uncertainties below which the later counts as smaller.
HALFWAY = (0.3, 0.4, 0.5, 0.6, 0.7)  # Fractions of the runs. The median over them is proof against one odd round.


def answers(space: Space, name: str, design: Adaptive, runs: pd.DataFrame, tables: Tables) -> list[str]:
    goal, last = design.goal, tables["rounds"].iloc[-1]
    if goal.fit:
        sentences = [_fit(goal.fit, last["uncertainty"], tables["estimates"])]
    elif goal.boundary:
        sentences = [_boundary(goal.boundary, last, tables["estimates"])]
    else:
        sentences = list((_best if len(goal.objectives) == 1 else _front)(space, design, tables))
    for parameter, levels in _untried(space, runs, tables["warm_start"]):
        sentences.append(
            f"No run had {parameter} = {listed(levels, 'or', most=5)}, so nothing is known of that; raise 'runs'."
        )
    return [*sentences, " ".join([*_spending(name, design, runs, tables["rounds"]), *_outlook(design, tables)])]


def _untried(space: Space, *tables: pd.DataFrame) -> Iterator[tuple[str, list[str]]]:
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Levels) and parameter.kind != "number":
            tried = {written(value) for table in tables for value in table[name]}
            if untried := [text for text in map(written, parameter.levels) if text not in tried]:
                yield name, untried


def _fit(text: str, error: float, estimates: pd.DataFrame) -> str:
    if np.isnan(error):
        return f"Every run gave the same value of {text}."
    low, high = estimates["mean"].min(), estimates["mean"].max()
    return (
        f"The mean of {text} goes from about {number(low, high - low)} to {number(high, high - low)}. By the fit's own "
        f"reckoning, its typical error over the space is at most about {error:.2g}."
    )


def _boundary(text: str, last: pd.Series, estimates: pd.DataFrame) -> str:
    sense = "on average over seeds" if estimates[JUDGED_BY].iloc[0] == "the mean" else "in most runs"
    where = "the part of the space where runs give a value" if last["avoided"] else "the space"
    return (
        f"{text} holds, {sense}, in {percent(round(last['estimate'], 4))} of {where} (95% interval "
        f"{percent(round(last['low'], 4))} to {percent(round(last['high'], 4))}). By the fit's own reckoning, it puts "
        f"up to {percent(min(last['uncertainty'], 1))} of the settings on the wrong side of the boundary."
    )


def _setting(space: Space, row: pd.Series) -> str:
    values = []
    for name, parameter in with_last_shares(space).parameters.items():
        value = row[name]
        if isinstance(parameter, Continuous):
            span = np.ptp(parameter.quantile(np.array([0.25, 0.75])))
            value = number(value, min(span, abs(value)) / 10 if parameter.shape == "log" else span / 10)
        values.append(f"{name} = {written(value)}")
    return listed(values, most=10)


def _best(space: Space, design: Adaptive, tables: Tables) -> Iterator[str]:
    [(text, sign)], best, fresh = design.goal.objectives, tables["best"].astype(object), tables["confirmation"]
    first, limits = best.iloc[0], f", keeping {listed(design.goal.limits)}," * bool(design.goal.limits)
    span, place = max(first["high"] - first["low"], 1e-4 * abs(first["mean"])), _setting(space, first)
    sentence = f"The {'lowest' if sign > 0 else 'highest'} mean of {text}{limits} was found at {place}."
    if first["note"]:
        sentence = (
            f"The search for the {'lowest' if sign > 0 else 'highest'} {text} ended at {place}, but {first['note']}."
        )
    if first["fresh_runs"]:
        sentence += (
            f" There, {counted(first['fresh_runs'], 'run')} on fresh seeds gave {number(first['mean'], span)} (95% "
            f"interval {number(first['low'], span)} to {number(first['high'], span)})."
        )
    yield sentence
    yield from _doubts(fresh)
    if first["note"]:
        return
    if len(best) > 1:
        yield (
            f"Several settings tie: the runs cannot tell it from {counted(len(best) - 1, 'other')} well apart from it, "
            f"{'such as' if len(best) > 2 else 'which is'} {_setting(space, best.iloc[1])}."
        )
    ends = {
        n: p.quantile(np.array([AT_THE_END, 1 - AT_THE_END]))
        for n, p in space.parameters.items()
        if isinstance(p, Continuous) and space.unit_of(n) == n  # A share's range cannot be widened.
    }
    if outermost := [n for n, (low, high) in ends.items() if (best[n] < low).all() or (best[n] > high).all()]:
        yield f"It is at an end of the range of {listed(outermost, most=5)}, so a wider range may hold a better one."


def _doubts(fresh: pd.DataFrame) -> Iterator[str]:
    if doubtful := list(fresh.loc[fresh["kept"] == "within noise", "quantity"].unique()):
        yield f"The fresh runs are too few to show by themselves that {listed(doubtful)} holds; that rests on the fit."
    for row in fresh[fresh["surprising"] > 0].drop_duplicates("quantity").itertuples():
        expected, mean = (number(value, abs(row.expected - row.mean)) for value in (row.expected, row.mean))
        yield (
            f"For {row.quantity} the search expected {expected}, and the fresh runs, with a mean of {mean}, do not "
            "bear it out. Its fit is poor there, and another setting may be better; raise 'runs', and drop any 'until'."
        )


def _front(space: Space, design: Adaptive, tables: Tables) -> Iterator[str]:
    texts, fresh, best = design.goal.values, tables["confirmation"], tables["best"]
    means = fresh.pivot(index="row", columns="quantity", values="mean")[texts]
    spans = (means.max() - means.min()) / 10
    first, last = (listed([f"{t} = {number(means[t].iloc[row], spans[t])}" for t in texts]) for row in (0, -1))
    if (best["note"] != "").all():
        yield f"The search for the Pareto front of {listed(texts)} found no sound setting: {best['note'].iloc[0]}."
        return
    if len(best) == 1 or first == last:
        place = _setting(space, best.astype(object).iloc[0])
        yield f"One setting seems best for both {listed(texts)}: {place}. It gives {first}."
    else:
        yield (
            f"{listed(texts)} trade off. {counted(len(best), 'setting')} span their Pareto front, from {first} at one "
            f"end to {last} at the other, as measured on fresh seeds."
        )
    for note, count in best.loc[best["note"] != "", "note"].value_counts().items():
        yield f"For {count} of them, {note}."
    yield from _doubts(fresh)


def _spending(name: str, design: Adaptive, runs: pd.DataFrame, rounds: pd.DataFrame) -> Iterator[str]:
    warm = int(rounds["warm_runs"].iloc[-1])
    yield (
        f"'{name}' made {counted(len(runs), 'run')} in {counted(runs['round'].max(), 'round')}"
        f"{f', and learnt from {warm:,} that were already stored' * bool(warm)}."
    )
    last = rounds.iloc[-1]
    if last["no_value"]:
        yield f"In the search, {counted(last['no_value'], 'run')} failed or gave no finite value."
    if last["avoided"]:
        yield f"It kept out of about {last['avoided']:.0%} of the space for that, and says nothing of those settings."
    if last["erratic"]:
        yield "Rare extreme runs dominate the mean, so it takes many runs to tell settings apart."
    if design.until and has_settled(rounds, design.until):
        stopped = ", and stopped" * (len(runs) < design.runs)
        yield f"It reached the precision of {design.until:g} that 'until' asks for{stopped}."
    elif design.until:
        yield f"The budget ran out before it had kept to the precision of {design.until:g} while the runs doubled."


def _outlook(design: Adaptive, tables: Tables) -> Iterator[str]:
    """From how the uncertainty fell over the last doubling of the runs, however they were cut into rounds."""
    rounds, goal = tables["rounds"], design.goal
    if goal.objectives and (tables["confirmation"]["surprising"].any() or BETTER in list(tables["best"]["note"])):
        return  # The fit's reckoning has been refuted, or is of another setting.
    known = rounds.dropna(subset="uncertainty")
    if np.isnan(now := rounds["uncertainty"].iloc[-1]):
        yield "The runs cannot show how far to trust this; more runs, or other ranges, may find what they have not."
        return
    if not now:
        yield "By the fit's own reckoning the answer is settled, and more runs would not help."
        return
    if len(goal.objectives) == 1:
        yield (
            f"By the fit's own reckoning, no setting is likely to be better by more than {now:.2g}, unless in a narrow "
            "spot that no run came near."
        )
    by_run = rounds["foreseen"].repeat(np.diff(rounds["runs"], prepend=0).astype(int))
    if (coverage := by_run.iloc[len(by_run) // 2 :].mean()) < FORESEEN + 0.1:
        yield (
            f"Only {coverage:.0%} of the later runs fell within the 95% intervals foreseen for them, so the fit is "
            "surer than it should be, and more runs would help."
        )
        return
    progress = (totals := known["runs"] + known["warm_runs"]) / totals.iloc[-1]
    if progress.iloc[0] > 0.6:
        yield "The earlier rounds give nothing to judge by, but more runs would probably help."
    elif now < FALLING * (before := np.median(np.interp(HALFWAY, progress, known["uncertainty"]))):
        shown = percent if goal.boundary else "{:.2g}".format
        yield (
            f"Since about half of the runs were made, the uncertainty has fallen from {shown(before)} to {shown(now)}, "
            "so more runs would probably cut it further. "
            + ("Lowering 'until'" if has_settled(rounds, design.until) else "Raising 'runs'")
            + " goes on from here."
        )
    else:
        yield "The last half of the runs hardly cut the uncertainty, so a few more runs would help little."
