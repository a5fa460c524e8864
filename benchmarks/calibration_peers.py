"""Other tools on a calibration task, with their defaults. Their CPU time includes the model's runs."""

import tempfile

import numpy as np
import pandas as pd
from scipy import stats


def frozen(given):
    if lognormal := given.get("lognormal"):
        return "lognorm", (lognormal["sdlog"], 0, np.exp(lognormal["meanlog"]))
    return "uniform", (given["min"], given["max"] - given["min"])


def with_pyabc(prior, model, observed, runs, draws):
    """Populations of 100, as in the benchmark's paper, and draws from the last one's kernel density."""
    import pyabc

    random = np.random.default_rng(0)
    abc = pyabc.ABCSMC(
        lambda params: model(dict(params), int(random.integers(2**31))),
        pyabc.Distribution(**{name: pyabc.RV(frozen(given)[0], *frozen(given)[1]) for name, given in prior.items()}),
        pyabc.AdaptivePNormDistance(),
        population_size=100,
        sampler=pyabc.SingleCoreSampler(),
    )
    with tempfile.TemporaryDirectory() as folder:
        abc.new(f"sqlite:///{folder}/abc.db", observed)
        particles, weights = abc.run(max_total_nr_simulations=runs).get_distribution()
    return pd.DataFrame(
        stats.gaussian_kde(particles.T, weights=weights).resample(draws, seed=0).T, columns=particles.columns
    )


def with_sbi(prior, model, observed, runs, draws):
    """Neural posterior estimation in two rounds."""
    import torch
    from sbi.inference import NPE
    from sbi.utils import BoxUniform, process_prior

    torch.manual_seed(0)
    torch.set_num_threads(1)
    table = pd.json_normalize(list(prior.values())).astype("float32")
    first, second = (torch.tensor(table[column].to_numpy()) for column in table)
    law = BoxUniform(first, second) if "min" in table else torch.distributions.LogNormal(first, second)
    proposal = law = process_prior(law if "min" in table else torch.distributions.Independent(law, 1))[0]
    inference, random = NPE(law, show_progress_bars=False), np.random.default_rng(0)
    for _ in range(2):
        thetas = proposal.sample((runs // 2,))
        outputs = [model(dict(zip(prior, row, strict=True)), int(random.integers(2**31))) for row in thetas.tolist()]
        inference.append_simulations(thetas, torch.tensor(pd.DataFrame(outputs).to_numpy("float32")), proposal).train()
        proposal = inference.build_posterior().set_default_x(torch.tensor([list(observed.values())]))
    return pd.DataFrame(proposal.sample((draws,)).numpy(), columns=list(prior))


PEERS = {"pyabc": with_pyabc, "sbi": with_sbi}
