"""Temporary folders for copies of users' data, which must not outlive a killed command."""

import fcntl
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from threading import current_thread, main_thread

PREFIX = "siren-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Locked while it is in use, and removed afterwards, also on SIGTERM or SIGHUP."""
    remove_abandoned()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            # A signal that is ignored, as under nohup, stays so.
            if current_thread() is main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        folder = Path(mkdtemp(prefix=PREFIX))
        stack.enter_context(_lock(folder, 0))
        try:
            yield folder
        finally:
            shutil.rmtree(folder)  # before the lock is freed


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
