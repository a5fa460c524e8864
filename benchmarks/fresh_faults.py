"""Four stochastic models with five bugs each, of the kinds that parallelising, porting and optimising introduce.

A language model wrote the bugs without sight of swathe's source. The variant "reordered" of each model is correct.
"""

from functools import cache

import numpy as np
from scipy import sparse

N, SIDE = 1000, 32
MOORE = [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]
BUGS = {
    "rumour": [
        "last_neighbour",  # an inclusive bound ported as exclusive: the last neighbour is never called
        "stale_ghosts",  # a caller sees the state that a node on another rank had one step earlier
        "shared_seed",  # every rank seeds its stream for forgetting alike
        "inbox_overwrite",  # calls to one node are assigned, not or-ed, so a failed call erases a successful one
        "early_write",  # conversions are written before callers check whether the callee already knew
    ],
    "strains": [
        "first_strain_wins",  # an if/elif gives strain A every node that both strains reach
        "double_edges",  # both owners add the edges between ranks 1 and 2, so they count twice
        "short_table",  # the table of infection probabilities stops at two infected neighbours
        "reused_draw",  # waning reuses the uniform of the infection test
        "full_buffer",  # each rank's buffer of infected ghosts holds 50, and the rest are dropped
    ],
    "forest": [
        "halo_corners",  # ghost cells are exchanged for the four direct neighbours only, not the diagonal ones
        "transposed_wind",  # the spread kernel is read in column-major order
        "flat_wrap",  # a flat index without a column check lets fire cross from one row's end to the next row
        "byte_threshold",  # the growth probability is truncated to a whole number of 256ths
        "restart_stream",  # the stream for burning out restarts at a checkpoint every 8 steps
    ],
    "cyclic": [
        "signed_modulo",  # C's remainder of -1 is clamped to 0, so the top and left edges do not wrap
        "rank_sweep",  # rank 3 reads its halo after the other ranks have written the new step
        "hoisted_direction",  # one direction is drawn for each vector of four cells
        "skip_uniform",  # cells that match all four neighbours are skipped as idle, so they never die
        "rounded_direction",  # the direction comes from round(3 * u), which halves the chance of the first and last
    ],
}


@cache
def layout(model):
    """Return (adjacency, ranks); the adjacency is None for a grid."""
    if model in ("forest", "cyclic"):
        row, col = np.indices((SIDE, SIDE))
        return None, row // 8 if model == "forest" else 2 * (row // 16) + col // 16
    rng = np.random.default_rng({"rumour": 11, "strains": 12}[model])
    source = np.repeat(np.arange(N), 4)
    if model == "rumour":  # a small world
        near = (source + np.tile(np.arange(1, 5), N)) % N
        target = np.where(rng.random(4 * N) < 0.3, rng.integers(N, size=4 * N), near)
    else:  # uneven degrees
        weight = rng.lognormal(0, 0.8, N)
        target = rng.choice(N, 4 * N, p=weight / weight.sum())
    keep = source != target
    half = sparse.csr_array((np.ones(keep.sum()), (source[keep], target[keep])), shape=(N, N))
    adjacency = ((half + half.T) > 0).astype(np.int32)
    adjacency.sort_indices()
    return adjacency, np.arange(N) // 250


def _draw(rng, bug, count, *shape):
    """Return `count` fields of uniforms; "reordered" deals them out site by site instead of field by field."""
    return np.moveaxis(rng.random((*shape, count)), -1, 0) if bug == "reordered" else rng.random((count, *shape))


def _rumour(bug, rng):
    """Maki-Thompson rumour with forgetting: 0 ignorant, 1 spreader, 2 stifler. Spreaders call one neighbour a step."""
    adjacency, ranks = layout("rumour")
    choices = np.diff(adjacency.indptr) - (bug == "last_neighbour")
    before = state = rng.choice(3, N, p=[0.6, 0.15, 0.25])
    while True:
        yield state
        pick, tell, stifle, forget, hear = _draw(rng, bug, 5, N)
        if bug == "shared_seed":
            forget = np.tile(forget[:250], 4)
        callee = adjacency.indices[adjacency.indptr[:-1] + (pick * choices).astype(int)]
        calling = state == 1
        told = np.zeros(N, bool)
        if bug == "inbox_overwrite":
            told[callee[calling]] = tell[calling] < 0.55
        else:
            told[callee[calling & (tell < 0.55)]] = True
        new = np.where((state == 0) & (told | (hear < 0.003)), 1, state)
        seen = (new if bug == "early_write" else state)[callee]
        if bug == "stale_ghosts":
            seen = np.where(ranks[callee] != ranks, before[callee], seen)
        new[calling & (seen != 0) & (stifle < 0.2)] = 2
        new[(state == 2) & (forget < 0.1)] = 0
        before, state = state, new


