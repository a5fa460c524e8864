import random


def run(params, seed):
    if params["x"] == 3:
        raise ValueError("three")
    return {"y": params["x"] + random.Random(seed).random(), "daily": [0, params["x"], 2], "label": "text"}
