"""Rows and seconds on spaces with published sizes: `covering_sizes.py [spread|smallest]`.

The CASA spaces are read as PICT models from spaces/casa_*.pict in the folder that SWATHE_CORPUS names.
"""

import logging
import sys
import time

from measuring import CHECKOUT, optional_folder

import swathe

TCAS = "2^7 3^2 4^1 10^2"
CLASSIC = [("3^4", 2), ("3^13", 2), ("2^100", 2), ("10^20", 2), ("4^15 3^17 2^29", 2), ("4^1 3^39 2^35", 2)]
CLASSIC += [("2^10", 3), ("5^10", 3), (TCAS, 2), (TCAS, 3), (TCAS, 4), (TCAS, 5)]


def cases(corpus):
    for name, strength in CLASSIC:
        sizes = [int(levels) for part in name.split() for levels in [part.split("^")[0]] * int(part.split("^")[1])]
        yield name, {f"p{n}": range(size) for n, size in enumerate(sizes)}, strength
    for path in sorted(corpus.glob("spaces/casa_*.pict")) if corpus else ():
        yield from ((path.stem, path, strength) for strength in (2, 3))
    yield from (("Heatbugs", CHECKOUT / "config/heatbugs-paper.yaml", strength) for strength in (2, 3))
    chain = {"parameters": {name: {"min": 1, "max": 100, "step": 1} for name in "abcdef"}}
    yield "a < b < ... < f, 100 levels", chain | {"constraints": ["a < b < c < d < e < f"]}, 2


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    swathe.cover({name: range(3) for name in "abcdef"})  # Compiles the kernels.
    for name, space, strength in cases(optional_folder("SWATHE_CORPUS", "the CASA spaces")):
        began = time.process_time()
        rows = swathe.cover(space, strength, objective=sys.argv[1] if sys.argv[1:] else "spread")
        print(f"{name:28} t={strength} {len(rows):9,} rows {time.process_time() - began:5.1f} s", flush=True)
