"""The sections on what was run: designs, failures, cost and provenance."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from swathe.campaign.units import duration
from swathe.errors import counted
from swathe.models.series import CENSORED, SeriesOptions
from swathe.report.drawing import (
    COLOURS,
    MAX_LABELS,
    bars_of,
    bin_edges,
    draw_counts,
    draw_distribution,
    finish,
    measured,
    panels,
    short,
)
from swathe.report.page import Listing, Picture, Section, Table
from swathe.report.words import listed, percent
from swathe.space.columns import NO_FAIR_SAMPLE
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Parameter, as_text
from swathe.space.region import Space
from swathe.surrogates.features import is_named, on_log_scale

if TYPE_CHECKING:
    from swathe.design.coverage import Coverage

MAX_BARS = 25
MAX_HISTOGRAMS = 36
MAX_INPUTS = 50  # The tables' provenance lists all.


@dataclass(frozen=True)
class DesignFacts:
    name: str
    kind: str
    rows: int
    sample: Columns  # Of its rows.
    strength: str
    coverage: "Coverage | None"
    statuses: Counter[str]
    errors: Counter[tuple[str, str]]  # By status and message.
    seconds: float
    omissions: pd.DataFrame
    outputs: pd.DataFrame  # A sample of its runs.
    adaptive: bool = False


def only_of_its_runs(design: str) -> str:
    return f"What is shown here of '{design}' holds for those runs alone: {NO_FAIR_SAMPLE}."


def design_section(space: Space, designs: Sequence[DesignFacts]) -> Section:
    table = pd.DataFrame({"design": d.name, "kind": d.kind, "rows": d.rows} for d in designs)
    caption = "The designs."
    if any(d.coverage for d in designs):
        table["strength"] = [d.strength for d in designs]
        table["lower bound"] = [d.coverage.lower_bound if d.coverage else np.nan for d in designs]
        table["coverage"] = [np.floor(1000 * d.coverage.share) / 1000 if d.coverage else np.nan for d in designs]
        caption += (
            " Coverage is the share of valid combinations of that strength that the rows hold, and no design with fewer"
            " rows than the lower bound holds them all."
        )
    return Section("Designs", [], [Table(caption, table, ["coverage"]), _histograms(space, designs[: len(COLOURS)])])


def _histograms(space: Space, designs: Sequence[DesignFacts]) -> Picture:
    names = space.names[:MAX_HISTOGRAMS]
    axes = panels(len(names), 1.9, across=4)
    for panel, name in zip(axes, names, strict=True):
        draw_histograms(panel, space.parameters[name], {design.name: design.sample[name] for design in designs})
        panel.set_xlabel(measured(name))
    for panel in axes[::4]:
        panel.set_ylabel("% of rows")
    rest = f" (the first {len(names)} of {len(space.names)})" * (len(names) < len(space.names))
    return finish(
        axes,
        "designs",
        f"How each design spreads over each parameter{rest}. Constraints skew these.",
        bars_of(axes, names),
        folded=True,
    )


def draw_histograms(axes: Any, parameter: Parameter, values: Mapping[str, Any], bins: int = 15) -> None:
    if not isinstance(parameter, Continuous) and (is_named(parameter) or parameter.count <= 6):
        levels = parameter.values.tolist()[:MAX_BARS]
        places, edges = (
            {name: parameter.codes(sample) for name, sample in values.items()},
            np.arange(len(levels) + 1) - 0.5,
        )
        slant = 90 * (sum(len(as_text(level)) for level in levels) > 22)
        axes.set_xticks(range(len(levels)), [short(as_text(level), 12) for level in levels], rotation=slant)
    else:
        places, distinct = dict(values), np.unique(np.concatenate(list(values.values())))
        if isinstance(parameter, Continuous) and on_log_scale(parameter):
            edges = np.geomspace(distinct[0] * 0.999, distinct[-1] * 1.001, bins + 1)
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        elif isinstance(parameter, Continuous) or len(distinct) < 2:
            edges = bin_edges(distinct, bins)
        else:  # Equally many levels to a bar, or the bars would zigzag.
            gap, step = np.diff(distinct).min(), -(-len(distinct) // MAX_BARS)
            edges = np.append(distinct[: len(distinct) - step + 1 : step] - gap / 2, distinct[-1] + gap / 2)
    for number, (name, sample) in enumerate(places.items()):
        shares = 100 * np.histogram(sample, edges)[0] / len(sample)
        line = ["-", "--", ":", "-."][number % 4]
        axes.stairs(shares, edges, color=COLOURS[number], linestyle=line, linewidth=1.4, label=short(name))


def runs_section(designs: Sequence[DesignFacts], series: SeriesOptions) -> Section:
    designs = sorted(designs, key=lambda design: design.adaptive)  # The first stands for the space.
    table = pd.DataFrame({"design": d.name, "runs": d.statuses.total(), **d.statuses} for d in designs).fillna(0)
    table["core time"] = [duration(d.seconds) if d.seconds else "" for d in designs]
    statuses, seconds = sum((d.statuses for d in designs), Counter[str]()), sum(d.seconds for d in designs)
    runs, failed = statuses.total(), statuses.total() - statuses["ok"]
    cost = f" They took {duration(seconds)} of one core, {duration(seconds / runs)} a run." if seconds else ""
    answers = [
        f"{'The designs have' if len(designs) > 1 else 'The design has'} {counted(runs, 'run')} at "
        f"{counted(sum(d.rows for d in designs), 'setting')}{'' if failed else ', and none failed'}.{cost}"
    ]
    section = Section("Runs", answers, [Table("Runs by status.", table)])
    omissions = pd.concat({d.name: d.omissions for d in designs}, names=["design"]).reset_index(0)
    omissions = omissions[omissions["failed"] + omissions["no_value"] > 0].reset_index(drop=True)
    if failed:
        kinds = listed([f"{count:,} {status}" for status, count in statuses.items() if status != "ok"])
        answers.append(
            f"{counted(failed, 'run')} ({percent(failed / runs)}) failed: {kinds}. They are left out of every analysis."
            + _where_failures_lie(omissions)
        )
        errors = sum((d.errors for d in designs), Counter[tuple[str, str]]()).most_common(10)
        frame = pd.DataFrame([(count, *key) for key, count in errors], columns=["runs", "status", "error"])
        section.blocks.append(Table("The commonest failures. swathe replay runs one again in the foreground.", frame))
    if len(missing := omissions[omissions["no_value"] > 0]):
        worst = missing.loc[(missing["no_value"] / missing["runs"]).idxmax()]
        others = missing["output"].nunique() - 1
        answers.append(
            f"In {worst['design']}, {counted(worst['no_value'], 'run')} ({percent(worst['no_value'] / worst['runs'])}) "
            f"gave no value of {worst['output']}. {'With the failed runs, they' if worst['failed'] else 'They'} lie "
            f"{worst['where'] or 'in no clear region'}."
            + f" So it is with {counted(others, 'more output')}."
            * bool(others)
        )
    if len(omissions):
        caption = "Runs without a value of an output, because they failed or gave none, and where they lie."
        section.blocks.append(Table(caption, omissions.rename(columns={"no_value": "no value"})))
    for name, reduction in series.reduce.items():
        if reduction.within and name + CENSORED in (sample := designs[0].outputs) and sample[name + CENSORED].any():
            answers.append(
                f"In {percent(sample[name + CENSORED].mean())} of the runs of {designs[0].name}, {reduction.series} "
                f"never crosses {reduction.level:g} before step {reduction.within:,}. These are censored: "
                f"{name} counts them as {reduction.within:,}, so its mean is a lower bound."
            )
    section.blocks += [*_outputs(designs[0]), *(only_of_its_runs(d.name) for d in designs if d.adaptive)]
    return section


def _where_failures_lie(omissions: pd.DataFrame) -> str:
    """Only an output that every successful run has can show it."""
    telling = omissions[(omissions["no_value"] == 0) & (omissions["where"] != "")]
    if not len(telling):
        return ""
    worst = telling.loc[telling["failed"].idxmax()]
    return f" Those of {worst['design']} lie {worst['where']}."


def _outputs(design: DesignFacts) -> Iterator[Picture | Table]:
    outputs = design.outputs
    texts = [name for name in outputs if pd.api.types.infer_dtype(outputs[name].dropna()) == "string"]
    sampled = len(outputs) < design.statuses.total()
    runs = f"a sample of {len(outputs):,} runs of {design.name}" if sampled else f"the runs of {design.name}"
    if names := list(outputs.columns)[:MAX_HISTOGRAMS]:
        axes = panels(len(names), 2.3 if texts else 1.8, across=4)
        for panel, name in zip(axes, names, strict=True):
            if name in texts:
                draw_counts(panel, outputs[name])
            else:
                draw_distribution(panel, outputs[name].to_numpy(float, na_value=np.nan))
            panel.set_xlabel(measured(name))
        for panel in axes[::4]:
            panel.set_ylabel("% of runs")
        rest = f" (the first {len(names)} of {outputs.shape[1]})" * (len(names) < outputs.shape[1])
        yield finish(
            axes,
            "outputs",
            f"The outputs{rest} over {runs}, where they have a finite value or a label.",
            bars_of(axes, names),
        )
    rows = [
        (name, label, count, count / outputs[name].count())
        for name in texts
        for label, count in outputs[name].value_counts().head(MAX_LABELS).items()
    ]
    if rows:
        frame = pd.DataFrame(rows, columns=["output", "label", "runs", "share"])
        yield Table(f"The commonest labels of each text output over {runs}.", frame, ["share"])


def provenance_section(provenance: Mapping[str, Any]) -> Section:
    facts = {"swathe": provenance["swathe"], "report written": provenance["time"][:19].replace("T", " ") + " UTC"}
    if "model" in provenance:
        facts |= {"model": provenance["model"], "model fingerprint": provenance["fingerprint"]}
        facts |= {f"library {name}": version for name, version in provenance["libraries"].items()}
        facts |= {f"input {name}": content for name, content in list(provenance["inputs"].items())[:MAX_INPUTS]}
    section = Section(
        "Provenance", [], [Table("Versions.", pd.DataFrame(facts.items(), columns=["what", "version"]), folded=True)]
    )
    if accepted := provenance.get("accepted"):
        rows = [
            (a["accepted"], ", ".join(a["changed_files"]), a["reason"], a["user"], a["time"][:10]) for a in accepted
        ]
        frame = pd.DataFrame(rows, columns=["version", "changed files", "reason", "by", "on"])
        section.blocks.append(Table("Runs of these older versions of the model were accepted as current.", frame))
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(provenance["study"], text)
    section.blocks.append(Listing("The study.", text.getvalue()))
    return section
