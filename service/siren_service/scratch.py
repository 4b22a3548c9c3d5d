"""Temporary folders for copies of users' data, which must not outlive a killed command."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

PREFIX = "siren-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Locked while it is in use, and removed afterwards."""
    remove_abandoned()
    with (
        TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as name,
        _lock(Path(name), 0),
    ):
        yield Path(name)


def remove_abandoned() -> None:
    """The system frees the lock of a killed process, so a folder that can be locked is unused."""
    with suppress(OSError):  # there may be no temporary folder at all
        for folder in Path(gettempdir()).glob(f"{PREFIX}*"):
            # An empty one may be so new that its owner has yet to lock it.
            with suppress(OSError):
                if any(folder.iterdir()):
                    with _lock(folder, fcntl.LOCK_NB):
                        shutil.rmtree(folder)


@contextmanager
def _lock(folder: Path, flags: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)
