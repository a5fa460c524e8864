"""An SIR simulator over MPI that knows nothing of swathe: `simulator.py EDGES --beta B --seed N`.

It writes trace.npy. With --bug, every rank seeds its generator alike, which is an easy mistake to make.
"""

import argparse
import json

import numpy as np
from mpi4py import MPI

parser = argparse.ArgumentParser()
parser.add_argument("edges")
parser.add_argument("--beta", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--bug", action="store_true")
options, world = parser.parse_args(), MPI.COMM_WORLD

edges = np.loadtxt(options.edges, int)
sources, targets = np.concatenate([edges, edges[:, ::-1]]).T
nodes = edges.max() + 1
own = np.array_split(np.arange(nodes), world.size)[world.rank]
random = np.random.default_rng(options.seed if options.bug else [options.seed, world.rank])

trace = [np.isin(np.arange(nodes), [0, 50, 100, 150]).astype(np.uint8)]
for _ in range(40):
    exposure, states = np.bincount(targets[trace[-1][sources] == 1], minlength=nodes)[own], trace[-1][own]
    chance = np.select([states == 0, states == 1], [1 - (1 - options.beta) ** exposure, 0.1])
    trace.append(np.concatenate(world.allgather(states + (random.random(len(own)) < chance))))
if world.rank == 0:
    np.save("trace.npy", trace)
    print(json.dumps({"final_size": (trace[-1] > 0).mean()}))
