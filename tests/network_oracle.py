"""The network models as their rules read, node by node. They share only the kernels' random numbers."""

from statistics import NormalDist

from heatbugs_oracle import mix, word

STEPS, TRAITS = range(2)


def shares(bits):
    return ((bits >> 24) + 0.5) / 2**40, (bits % 2**24 + 0.5) / 2**24


def trace(model, graph, p, seed):
    states = [[int(node in p["initial"]) for node in range(len(graph))]]
    for step in range(1, p["steps"] + 1):
        before, after = states[-1], list(states[-1])
        for node in graph:
            draw, second = shares(mix(word(seed, STEPS, step) + node * 0x9E3779B97F4A7C15))
            k = sum(before[other] == 1 for other in graph[node])
            if model == "cascade":
                threshold = NormalDist(p["tolerance"], p["tolerance_sd"]).inv_cdf(shares(word(seed, TRAITS, node))[0])
                if k and k / len(graph[node]) >= threshold:
                    after[node] = 1
            elif before[node] == 0 and draw < 1 - (1 - p["beta" if model == "sir" else "spread"]) ** k:
                after[node] = 2 if model == "rumour" and second < p["refusal"] else 1
            elif before[node] == 1 and draw < p["gamma" if model == "sir" else "stifle"]:
                after[node] = 2
        states.append(after)
    return states
