"""A 64-bit key for each setting, which depends on its names and values and on nothing else.

Stored runs are found by these keys and seeded from them, so nothing here may ever change.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.space.expressions import Columns

Keys = NDArray[np.uint64]


def scramble(keys: Keys) -> Keys:
    """MurmurHash3's finaliser: a one-to-one map in which each bit depends on every other."""
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        keys = (keys ^ (keys >> np.uint64(33))) * np.uint64(multiplier)
    return keys ^ (keys >> np.uint64(33))


def text_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def setting_keys(columns: Columns, constants: Mapping[str, object] | None = None, salt: str = "") -> Keys:
    """The key of each row. A value counts the same in a column and among the constants, and 1 is the same as 1.0."""
    total = np.zeros(len(next(iter(columns.values()))), np.uint64)
    bits = {name: np.array([_value_bits(value)], np.uint64) for name, value in (constants or {}).items()}
    for name in [*bits, *columns]:
        named = (bits[name] if name in bits else _column_bits(columns[name])) ^ np.uint64(text_key(f"{salt}:{name}"))
        total += scramble(scramble(named) + np.uint64(text_key(name)))
    return total


def _column_bits(values: NDArray[Any]) -> Keys:
    if values.dtype.kind in "iuf":
        return (values.astype(np.float64) + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    items = values.tolist()
    known = {value: _value_bits(value) for value in set(items)}
    return np.fromiter(map(known.__getitem__, items), np.uint64, len(items))


def _value_bits(value: object) -> int:
    value = _canonical(value)
    return int(np.float64(value).view(np.uint64)) if isinstance(value, float) else text_key(json.dumps(value))


def _canonical(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _canonical(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) or (isinstance(value, int) and not isinstance(value, bool) and abs(value) <= 2**53):
        return value + 0.0
    return value


def run_seeds(keys: Keys, replicates: NDArray[np.integer]) -> NDArray[np.int64]:
    """31-bit seeds, which every generator accepts. The mixing is one-to-one, so replicates never share one."""
    mask = np.uint64(2**31 - 1)
    seeds = ((keys >> np.uint64(33)) + replicates.astype(np.uint64)) & mask
    for multiplier in (0x7FEB352D, 0x046CA68B):
        seeds = ((seeds ^ (seeds >> np.uint64(15))) * np.uint64(multiplier)) & mask
    return (seeds ^ (seeds >> np.uint64(16))).astype(np.int64)
