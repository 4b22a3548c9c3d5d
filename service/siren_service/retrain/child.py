"""`siren train` as a child process, which gives all its memory back when it ends."""

import os
import subprocess
import sys

_FOR_WORKERS = "SIREN_WORKER_VARIABLES"


def set_for_workers(**variables: str) -> None:
    """Set variables that a training started by those workers will not inherit."""
    os.environ.update(variables)
    os.environ[_FOR_WORKERS] = " ".join([os.environ.get(_FOR_WORKERS, ""), *variables])


def use_one_thread() -> None:
    """Call before NumPy loads. A list's products are too small for threads to pay."""
    set_for_workers(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def start_training(trigger: str, *options: str) -> subprocess.Popen[bytes]:
    """It ends when this process does, because its standard input is then closed."""
    withheld = os.environ.get(_FOR_WORKERS, "").split()
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "siren_service", "train", f"--trigger={trigger}", *options],
        stdin=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name not in withheld},
    )
