"""The built-in models against other kernels: `kernels.py FOLDER`, which holds heatbugs.py and civil_violence.py.

heatbugs.py offers `settings()` and `run(params, seed)`, and civil_violence.py offers `sim(days=, seed=, snap=)`.
"""

import sys
import time

import swathe


def seconds(function, *arguments, **keywords):
    began = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - began


def compare(label, units, pairs):
    """Turn about, so that a drifting machine slows both alike."""
    ours, theirs = map(sum, zip(*pairs, strict=True))
    print(
        f"{label}: {ours / units * 1e9:,.1f} ns against {theirs / units * 1e9:,.1f}; {theirs / ours:.2f}x", flush=True
    )


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import civil_violence
    import heatbugs

    points = list(heatbugs.settings())
    heatbugs.run(points[0], 0), civil_violence.sim(days=1)
    swathe.simulate("heatbugs", {"ticks": 1}), swathe.simulate("civil_violence", {"days": 1})
    pairs = [(seconds(swathe.simulate, "heatbugs", p, 1), seconds(heatbugs.run, p, 1)) for p in points]
    compare("Heatbugs, a tick", sum(p["ticks"] for p in points), pairs)

    for label, days, seeds, side, citizens, vision, density in (
        ("nominal", 1000, 8, 240, 40_000, 14, 0.01),
        ("constant outbursts", 200, 2, 240, 40_000, 14, 0.003),
        ("vision 5", 200, 2, 240, 40_000, 5, 0.01),
        ("vision 20", 200, 2, 240, 40_000, 20, 0.01),
        ("1,000 citizens", 5000, 3, 38, 1000, 14, 0.01),
        ("400,000 citizens", 50, 1, 760, 400_000, 14, 0.01),
    ):
        params = {"lattice_size": side, "citizens": citizens, "citizen_vision": vision, "leo_vision": vision}
        theirs = {"L": side, "N": citizens, "v": vision, "w": vision, "rho": density, "days": days, "snap": 25}
        swathe.simulate("civil_violence", params | {"days": 1})
        params |= {"leo_density": density, "days": days}
        pairs = [
            (seconds(swathe.simulate, "civil_violence", params, seed), seconds(civil_violence.sim, **theirs, seed=seed))
            for seed in range(seeds)
        ]
        compare(f"Civil violence, {label}, a turn", seeds * days * (citizens + 4 * density * side**2), pairs)
