"""The whole sensitivity analysis: tables of runs in, tables of results out."""

from collections.abc import Mapping

import pandas as pd

from swathe.bars import step_bar
from swathe.design.saltelli import Plan
from swathe.errors import SwatheError
from swathe.schema import at
from swathe.sensitivity.boundary import find_boundary
from swathe.sensitivity.evidence import Evidence
from swathe.sensitivity.indices import SERIES, Estimator
from swathe.sensitivity.options import SensitivityOptions
from swathe.sensitivity.spread import output_spread
from swathe.space.expressions import Name, parse
from swathe.space.region import Space
from swathe.surrogates import regimes, tipping
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.runs import RunReader, RunTable, Value

CONDITION = "condition: "  # Keeps a boundary's name apart from the outputs'.
MANY_SETTINGS = 50_000
COLUMNS = {
    "indices": "output parameter total total_low total_high first dgsm_l2 dgsm_l1",
    "fits": "output metamodel q2 noise_share noise_from derivatives_from settings note caveat",
    "candidates": "output metamodel q2 settings",
    "effects": "output parameter value mean low high",
    "interactions": "output parameter other second low high",
    "maps": "output parameter other value other_value mean",
    "regimes": f"output {regimes.COLUMNS}",
    "tipping": f"condition {tipping.COLUMNS}",
    "series_fits": "series steps q2 settings note caveat",
    "reduction": "output parameter value cost fixable",
    "boundaries": "boundary condition share formula balanced_accuracy low high x y curve note caveat",
    "boundary_points": "boundary across up holds",
    "uncertainty": "output design runs mean sd q05 median q95 note",
}
TEXTS = "output parameter design metamodel noise_from derivatives_from value boundary condition formula"
TEXTS += " x y curve note caveat other other_value example direction series"
OVER_TIME = ["series", "step", "parameter", "total", "total_low", "total_high"]


def analyse(
    space: Space,
    designs: Mapping[str, RunTable],
    options: SensitivityOptions,
    *,
    max_failed_share: float,
    plan: Plan | None = None,
    cores: int = 1,
    effects: bool = True,
) -> dict[str, pd.DataFrame]:
    """The first design is analysed, and any other is a baseline. `plan` is that of a Saltelli design's runs.

    Without `effects`, there are no curves, interactions or maps.
    """
    for table in designs.values():
        table.require_fair("indices")
    [(main, table), *_] = designs.items()
    if not (outputs := list(dict.fromkeys(options.outputs or table.outputs))):
        raise SwatheError(f"{table.source}: its runs have no output.")
    values = {output: Value(Name(output), "outputs", finite=True) for output in outputs}  # Infinity has no variance.
    values |= {CONDITION + name: Value(parse(text), f"boundaries.{name}") for name, text in options.boundaries.items()}
    values |= {SERIES + name: Value(1.0, "series") for name in table.series}  # It is missing where a run failed.
    reader = RunReader(space, values, max_failed_share)
    evidence = {
        name: Evidence(space, reader.read(name, runs), reader.omissions[name], runs.generated)
        for name, runs in designs.items()
    }
    with at(table.source):
        estimator = Estimator(evidence[main], options, plan, effects=effects)
    verdicts = {output: estimator.verdict(output, max_failed_share) for output in outputs}
    targets = {name: (output, label) for output in outputs for name, label in evidence[main].classes(output).items()}
    # Threads share the work of a few outputs. Many are worth the second that processes take to start.
    if (processes := min(cores, len(targets) // (1 if len(evidence[main].samples) > MANY_SETTINGS else 3))) > 1:
        from joblib import Parallel, delayed

        jobs = (
            delayed(estimator.tables)(*target, verdicts[target[0]], cores // processes) for target in targets.values()
        )
        results = Parallel(processes, return_as="generator")(jobs)
    else:
        results = (estimator.tables(output, label, verdicts[output], cores) for output, label in targets.values())

    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS} | {"uncertainty": output_spread(evidence, outputs)}
    for output, result in zip(targets, step_bar(results, "outputs", total=len(targets)), strict=True):
        for name, part in result.items():
            rows[name] += [row | {"output": output} for row in part]
    for name, text in options.boundaries.items():
        row, points = find_boundary(space, evidence[main].samples, CONDITION + name)
        remarks = [f"No run has {output} = {label}" for output, label, _ in reader.unseen_labels(CONDITION + name)]
        remarks += evidence[main].reservations(CONDITION + name, direct=bool(plan))
        rows["boundaries"].append(row | {"boundary": name, "condition": text, "caveat": ". ".join(remarks)})
        rows["boundary_points"] += [point | {"boundary": name} for point in points]
    for output in outputs:
        if not evidence[main].samples.labels(output) and (
            split := regimes.two_regimes(space, evidence[main].samples, output)
        ):
            rows["regimes"].append(split | {"output": output})
    conditions = {
        f"{name} ({text})" if name in targets else name: (CONDITION + name, None)
        for name, text in options.boundaries.items()
    } | targets
    rows["tipping"] = [
        row | {"condition": name} for name, of in conditions.items() for row in evidence[main].tipping(*of)
    ]
    courses = [pd.DataFrame(columns=OVER_TIME)]
    for name, blocks in table.series.items():
        course, row = estimator.over_time(name, blocks(), estimator.verdict(SERIES + name, max_failed_share), cores)
        courses, rows["series_fits"] = [*courses, course], [*rows["series_fits"], row]
    tables = {name: result_table(rows[name], columns, TEXTS) for name, columns in COLUMNS.items()}
    left_out = reader.left_out()
    return tables | {
        "over_time": pd.concat([part for part in courses if len(part)] or courses[:1], ignore_index=True)[OVER_TIME],
        "left_out": left_out[~left_out["output"].isin([SERIES + name for name in table.series])],
    }