def _strains(bug, rng):
    """Two strains with cross-immunity: 0 naive, 1 and 2 infected by A and B, 3 and 4 immune to A and B."""
    adjacency, ranks = layout("strains")
    node, other = np.repeat(np.arange(N), np.diff(adjacency.indptr)), adjacency.indices
    weight = np.where((bug == "double_edges") & (ranks[node] * ranks[other] == 2), 2, 1)
    contacts = sparse.csr_array((weight, other, adjacency.indptr), shape=(N, N))
    remote = contacts * sparse.csr_array((ranks[node] != ranks[other], other, adjacency.indptr), shape=(N, N))
    table = 1 - 0.999 * 0.9 ** np.minimum(np.arange(N), 2 if bug == "short_table" else N)
    state = rng.choice(5, N, p=[0.4, 0.1, 0.1, 0.2, 0.2])
    while True:
        yield state
        catch_a, catch_b, coin, recover, wane = _draw(rng, bug, 5, N)
        infected = (state == 1) | (state == 2)
        packed = np.array([0, 1, 1024, 0, 0])[state]  # one product counts both strains, in ten bits each
        counts = contacts @ packed
        if bug == "full_buffer":
            counts -= remote @ (packed * (infected.reshape(4, -1).cumsum(axis=1).ravel() > 50))
        a = catch_a < table[counts & 1023] * np.array([1, 0, 0, 0, 0.5])[state]
        b = catch_b < table[counts >> 10] * np.array([1, 0, 0, 0.5, 0])[state]
        new = state + 2 * (infected & (recover < 0.3))
        new[(state >= 3) & ((np.where(state == 3, catch_b, catch_a) if bug == "reused_draw" else wane) < 0.08)] = 0
        new[b] = 2
        new[a & (~b | (coin < 0.5) | (bug == "first_strain_wins"))] = 1
        state = new


def _forest(bug, rng):
    """Forest fire in a west wind, with closed edges: 0 bare, 1 sapling, 2 tree, 3 burning."""
    _, ranks = layout("forest")
    row, col = np.indices((SIDE, SIDE))
    kernel = np.array([[0.16, 0.22, 0.1], [0.3, 0, 0.16], [0.16, 0.22, 0.1]])
    kernel = kernel.T if bug == "transposed_wind" else kernel
    links = []
    for dr, dc in MOORE:
        flat = (row + dr) * SIDE + col + dc
        valid = (flat >= 0) & (flat < SIDE**2) & ((bug == "flat_wrap") | ((col + dc >= 0) & (col + dc < SIDE)))
        flat = np.where(valid, flat, 0)
        if bug == "halo_corners" and dr and dc:
            valid &= ranks.ravel()[flat] == ranks
        links.append((flat, valid * kernel[dr + 1, dc + 1]))
    source, risk = map(np.array, zip(*links, strict=True))
    growth = int(0.07 * 256) / 256 if bug == "byte_threshold" else 0.07
    state = rng.choice(4, (SIDE, SIDE), p=[0.5, 0.15, 0.3, 0.05])
    history = []
    while True:
        yield state
        grow, ignite, burn = _draw(rng, bug, 3, SIDE, SIDE)
        if bug == "restart_stream":
            history.append(burn)
            burn = history[(len(history) - 1) % 8]
        safe = 0.998 * (1 - risk * (state == 3).ravel()[source]).prod(axis=0)
        advance = np.choose(state, [grow < growth, grow < 0.25, ignite > safe, burn < 0.5])
        state = (state + advance) % 4


def _cyclic(bug, rng):
    """Rock-paper-scissors on a torus: 0 vacant, 1 to 3 species. Each cell meets one of its four neighbours a step."""
    _, ranks = layout("cyclic")
    row, col = np.indices((SIDE, SIDE))
    r, c = np.array([(row + dr, col + dc) for dr, dc in MOORE[:4]]).swapaxes(0, 1)
    if bug == "signed_modulo":
        r, c = np.maximum(r, 0), np.maximum(c, 0)
    neighbours, cell = r % SIDE * SIDE + c % SIDE, row * SIDE + col
    predator = np.array([-1, 2, 3, 1])
    state = rng.choice(4, (SIDE, SIDE), p=[0.1, 0.3, 0.3, 0.3])
    while True:
        yield state
        pick, win, die, arrive = _draw(rng, bug, 4, SIDE, SIDE)
        if bug == "hoisted_direction":
            pick = pick[:, ::4].repeat(4, axis=1)
        direction = (np.rint(3 * pick) if bug == "rounded_direction" else 4 * pick).astype(int)
        partner = neighbours.take(direction * SIDE**2 + cell)
        dies = die < 0.03
        if bug == "skip_uniform":
            dies &= (state.take(neighbours) != state).any(axis=0)
        met, new = state.take(partner), state.copy()
        vacant, hunter, immigrant = state == 0, predator[state], 1 + (arrive * 100).astype(int)
        for phase in (ranks != 3, ranks == 3) if bug == "rank_sweep" else (True,):
            if bug == "rank_sweep":
                met = new.take(partner)
            result = np.where((vacant & (win < 0.6)) | ((met == hunter) & (win < 0.7)), met, state)
            result = np.where((result == 0) & (arrive < 0.03), immigrant, result)
            result[dies & ~vacant] = 0
            np.copyto(new, result, where=phase)
        state = new


def simulate(model, bug, seed, steps):
    """Return one run as uint8, with the initial state first. `bug` is None, "reordered" or one of BUGS[model]."""
    if bug not in (None, "reordered", *BUGS[model]):
        raise ValueError(f"{model} has no variant {bug!r}")
    run = {"rumour": _rumour, "strains": _strains, "forest": _forest, "cyclic": _cyclic}[model]
    states = run(bug, np.random.default_rng(seed))
    return np.array([next(states) for _ in range(steps + 1)], dtype=np.uint8)
