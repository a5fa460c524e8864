"""Where in the space each class of an outcome prevails, and where a threshold outcome tips."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from swathe.prediction.targets import Prediction, Target
from swathe.space.expressions import Columns
from swathe.space.parameters import as_text, written
from swathe.surrogates.averages import MAP_SIDE, MAX_UNSUPPORTED, Averages
from swathe.surrogates.features import Floats
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Samples
from swathe.surrogates.support import Support
from swathe.surrogates.tipping import independent_cases, tipping_points


def phase_maps(
    targets: Sequence[Target],
    support: Support,
    ask: Callable[[Columns], dict[str, Prediction]],
    importances: Mapping[str, Mapping[str, float]],
    training: Samples,
) -> Iterator[Row]:
    """Over the two parameters that each outcome turns on most, the likeliest class when the others vary."""
    ends = np.cumsum([len(target.classes) for target in targets])

    def probabilities(columns: Columns) -> Floats:
        answers = ask(columns)
        return np.column_stack(
            [*(np.asarray(answers[target.name].probabilities) for target in targets), ~support.supports(columns)]
        )

    averages, leaders = Averages(support.space, probabilities, training.columns, {}), {}
    for target, end in zip(targets, ends, strict=True):
        ranking = list(averages.ranking(importances[target.name], slice(end - len(target.classes), end)))
        leaders[target.name] = tuple(name for name in averages.axes.names if name in ranking[:2])
    for names in dict.fromkeys(leaders.values()):
        if len(names) == 2:
            cells, means = averages.over_pair(*names)
        else:
            cells = {names[0]: averages.grid(names[0], 4 * MAP_SIDE)}
            means = averages.at(cells, 32).mean
        for target, chances in zip(targets, np.hsplit(means, ends), strict=False):
            for cell in range(len(means)) if leaders[target.name] == names else ():
                row: Row = {"outcome": target.name}
                for (key, value), name in zip((("parameter", "value"), ("other", "other_value")), names, strict=False):
                    row |= {key: name, value: written(cells[name][cell])}
                if means[cell, -1] < MAX_UNSUPPORTED:
                    row |= {
                        "class": as_text(target.classes[chances[cell].argmax()]),
                        "probability": min(1, chances[cell].max()),
                    }
                yield row


def tipping(target: Target, support: Support, training: Samples) -> Iterator[Row]:
    """For an outcome with two classes, where the second becomes the commoner."""
    usable, labels = target.truth(training)
    columns = training.take(usable).columns
    for row in tipping_points(support.space, columns, labels.astype(float), independent_cases(support.space, columns)):
        yield row | {"outcome": target.name, "class": as_text(target.classes[1])}
