"""Four network models that are not swathe's, and bugs that parallelising or optimising them might bring.

The bug None is correct, and so is "reordered", which only uses its random numbers differently.
"""

from functools import cache

import numpy as np
from scipy import sparse

BUGS = {
    "seir": [
        "geometric_latency",  # the timer becomes a coin with the same mean
        "remote_default_latency",  # infection from another rank carries no latency, so the mean is used
        "timer_restarted",  # infection from another rank restarts the timer of a node already exposed
        "checkpoint_timers",  # a restart at step 25 draws the timers afresh
        "trait_redrawn",  # susceptibility is drawn at every step, not once
        "trait_local_index",  # susceptibility is looked up by local index, so ranks hold copies of one set
    ],
    "sis": [
        "same_step_reinfection",  # recovery is applied first, and the recovered can be infected at once
        "remote_or",  # exposures from other ranks are reduced by OR, not by a sum
        "full_buffer",  # a rank takes at most 12 infections from other ranks in a step, lowest nodes first
        "reseeded",  # the generator is seeded again every 20 steps
    ],
    "voter": [
        "last_neighbour",  # an off-by-one never picks the last neighbour
        "ghost_order",  # rank 1 unpacks its ghosts from rank 2 one place off
        "in_place",  # the second half of each rank reads the first half's new opinions
        "reused_draw",  # the draw that decides whether to copy also picks the neighbour
    ],
    "threshold": [
        "strict",  # > for >=
        "local_degree",  # the active share is taken over the degree within the rank
        "truncated_hubs",  # neighbour lists have a fixed width of 16
        "lane_draw",  # nodes 2i and 2i + 1 share the draw that wakes them
    ],
}


@cache
def communities(n=1000):
    """A graph with uneven degrees, whose four ranks are communities."""
    rng, ranks = np.random.default_rng(1), np.arange(n) * 4 // n
    weights = np.minimum(rng.pareto(3, n) + 1, 8) * np.where(ranks[:, None] == ranks, 12, 1) * (1 - np.eye(n))
    ends = np.array([rng.choice(n, 4, p=row / row.sum()) for row in weights])
    arcs = sparse.csr_array((np.ones(4 * n), (np.arange(n).repeat(4), ends.ravel())), (n, n))
    return (arcs + arcs.T > 0).sorted_indices(), ranks


class Run:
    """The graph as directed arcs, its partition, and the random numbers of one run."""

    def __init__(self, bug, adjacency, ranks, seed):
        self.bug, self.ranks, self.rng, self.step = bug, np.asarray(ranks), np.random.default_rng(seed), 0
        self.n, self.first, self.source = adjacency.shape[0], adjacency.indptr[:-1], adjacency.indices
        self.degree = np.diff(adjacency.indptr)
        self.target = np.repeat(np.arange(self.n), self.degree)
        self.cut = self.ranks[self.source] != self.ranks[self.target]
        self.local = (np.cumsum(self.ranks[:, None] == np.unique(self.ranks), 0) - 1)[np.arange(self.n), self.ranks]

    def draw(self):
        u = self.rng.random(self.n)
        return u[::-1] if self.bug == "reordered" and self.step > 15 else u

    def count(self, arcs):
        return np.bincount(self.target, arcs, self.n)

    def exposures(self, active):
        """Active neighbours within the node's rank, and on other ranks."""
        arcs = active[self.source]
        return self.count(arcs & ~self.cut), self.count(arcs & self.cut)


