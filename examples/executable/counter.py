"""A queue at a counter, as a program that knows nothing of swathe: `counter.py SETTINGS --seed N --service KIND`."""

import argparse
import configparser
import json
import random

parser = argparse.ArgumentParser()
parser.add_argument("settings")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--service", choices=["fixed time", "random time"], required=True)
options = parser.parse_args()
settings = configparser.ConfigParser()
settings.read(options.settings)

generator = random.Random(options.seed)
arrivals, services = (settings.getfloat("rates", name) for name in ("arrivals", "services"))
waits = [0.0]
for _ in range(settings.getint("run", "customers") - 1):
    service = 1 / services if options.service == "fixed time" else generator.expovariate(services)
    waits.append(max(0.0, waits[-1] + service - generator.expovariate(arrivals)))
print(json.dumps({"mean_wait": sum(waits) / len(waits), "longest_wait": max(waits)}))
