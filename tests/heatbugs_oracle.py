"""Heatbugs as its rules read, in plain Python. It shares no code with the kernel, only the use of random numbers."""

import numpy as np

SIDE = 100
NEIGHBOURS = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
PLACES, IDEALS, HEATS, TURNS, MOVES = range(5)


def mix(z):
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def word(seed, purpose, index):
    gamma = 0x9E3779B97F4A7C15
    return mix(mix(mix(seed) + (purpose + 1) * gamma) + index * gamma)


def pick(options, draw, bits):
    return options[draw * len(options) >> bits]


def between(low, high, draw):
    return low if low == high else pick(range(low, high, 1 if low < high else -1), draw, 32)


def diffuse(heat, diffusion, evaporation):
    vertical = np.roll(heat, 1, 0) + np.roll(heat, -1, 0)
    column = vertical + heat
    around = (np.roll(column, 1, 1) + np.roll(column, -1, 1)) + vertical
    heat = heat * np.float32((1 - diffusion) * (1 - evaporation)) + around * np.float32(
        diffusion / 8 * (1 - evaporation)
    )
    return np.where(heat < 2.0**-80, np.float32(0), heat)


def move(cell, ideal, heat, occupied, draw, chance):
    wander, tie, free_draw = draw % 2**32, draw >> 32 & 0xFFFF, draw >> 48
    around = [((cell[0] + dy) % SIDE, (cell[1] + dx) % SIDE) for dy, dx in NEIGHBOURS]
    free = [other for other in around if other not in occupied]
    if heat[cell] == ideal:
        return cell
    # A random neighbour, or a random free one if that is taken, is a random free one: wanderers skip to that.
    if wander >= int(chance / 100 * 2**32):
        sign = 1 if heat[cell] < ideal else -1
        best = max(sign * heat[other] for other in around)
        if best <= sign * heat[cell]:
            return cell
        target = pick([other for other in around if sign * heat[other] == best], tie, 16)
        if target not in occupied:
            return target
    return pick(free, free_draw, 16) if free else cell


def unhappiness(p, seed):
    count, places, bugs = p["bug_count"], list(range(SIDE * SIDE)), []
    for n in range(count):
        chosen = pick(range(n, len(places)), word(seed, PLACES, n) >> 32, 32)
        places[n], places[chosen] = places[chosen], places[n]
        ideal = between(p["min_ideal_temp"], p["max_ideal_temp"], word(seed, IDEALS, n) >> 32)
        output = between(p["min_output_heat"], p["max_output_heat"], word(seed, HEATS, n) >> 32)
        bugs.append({"cell": divmod(places[n], SIDE), "ideal": np.float32(ideal), "output": np.float32(output)})
    heat, occupied, series = np.zeros((SIDE, SIDE), np.float32), {bug["cell"] for bug in bugs}, []
    for tick in range(p["ticks"]):
        heat = diffuse(heat, p["diffusion_rate"], p["evaporation_rate"])
        for n in range(count):
            draw = word(seed, TURNS, tick * ((count + 1) // 2) + n // 2) >> 32 * (n % 2) & 0xFFFFFFFF
            other = pick(range(n + 1), draw, 32)
            bugs[n], bugs[other] = bugs[other], bugs[n]
        total = 0.0
        for n, bug in enumerate(bugs):
            total += float(abs(bug["ideal"] - heat[bug["cell"]]))
            draw = word(seed, MOVES, tick * count + n)
            target = move(bug["cell"], bug["ideal"], heat, occupied, draw, p["random_move_chance"])
            occupied.remove(bug["cell"])
            occupied.add(target)
            bug["cell"] = target
            heat[target] += bug["output"]
        series.append(total / count)
    return np.array(series)
