"""Keeps a worker's memory near what it uses. Only glibc's allocator needs this."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_allocator() -> None:
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)  # or each thread keeps what it has freed to itself
        # Fresh pages from the system would cost each batch of lists a tenth of its time.
        _glibc.mallopt(_M_MMAP_THRESHOLD, 2**23)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 2**24)


async def return_freed_memory() -> None:
    """What one large request has freed would otherwise stay, beside the next one's objects."""
    if _glibc:
        _glibc.malloc_trim(2**23)
