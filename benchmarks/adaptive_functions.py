"""Noisy functions of the unit cube for adaptive designs. The method was developed on PRACTICE and scored on TEST."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, sqrt
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import qmc


class Function(NamedTuple):
    mean: Callable  # Of an array with a row for each parameter.
    dimensions: int
    noise: float | Callable | None = 0.1  # A share of the mean's deviation; a deviation by setting; None for 0 or 1.
    above: float = 0.3  # The share of the cube that lies above the boundary.

    def run(self, points, random):
        mean = self.mean(points.T)
        if self.noise is None:
            return 1.0 * (random.random(len(points)) < mean)
        deviation = self.noise(points.T) if callable(self.noise) else self.noise * truth(self)[1].std()
        return mean + deviation * random.normal(size=len(points))

    @property
    def level(self):
        return 0.5 if self.noise is None else float(np.quantile(truth(self)[1], 1 - self.above))


@cache
def truth(function):
    points = qmc.Sobol(function.dimensions, seed=99).random(2**13)
    return points, function.mean(points.T)


@cache
def minimum(function):
    points, means = truth(function)
    starts, box = points[np.argsort(means)[:40]], [(0, 1)] * function.dimensions
    return min(minimize(lambda x: function.mean(x[:, None])[0], start, bounds=box).fun for start in starts)


def within(low, high, function):
    return lambda x: function(np.reshape(low, (-1, 1)) + np.reshape(np.subtract(high, low), (-1, 1)) * x)


def wells(rates, centres):
    rates, centres = np.array(rates)[..., None], np.array(centres)[..., None] / 1e4
    return lambda x: -np.array([1, 1.2, 3, 3.2]) @ exp(-(rates * (x - centres) ** 2).sum(axis=1))


def peak(x, centre, width):
    return exp(-((x - np.reshape(centre, (-1, 1))) ** 2).sum(axis=0) / (2 * width**2))


def counted(x):
    return np.arange(1, len(x) + 1)[:, None]


hartmann3 = wells(
    [[3, 10, 30], [0.1, 10, 35]] * 2, [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
)
hartmann6 = wells(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)
branin = within([-5, 0], [10, 15], lambda x: (x[1] - 0.1292 * x[0] ** 2 + 1.5915 * x[0] - 6) ** 2 + 9.602 * cos(x[0]))
rosenbrock = within(-2, 2, lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(axis=0))
ackley = within(-4, 6, lambda x: -20 * exp(-0.2 * sqrt((x**2).mean(axis=0))) - exp(cos(2 * pi * x).mean(axis=0)))
camel = within(
    [-2, -1],
    [2, 1],
    lambda x: (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + (4 * x[1] ** 2 - 4) * x[1] ** 2,
)
himmelblau = within(-5, 5, lambda x: (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2)
styblinski = within(-5, 5, lambda x: (x**4 - 16 * x**2 + 5 * x).sum(axis=0) / 2)
michalewicz = within(0, pi, lambda x: -(sin(x) * sin(counted(x) * x**2 / pi) ** 10).sum(axis=0))
alpine = within(0, 10, lambda x: -(sqrt(x) * sin(x)).prod(axis=0))
trid = within(-25, 25, lambda x: ((x - 1) ** 2).sum(axis=0) - (x[1:] * x[:-1]).sum(axis=0))
dixon = within(-2, 3, lambda x: (x[0] - 1) ** 2 + (counted(x)[1:] * (2 * x[1:] ** 2 - x[:-1]) ** 2).sum(axis=0))
ishigami = within(-pi, pi, lambda x: sin(x[0]) + 7 * sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * sin(x[0]))


def levy(x):
    w = 1 + (20 * x - 11) / 4
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * sin(pi * w[:-1] + 1) ** 2)).sum(axis=0)
    return sin(pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


def friedman(x):
    return 10 * sin(pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def park(x):
    return 2 / 3 * exp(x[0] + x[1]) - x[3] * sin(x[2]) + x[2]


def circuit(x):
    lower, upper, feedback, first, second, gain = within(
        [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300], lambda values: values
    )(x)
    load = gain * (second + 9)
    total = (12 * upper / (lower + upper) + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / first
    return total / (load + feedback)


def attack_rate(x):
    """The final size of an epidemic, which is 0 below its threshold."""
    number, size = (0.1 + 0.9 * x[0]) / (0.2 + 0.6 * x[1]) * (1 - 0.6 * x[2:].sum(axis=0)), 1.0
    for _ in range(200):
        size = 1 - exp(-number * size)
    return size


def bowl(x):
    return (counted(x) * (x - 0.3 - 0.05 * counted(x)) ** 2).sum(axis=0)


def waves(x):
    return sin(5 * x + counted(x)).sum(axis=0) + 2 * x[0] * x[-1]


def cliff(x):
    return expit(25 * (x[0] - 0.35 - 0.3 * x[1:].mean(axis=0) ** 2))


PRACTICE = {
    "minimise": {
        "Branin": Function(branin, 2, 0.05),
        "Hartmann 3": Function(hartmann3, 3),
        "Rosenbrock": Function(rosenbrock, 4, 0.02),
        "Ackley": Function(ackley, 5),
        "bowl": Function(bowl, 6, lambda x: 0.05 + 0.3 * bowl(x)),
        "waves": Function(waves, 5, 0.2),
        "two wells": Function(lambda x: -peak(x, 0.25, 0.3) - 1.4 * peak(x, [0.8, 0.7, 0.2, 0.75], 0.17), 4),
        "chance": Function(lambda x: 0.9 - 0.8 * peak(x, [0.3, 0.7], 0.2), 2, None),
    },
    "boundary": {
        "Branin": Function(branin, 2),
        "cliff": Function(cliff, 2, 0.2, 0.5),
        "Hartmann 3": Function(hartmann3, 3, 0.1, 0.7),
        "ball": Function(bowl, 4, 0.2, 0.8),
        "waves": Function(waves, 5),
        "Rosenbrock": Function(rosenbrock, 3, 0.03, 0.7),
        "chance": Function(lambda x: expit(12 * (x[0] + x[1] * x[2] - 0.8)), 3, None),
    },
    "fit": {
        "cliff": Function(cliff, 2, 0.05),
        "spike": Function(lambda x: x[0] + 3 * peak(x, [0.7, 0.3], 0.08), 2, 0.05),
        "loud corner": Function(waves, 2, lambda x: 0.03 + 1.5 * peak(x, 0.9, 0.2)),
        "loud side": Function(waves, 3, lambda x: 0.02 * exp(4 * x[0])),
        "growth": Function(lambda x: exp(3 * x.sum(axis=0) - 6), 3, lambda x: 0.2 * exp(3 * x.sum(axis=0) - 6)),
        "Hartmann 3": Function(hartmann3, 3, 0.05),
        "even waves": Function(waves, 5, 0.2),
        "even Branin": Function(branin, 2, 0.2),
    },
}
TEST = {
    "minimise": {
        "six-hump camel": Function(camel, 2),
        "Michalewicz": Function(michalewicz, 3),
        "Alpine": Function(alpine, 3),
        "Dixon-Price": Function(dixon, 3, 0.02),
        "Levy": Function(levy, 4, 0.05),
        "Styblinski-Tang": Function(styblinski, 4),
        "Trid": Function(trid, 5, lambda x: 10 + 80 * x[0]),
        "Hartmann 6": Function(hartmann6, 6, 0.2),
    },
    "boundary": {
        "Himmelblau": Function(himmelblau, 2, 0.1, 0.6),
        "six-hump camel": Function(camel, 2, 0.15, 0.7),
        "ring": Function(lambda x: expit(8 - 60 * abs(np.hypot(x[0] - 0.3, x[1] - 0.4) - 0.4)), 2, None),
        "Ishigami": Function(ishigami, 3),
        "attack rate": Function(attack_rate, 3, lambda x: 0.02 + 0.1 * attack_rate(x) ** 0.5, 0.2),
        "Park": Function(park, 4, 0.2),
        "Friedman": Function(friedman, 5),
        "circuit": Function(circuit, 6, 0.15, 0.15),
    },
    "fit": {
        "motorcycle": Function(
            lambda x: -sin(14 * x[0]) * peak(x, 0.45, 0.13), 1, lambda x: 0.02 + 0.35 * peak(x, 0.5, 0.12)
        ),
        "Gramacy-Lee": Function(within(-2, 6, lambda x: x[0] * exp(-(x**2).sum(axis=0))), 2, 0.03),
        "attack rate": Function(attack_rate, 2, lambda x: 0.005 + 0.3 * exp(-((attack_rate(x) - 0.4) ** 2) / 0.06)),
        "loud camel": Function(camel, 2, lambda x: 0.03 + 2 * x[1] ** 6),
        "corner peak": Function(lambda x: (1 + (counted(x) * x).sum(axis=0) / 2) ** -4.0, 3, 0.03),
        "ridge": Function(lambda x: np.tanh(12 * (x[0] + x[1] * x[2] - 0.9)), 3, 0.05),
        "loud Park": Function(park, 4, lambda x: 0.02 + 1.2 * (x[0] * x[3]) ** 2),
        "hill": Function(lambda x: 0.3 * x[3] + 2 * peak(x, [0.2, 0.8, 0.3, 0.6], 0.2), 4, 0.05),
        "even Friedman": Function(friedman, 5),
        "even circuit": Function(circuit, 6),
    },
}
