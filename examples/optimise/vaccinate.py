"""Find the cheapest mix of vaccination and distancing with SciPy: python vaccinate.py

Stop it at any moment and start it again. The optimiser is seeded, so it asks for the same settings in the same order,
and gets those that were already run from the store.
"""

import pandas as pd
from model import epidemic
from scipy.optimize import differential_evolution

import swathe

share = {"min": 0, "max": 0.9}
campaign = swathe.Campaign({"model": epidemic, "parameters": {"vaccinated": share, "distancing": share}})


def mean_costs(points):
    """A whole generation in one call, which keeps every core busy."""
    runs = campaign.evaluate(pd.DataFrame(points.T, columns=["vaccinated", "distancing"]), replicates=8)
    return runs["cost"].to_numpy().reshape(-1, 8).mean(axis=1)


best = differential_evolution(
    mean_costs, [(0, 0.9)] * 2, rng=1, vectorized=True, updating="deferred", polish=False, maxiter=20, tol=0
)
print(f"Vaccinate {best.x[0]:.0%} and cut contacts by {best.x[1]:.0%}, at a cost of {best.fun:.3f}.")
