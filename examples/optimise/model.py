"""An epidemic, and the cost of its cases and of the measures against it."""

import numpy as np

PEOPLE = 20_000


def epidemic(params, seed):
    random = np.random.default_rng(seed)
    susceptible, infected, cases = round(PEOPLE * (1 - params["vaccinated"])), 20, 0
    while infected:
        pressure = 0.5 * (1 - params["distancing"]) * infected / PEOPLE
        new = random.binomial(susceptible, 1 - np.exp(-pressure))
        susceptible, infected, cases = susceptible - new, infected + new - random.binomial(infected, 0.2), cases + new
    measures = params["vaccinated"] ** 2 + 2 * params["distancing"] ** 2
    return {"cases": cases, "cost": 3 * cases / PEOPLE + measures}
