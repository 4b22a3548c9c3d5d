"""Keeps a worker's memory near what it uses. Only glibc's allocator needs this."""

import ctypes
import mmap
import platform
from pathlib import Path

GROWTH_BYTES = 2**24
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_allocator() -> None:
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # or each thread keeps what it has freed to itself
        # Fresh pages from the system would cost each batch of lists a tenth of its time.
        _glibc.mallopt(_M_MMAP_THRESHOLD, 2**23)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 2**24)


class Trimmer:
    """What one large request has freed would otherwise stay, beside the next one's objects."""

    def __init__(self) -> None:
        self._limit = 0

    async def trim_if_grown(self) -> None:
        """Not always, because pages that were given back are slow to get again."""
        if _glibc is None:
            return
        if _resident_bytes() > self._limit:
            _glibc.malloc_trim(2**23)
            self._limit = _resident_bytes() + GROWTH_BYTES


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
