"""What the columns beside the parameters are for, as far as their names tell."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.files.tables import Sheet
from swathe.files.tables.behaviorspace import RUN_NUMBER, STEP
from swathe.space.columns import RUN_COLUMNS
from swathe.space.region import Space

NUMBERED = "(_?(id|no|nr|num|number|index|idx))"
SEED = rf"((random|rand|rng|run|sim|model|my|the)_?)?seed({NUMBERED}|_value)?|rng|random_state"
RUN = (
    rf"(run|sim|simulation|rep|repl|replicate|replication|replica|repetition|repeat|reali[sz]ation|experiment|batch|"
    rf"job|trial|iteration|iter){NUMBERED}?|(eval|task|sample|draw|member|chain|mcmc){NUMBERED}|siminputrow|{SEED}"
)
ITERATION = "iteration|iter|trial"  # A replicate to some, and a step to others.
BATCH = f"(experiment|batch|job){NUMBERED}?"  # These may hold many runs of one setting.
ROW_NUMBER = r"id|index|row|row_?names?|level_0|unnamed_\d+"
AGENT = "agent_?id|agent|who|unique_id|id"
STEP_COUNTER = rf"((time|sim|model)_?)?(step|tick){NUMBERED}?"
TIME_WORDS = (
    "t|(time|step|tick|timestep|day|week|month|year|hour|minute|date|generation|period|round|epoch|cycle|turn|frame)s?|"
    "gen|yr|datetime|timestamp|simtime|clock|zeit|schritt|jahr|temps|jour|année|tiempo|día|año|tempo|tijd|paso"
)
QUALIFIERS = "sim|simulation|simulated|model|current|elapsed|calendar|in|of|id|no|nr|num|number|index|idx|point|stamp"
UNITS = "s|ms|secs?|seconds?|mins?|h|hrs?|d"


def words(name: str) -> str:
    """`RunId`, `[run id]` and R's `X.run.id.` all give `run_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"^X\.", "", name))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, words(name)))


def names_time(name: str) -> bool:
    """`Time (days)` and `sim_year` do; `peak_time` and `infectious_period` do not."""
    telling = [word for word in words(name).split("_") if not re.fullmatch(f"{QUALIFIERS}|{UNITS}", word)]
    return bool(telling) and all(re.fullmatch(TIME_WORDS, word) for word in telling)


@dataclass
class Roles:
    labels: list[str]  # With the setting, these tell one run from another.
    clocks: list[str]  # Named like time, though each may be an output such as the time to extinction.
    others: list[str]  # The clocks, and whatever else could be an output.
    agent: str | None
    seed: str | None
    step: str | None  # The step column of BehaviorSpace or of Mesa.
    netlogo_run: str | None
    from_mesa: bool
    from_nlrx: bool


def roles_of(sheet: Sheet, space: Space, outputs: Collection[str]) -> Roles:
    parameters = {sheet.find(name) for name in [*space.names, *space.derived]}
    reserved = {sheet.find(name) for name in RUN_COLUMNS if name not in ("seed", "replicate")}
    spare = [name for name in sheet.names if name not in parameters | reserved]
    named = {sheet.find(name) for name in outputs}
    from_mesa = {"run_id", "step"} <= set(map(words, spare)) and "RunId" in spare
    step = sheet.find("Step" if from_mesa else STEP)
    # NetLogo's and Mesa's own columns come first; a reporter may be called anything.
    inputs = sheet.names[: sheet.names.index(step)] if step and not from_mesa else []
    labels = [
        name
        for name in spare
        if (name in inputs and is_named(name, rf"\w*seed{NUMBERED}?"))
        or (is_named(name, RUN) and (name not in named or name == "RunId") and _could_label(sheet, name))
    ]
    spare = [name for name in spare if name not in labels]
    agent = next((name for pattern in AGENT.split("|") for name in spare if is_named(name, pattern)), None)
    if agent and is_named(agent, "id") and all(is_named(name, ITERATION) for name in labels):
        numbers_rows = codes_of(sheet, agent).max() + 1 == len(sheet)
        labels, agent = labels if numbers_rows else [*labels, agent], None
    others = [name for name in spare if not _is_row_number(sheet, name)]
    clocks = [name for name in others if names_time(name)]
    seeds = [name for name in labels if "seed" in words(name) or is_named(name, SEED)]
    return Roles(
        labels=labels,
        clocks=[step] if step else sorted(clocks, key=lambda name: not is_named(name, STEP_COUNTER)),
        others=others,
        agent=agent,
        seed=sheet.find("seed") if sheet.find("seed") in seeds else next(iter(seeds), None),
        step=step,
        netlogo_run=sheet.find(RUN_NUMBER),
        from_mesa=from_mesa,
        from_nlrx=any(is_named(name, "siminputrow") for name in labels),
    )


def _could_label(sheet: Sheet, name: str) -> bool:
    """A measured `rep` or `sim` has fractions. So may a seed."""
    return is_named(name, f"{SEED}|replicate") or not np.nan_to_num(np.modf(sheet.lenient_numbers(name)[0])[0]).any()


def _is_row_number(sheet: Sheet, name: str) -> bool:
    if is_named(name, "index|row|id"):
        return _could_label(sheet, name)
    if is_named(name, ROW_NUMBER):
        return True
    if not re.fullmatch(r"X(\.\d+)?|\.\.\.\d+|V1|H1|Column1", name) or name not in sheet.names[:2]:
        return False
    numbers = sheet.lenient_numbers(name)[0]  # R's row names, which filtering and sorting leave distinct.
    return bool((numbers % 1 == 0).all() and pd.Index(numbers).is_unique)


def codes_of(sheet: Sheet, name: str) -> NDArray[np.int64]:
    """Equal numbers for equal cells."""
    column = sheet.column(name)
    return pd.factorize(sheet.texts(name) if column.dtype == object else column, use_na_sentinel=False)[0]


def combined(*codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each combination, in the order of first appearance."""
    total = codes[0]
    for more in codes[1:]:
        total = pd.factorize(total * (more.max(initial=0) + 1) + more)[0]
    return total
