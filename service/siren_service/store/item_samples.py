"""How many different items were shown, in a fixed space: a k-minimum-values sketch with counts.

A sample holds the items with the smallest hashes, and how often each was shown. Samples of any
days and placements can be merged, and a list is taken back by merging it with negative counts.
Below `SIZE` items the answer is exact. Above, its standard error is 1 / sqrt(SIZE), or 1.6%.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

SIZE = 4096
_ENTRY = np.dtype([("hash", "<u8"), ("count", "<i8")])


def sample_of(counts: Mapping[str, int], sign: int = 1) -> bytes:
    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, counts)), np.uint64, len(counts))
    return _smallest(hashes, sign * np.fromiter(counts.values(), np.int64, len(counts)))


def merge(samples: Iterable[bytes]) -> bytes:
    parts = [np.frombuffer(sample, _ENTRY) for sample in samples]
    # A full sample already has enough hashes up to its last, so no larger one can be kept.
    full = [part["hash"][-1] for part in parts if len(part) == SIZE]
    if full:
        limit = min(full)
        parts = [part[: part["hash"].searchsorted(limit, "right")] for part in parts]
    entries = np.frombuffer(b"".join(part.tobytes() for part in parts), _ENTRY)
    return _smallest(entries["hash"], entries["count"])


def distinct_items(sample: bytes) -> int:
    entries = np.frombuffer(sample, _ENTRY)
    if len(entries) < SIZE:
        return int(np.count_nonzero(entries["count"] > 0))
    sampled_share = float(entries["hash"][-1]) / 2**64
    return round(int(np.count_nonzero(entries["count"][:-1] > 0)) / sampled_share)


def _smallest(hashes: NDArray[np.uint64], counts: NDArray[np.int64]) -> bytes:
    distinct, places = np.unique(hashes, return_inverse=True)
    entries = np.empty(min(len(distinct), SIZE), _ENTRY)
    entries["hash"], entries["count"] = distinct[:SIZE], np.bincount(places, counts)[:SIZE]
    return entries.tobytes()
