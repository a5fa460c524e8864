"""An outbreak in a town, simulated day by day. Replace this with your own model."""

import numpy as np

CONTACT_CUT = {"none": 0.0, "masks": 0.3, "closure": 0.6}


def run(params: dict, seed: int) -> dict:
    """Numbers and text in the result are outputs, and 1-D arrays are series."""
    random = np.random.default_rng(seed)
    people = params["population"]
    susceptible, infected, history = people - 10, 10, []
    for day in range(params["days"]):
        cut = CONTACT_CUT[params["response"]] if day >= params["response_day"] else 0.0
        risk = 1 - np.exp(-params["transmission"] * (1 - cut) * infected / people)
        new = random.binomial(susceptible, risk)
        susceptible -= new
        infected += new - random.binomial(infected, params["recovery"])
        history.append(infected)
    return {"attack_rate": 1 - susceptible / people, "peak": max(history), "infected": np.array(history)}
