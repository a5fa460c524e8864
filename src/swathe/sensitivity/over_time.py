"""Total indices at each step of a series. One metamodel of its principal components serves all the steps."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from swathe.design.saltelli import Plan
from swathe.design.sampled import take
from swathe.errors import counted
from swathe.models.series import courses_in, values_at
from swathe.sensitivity.evidence import NoIndices
from swathe.sensitivity.metamodel import POOR_FIT, Metamodel
from swathe.sensitivity.sobol import BLOCKS, intervals
from swathe.space.keys import setting_keys
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats
from swathe.surrogates.samples import Response, Samples

MAX_STEPS, MAX_COMPONENTS, PLAN_ROWS = 2000, 24, 2048
UNEXPLAINED = 0.001


class Course(NamedTuple):
    """A series' mean at each setting, with a target for each step, standardised."""

    response: Response
    steps: np.ndarray
    remarks: list[str]


def read_course(space: Space, name: str, blocks: Iterable[pd.DataFrame], training: Samples) -> Course:
    """Only the steps that every run reaches, since those that go on are no fair sample."""
    runs: dict[int, list[Floats]] = {}
    steps, last_steps = np.arange(0), set[float]()
    for block in blocks:
        places = pd.Index(training.keys).get_indexer(setting_keys(to_columns(space, block)))
        given = (places >= 0) & block[name].notna().to_numpy()
        for place, (values, run_steps) in zip(places[given], courses_in(block[given], name), strict=True):
            if not len(values):
                raise NoIndices("some runs give no value of it")
            steps = steps if len(steps) else np.unique(run_steps[:: len(values) // MAX_STEPS + 1])
            last_steps.add(run_steps[-1])
            runs.setdefault(place, []).append(values_at(values, run_steps, steps))
    if not runs or not len(steps := steps[steps <= min(last_steps)]):
        raise NoIndices("some runs give no value of it")
    places = np.array(sorted(runs))
    stacks = [np.array([values[: len(steps)] for values in runs[place]]) for place in places]
    with np.errstate(all="ignore"):
        scale = np.max([np.abs(stack).max(axis=0) for stack in stacks], axis=0)
        means = np.array([(stack / scale).mean(axis=0) for stack in stacks])
        varied = np.ptp(means, axis=0) > 1e-12
        means, unit = means[:, varied], means[:, varied].std(axis=0)
        squares = np.array([(stack / scale)[:, varied].var(axis=0) for stack in stacks]) / unit**2
        counts = np.array(list(map(len, stacks)))
        variances = squares * (counts / (counts - 1))[:, None]
    if not varied.any():
        raise NoIndices("at each step, its mean is the same at every setting or some run has no value")
    remarks = [f"Some runs end at step {min(last_steps):,.10g}, so later steps have no indices"] * (len(last_steps) > 1)
    if gaps := np.count_nonzero(~np.isfinite(scale)):
        remarks.append(f"Some run has no value at {counted(gaps, 'step')}, and those have no indices")
    standard = (means - means.mean(axis=0)) / unit
    return Course(
        Response(take(training.columns, places), training.keys[places], standard, variances, counts),
        steps[varied],
        remarks,
    )


def indices_over_time(
    space: Space, course: Course, plan: Plan, metamodel_of: Callable[[Response], Metamodel]
) -> tuple[pd.DataFrame, Floats]:
    """A row for each step and unit, and each step's Q2. A step that is poorly fitted has no indices."""
    response = course.response
    repeated = response.counts > 1
    noise = response.variances[repeated].mean(axis=0) if repeated.any() else np.zeros(len(course.steps))
    blur, loadings = noise * (1 / response.counts).mean(), _components(response.means, response.blur)
    scores, spread = response.means @ loadings.T, response.variances @ (loadings**2).T
    fitted = metamodel_of(Response(response.columns, response.keys, scores, spread, response.counts))
    rows = pd.Index(response.keys).get_indexer(setting_keys(fitted.tested))
    observed, exact = response.means[rows], fitted.validation is None
    errors = observed - (fitted.observed - fitted.errors * (not exact)) @ loadings
    errors = np.hypot(errors, np.sqrt(blur)) if exact else errors
    q2 = 1 - ((errors**2).mean(axis=0) - blur).clip(0) / (1 - blur).clip(1e-9)
    q2 = np.where(blur < (0.5 if exact else 0.8), q2, 0)

    plan = plan._replace(quantiles=plan.quantiles[:PLAN_ROWS])
    values = fitted.mean(plan.columns(space)).reshape(*plan.quantiles.shape[:2], -1)

    def by_step(changes: Floats) -> Floats:
        return (loadings * (changes.T @ changes @ loadings)).sum(axis=0) / len(changes)

    points = values[:, :2].reshape(-1, len(loadings))
    variance = by_step(points - points.mean(axis=0))
    halved = [
        [by_step(part[:, total] - part[:, 0]) / 2 for total, _ in plan.variants.values()]
        for part in np.split(values, BLOCKS)
    ]
    if exact:  # The noise of the means, as far as the components hold it, is no effect.
        kept = (loadings * ((loadings * blur) @ loadings.T @ loadings)).sum(axis=0)
        blocks = space.block_keys(plan.columns(space)).reshape(len(values), -1)
        apart = np.array([(blocks[:, total] != blocks[:, 0]).mean() for total, _ in plan.variants.values()])
        halved, variance = halved - apart[:, None] * kept, variance - kept
    totals = np.array(halved) / variance.clip(1e-9)
    table = intervals(
        totals.mean(axis=0), totals, variance.clip(1e-9), fitted._replace(observed=observed, errors=errors), blur
    )
    table[..., (q2 < POOR_FIT) | (variance > 10)] = np.nan
    index = pd.MultiIndex.from_product([course.steps, plan.variants], names=["step", "parameter"])
    return pd.DataFrame(table.T.reshape(-1, 3), index, ["total", "total_low", "total_high"]).reset_index(), q2


def _components(means: Floats, blur: float) -> Floats:
    """A row of loadings for each, as many as hold nearly all of the variance that is not noise."""
    narrow = means if means.shape[1] <= len(means) else means.T
    sizes, directions = (part[..., ::-1] for part in np.linalg.eigh(narrow.T @ narrow))
    count = min(
        MAX_COMPONENTS, len(sizes), 1 + int((sizes.cumsum() < (1 - UNEXPLAINED - blur / 4) * sizes.sum()).sum())
    )
    return (directions[:, :count] if narrow is means else narrow @ directions[:, :count] / np.sqrt(sizes[:count])).T
