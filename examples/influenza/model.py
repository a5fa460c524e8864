"""Influenza in a boarding school: an SIR epidemic, seen through overdispersed counts of the boys in bed."""

import numpy as np
from scipy.integrate import odeint


def infected(beta: float, gamma: float, boys: int, days: int) -> np.ndarray:
    def slopes(state, day):
        infections = beta * state[0] * state[1] / boys
        return -infections, infections - gamma * state[1]

    return odeint(slopes, [boys - 1, 1], np.arange(days + 1))[:, 1].clip(1e-9)


def run(params: dict, seed: int) -> dict:
    means, size = infected(params["beta"], params["gamma"], params["boys"], params["days"]), 1 / params["dispersion"]
    return {"in_bed": np.random.default_rng(seed).negative_binomial(size, size / (size + means))}
