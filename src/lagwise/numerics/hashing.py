"""Deterministic pseudorandom values that depend only on a key, and not on the order or partitioning of the data."""

import zlib
from collections.abc import Iterable

import numpy as np

from lagwise.numerics.arrays import Array


def hash_labels(labels: Iterable[str]) -> Array:
    """Return the CRC-32 of each of `labels` as int64. Unlike `hash`, it is the same in every process."""
    return np.array([zlib.crc32(label.encode(errors="replace")) for label in labels], dtype=np.int64)


def mix_keys(*keys: Array) -> Array:
    """Return a uint64 SplitMix64 hash for each element of the integer arrays `keys`, which broadcast together."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + key.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def hash_to_uniform(*keys: Array) -> Array:
    """Return a float in [0, 1) for each element of the integer arrays `keys`, which broadcast together."""
    return (mix_keys(*keys) >> np.uint64(11)) / 2.0**53