def seir(r):
    """Latency of 1 + Binomial(8, 1/2) steps, and a hidden gamma susceptibility."""
    x = np.where(r.draw() < 0.02, 2, 0)
    trait, timer = r.rng.gamma(2, 0.5, r.n), np.zeros(r.n, int)
    if r.bug == "trait_local_index":
        trait = trait[r.local]
    while True:
        yield x
        if r.bug == "trait_redrawn":
            trait = r.rng.gamma(2, 0.5, r.n)
        near, far = (r.draw() < -np.expm1(-0.07 * trait * k) for k in r.exposures(x == 2))
        latency, caught, u = 1 + r.rng.binomial(8, 0.5, r.n), (x == 0) & (near | far), r.draw()
        if r.bug == "remote_default_latency":
            latency[far & ~near] = 5
        if r.bug == "checkpoint_timers" and r.step == 25:
            timer = latency.copy()
        timer -= 1
        onset = (x == 1) & (u < 0.2 if r.bug == "geometric_latency" else timer <= 0)
        timer = np.where(caught | (far & (r.bug == "timer_restarted")), latency, timer)
        x = x + (caught | onset | ((x == 2) & (u < 0.15)))


def sis(r):
    x, start = r.draw() < 0.05, r.rng.integers(2**32)
    while True:
        yield x
        if r.bug == "reseeded" and r.step % 20 == 1:
            r.rng = np.random.default_rng(start)
        near, far = r.exposures(x)
        if r.bug == "remote_or":
            far = np.minimum(far, 1)
        near, far = r.draw() > 0.95**near, r.draw() > 0.95**far
        if r.bug == "full_buffer":
            for rank in np.unique(r.ranks):
                far[np.flatnonzero(far & (r.ranks == rank))[12:]] = False
        stays = x & (r.draw() > 0.2)
        x = stays | ((near | far) & (~x | (r.bug == "same_step_reinfection")))


def voter(r):
    """Three opinions. A node copies a neighbour with chance 0.3, and takes any opinion with chance 0.01."""
    x, source = r.rng.integers(3, size=r.n), r.source.copy()
    if r.bug == "ghost_order":
        arcs = (r.ranks[r.target] == 1) & (r.ranks[source] == 2)
        ghosts, slot = np.unique(source[arcs], return_inverse=True)
        source[arcs] = np.roll(ghosts, 1)[slot]
    late = r.local >= np.bincount(r.ranks)[r.ranks] // 2
    while True:
        yield x
        u, v = r.draw(), r.draw()
        pick = (u if r.bug == "reused_draw" else v) * np.maximum(r.degree - (r.bug == "last_neighbour"), 0)
        other = source[np.minimum(r.first + pick.astype(int), len(source) - 1)]
        copies = (u < 0.3) & (r.degree > 0)
        new = np.where(u > 0.99, (3 * v).astype(int), np.where(copies, x[other], x))
        if r.bug == "in_place":
            new = np.where(copies & late & ~late[other] & (r.ranks[other] == r.ranks), new[other], new)
        x = new


def threshold(r):
    """A node wakes with chance 0.2 and is then active if 40% of its neighbours are, but errs one time in 20."""
    x, degree, seen = r.draw() < 0.25, r.degree, True
    if r.bug == "local_degree":
        degree = r.count(~r.cut)
    if r.bug == "truncated_hubs":
        degree, seen = np.minimum(degree, 16), np.arange(len(r.source)) - r.first[r.target] < 16
    while True:
        yield x
        margin, u = 5 * r.count(x[r.source] & seen) - 2 * degree, r.draw()
        if r.bug == "lane_draw":
            u = u[np.arange(r.n) & ~1]
        x = np.where(u < 0.2, (margin > 0 if r.bug == "strict" else margin >= 0) ^ (r.draw() < 0.05), x)


MODELS = {"seir": seir, "sis": sis, "voter": voter, "threshold": threshold}


def simulate(model, bug, adjacency_csr, ranks, seed, steps):
    """One run, as a uint8 array (steps + 1, nodes). Ranks are numbered from 0 without gaps."""
    if bug not in (None, "reordered", *BUGS[model]):
        raise ValueError(f"{model} has no bug {bug!r}")
    run = Run(bug, adjacency_csr, ranks, seed)
    states, trace = MODELS[model](run), np.empty((steps + 1, run.n), np.uint8)
    for run.step in range(steps + 1):
        trace[run.step] = next(states)
    return trace
