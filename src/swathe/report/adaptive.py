"""The section on an adaptive design: where its runs went, and how its answer settled."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from swathe.adaptive.surfaces import HOLDS
from swathe.design.kinds import Adaptive
from swathe.report.adaptive_words import Tables, answers
from swathe.report.drawing import COLOURS, GREY, WIDTH, colour_key, finish, measured, panels, short
from swathe.report.page import Picture, Section, Table
from swathe.space.columns import OK, ROUND
from swathe.space.parameters import Continuous, Levels, written
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import on_log_scale

MAX_PAIRED = 4
UNCERTAINTIES = (
    "typical error",
    "share misjudged",
    "most that another setting may gain",
    "interval, as a share of the front",
)


def adaptive_section(space: Space, name: str, design: Adaptive, runs: pd.DataFrame, tables: Tables) -> Section:
    section = Section(f"Adaptive design: {name}", answers(space, name, design, runs, tables))
    if design.goal.objectives:
        caption = (
            "The chosen settings, with 95% intervals. A tie has the first row's value plus their fitted difference."
        )
        section.blocks += [*_front(name, design, tables["confirmation"]), Table(caption, tables["best"])]
    section.blocks += [_places(space, name, runs, tables), *_settling(name, design, tables["rounds"])]
    if design.goal.objectives:
        caption = "The fresh runs at each chosen setting, beside what the search expected of them."
        section.blocks.append(Table(caption, tables["confirmation"], folded=True))
    caption = "The answer after each round. Foreseen is the share of its runs that fell within their 95% forecasts."
    section.blocks.append(
        Table(caption, tables["rounds"].dropna(axis=1, how="all"), ["foreseen", "avoided"], folded=True)
    )
    return section


def _places(space: Space, name: str, runs: pd.DataFrame, tables: Tables) -> Picture:
    """In the parameters in which the later runs crowd the most."""
    spreads = {n: runs[n].rank(pct=True)[len(runs) // 2 :].std() for n in space.names}
    names = [n for n in space.names if n in sorted(spreads, key=spreads.__getitem__)[:MAX_PAIRED]]
    pairs, worked = list(combinations(names, 2)) or [(names[0], ROUND)], (runs["status"] == OK).to_numpy()
    axes = panels(len(pairs), 2.8 if len(pairs) > 1 else 4, across=3)
    for panel, pair in zip(axes, pairs, strict=True):
        x, y = (_along(space, n, runs, scattered=True) for n in pair)
        dots = panel.scatter(
            x[worked],
            y[worked],
            14,
            runs[ROUND][worked],
            cmap="viridis_r",
            vmin=1,
            vmax=max(2, runs[ROUND].max()),
            lw=0,
            rasterized=len(runs) > 500,
        )
        if not worked.all():
            panel.plot(x[~worked], y[~worked], "x", color=COLOURS[5], label="failed")
        if len(best := tables["best"]) and ROUND not in pair:
            for rows, style in ((best[best["fresh_runs"] == 0], "o"), (best[best["fresh_runs"] > 0], "*")):
                marks = {"ms": 12, "label": "chosen"} if style == "*" else {"ms": 8, "label": "ties"}
                panel.plot(
                    *(_along(space, n, rows) for n in pair), style, mfc="none", color=COLOURS[5], **marks
                ) if len(rows) else None
        if len(space.names) == 2 and all(isinstance(space.parameters[n], Continuous) for n in pair):
            _draw_boundary(panel, pair, tables["estimates"])
        for axis, each in zip((panel.xaxis, panel.yaxis), pair, strict=True):
            _label(axis, space, each)
    colour_key(axes[min(len(axes), 3) - 1], dots).set_label(ROUND)
    rest = f" These are the {len(names)} parameters in which they crowd most." * (len(names) < len(space.names))
    return finish(
        axes,
        f"adaptive_runs-{name}",
        f"Where the runs went, round by round.{rest}",
        runs[[*space.names, ROUND, "status"]],
    )


def _has_names(space: Space, name: str) -> bool:
    return isinstance(parameter := space.parameters.get(name), Levels) and parameter.kind != "number"


def _along(space: Space, name: str, table: pd.DataFrame, *, scattered: bool = False) -> np.ndarray:
    if not _has_names(space, name):
        return table[name].to_numpy(float)
    codes = space.policy(name).codes(to_columns(space, table)[name])
    return codes + scattered * np.random.default_rng(space.names.index(name)).uniform(-0.2, 0.2, len(table))


def _label(axis: Any, space: Space, name: str) -> None:
    axis.set_label_text(measured(name))
    if _has_names(space, name):
        levels = [short(written(level), 12) for level in space.policy(name).values]
        axis.set_ticks(range(len(levels)), levels, rotation=90 * (axis.axis_name == "x" and sum(map(len, levels)) > 22))
    elif name in space.parameters and on_log_scale(space.parameters[name]):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _draw_boundary(panel: Any, pair: tuple[str, ...], estimates: pd.DataFrame) -> None:
    if HOLDS in estimates and len(holds := estimates[estimates[HOLDS] > 0.5]):
        panel.plot(
            *(holds[name] for name in pair),
            "s",
            ms=2,
            color=GREY,
            alpha=0.5,
            mew=0,
            zorder=0,
            label="the condition holds",
        )


def _settling(name: str, design: Adaptive, rounds: pd.DataFrame) -> Iterator[Picture]:
    goal = design.goal
    if not (rounds["uncertainty"] > 0).any():
        return
    count = 1 + int(rounds["estimate"].notna().any())
    axes = panels(count, 2.6, width=min(WIDTH, 5.5 * count))
    if count == 2:
        axes[0].fill_between(rounds["runs"], rounds["low"], rounds["high"], color=COLOURS[0], alpha=0.25, lw=0)
        axes[0].plot(rounds["runs"], rounds["estimate"], "o-", color=COLOURS[0])
        axes[0].set(xlabel="runs", ylabel="share of the space" if goal.boundary else f"best {measured(goal.values[0])}")
    axes[-1].plot(rounds["runs"], rounds["uncertainty"], "o-", color=COLOURS[0])
    if design.until:
        axes[-1].axhline(design.until, color=GREY, linestyle="--", label="until")
    axes[-1].set(xlabel="runs", ylabel=UNCERTAINTIES[0 if goal.fit else 1 + len(goal.objectives)], ylim=(0, None))
    caption = "How the answer settled, as the fit judged it after each round. A band is a 95% interval."
    yield finish(axes, f"adaptive_rounds-{name}", caption, rounds)


def _front(name: str, design: Adaptive, fresh: pd.DataFrame) -> Iterator[Picture]:
    if len(texts := design.goal.values) == 2:
        [axes], (x, y) = panels(1, 3.6), (fresh[fresh["quantity"] == text] for text in texts)
        axes.hlines(y["mean"], x["low"], x["high"], color=COLOURS[0], linewidth=0.8)
        axes.vlines(x["mean"], y["low"], y["high"], color=COLOURS[0], linewidth=0.8)
        axes.plot(x["mean"], y["mean"], "o", color=COLOURS[0])
        axes.set(xlabel=measured(texts[0]), ylabel=measured(texts[1]))
        yield finish([axes], f"pareto_front-{name}", "The Pareto front on fresh seeds, with 95% intervals.", fresh)
