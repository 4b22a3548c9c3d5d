"""Train in a child process, so that torch and FAISS never share one.

Each brings its own OpenMP runtime, and the two are reported to crash together on macOS.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from siren_model.bundle.fitted import Fitted
from siren_model.bundle.model import Model
from siren_model.data.interactions import Interactions
from siren_model.errors import SirenError
from siren_model.settings import Settings

TRAINER = (sys.executable, "-P", "-m", "siren_model.training")
TUNING = {
    # Has glibc keep freed memory: a step would otherwise spend much of its time on page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # large pages, for reading tables at random
    # NumPy's products are small, and its idle threads would take the cores from torch's.
    "OPENBLAS_NUM_THREADS": "1",
}

type _Child = subprocess.Popen[bytes]

_started: list[_Child] = []  # a trainer that waits for its job


@contextmanager
def head_start() -> Iterator[None]:
    """A trainer loads torch while the caller reads the data, for the block's first training."""
    _started.append(_start(TRAINER))
    try:
        yield
    finally:
        while _started:
            with _started.pop() as unused:
                unused.kill()


def train_in_child(
    ratings: Interactions, settings: Settings, *, lead: bool = False, **options: Any
) -> Fitted:
    """`siren_model.training.train`. With `lead`, torchrun's other ranks share the work."""
    outcome = _run((ratings, settings, options), lead=lead)
    if isinstance(outcome, Fitted):
        return outcome
    raise outcome


def torchrun_rank() -> int | None:
    """None unless torchrun started this process and at least one more."""
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        return int(os.environ["RANK"])
    return None


def follow_rank_0() -> NoReturn:
    os.execve(sys.executable, [*TRAINER, "follow"], TUNING | os.environ)


def dismiss_other_ranks() -> None:
    """For when there is nothing to train, since they would wait for hours."""
    _run(None, lead=True)


def _start(command: Sequence[str]) -> _Child:
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=TUNING | os.environ
    )


def _run(job: object, *, lead: bool) -> Any:
    command, results = [*TRAINER, "lead"] if lead else TRAINER, []
    child = _started.pop() if _started and not lead else _start(command)
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError), child:
        assert child.stdin
        assert child.stdout
        pickle.dump(job, child.stdin, protocol=5)
        child.stdin.flush()
        results = pickle.load(child.stdout)
    if not results:
        raise SirenError(f"the trainer {describe_exit(child.returncode)}")
    return results[0]


def describe_exit(status: int) -> str:
    """What became of a child process that left no word, from its return code."""
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    if status < 0:
        return f"was ended by a signal ({signal.strsignal(-status)})"
    return f"ended with exit status {status}"


def fit_ratings(
    ratings: Interactions, settings: Settings | None = None, *, progress: bool = True
) -> Model:
    settings = settings or Settings()
    fitted = train_in_child(ratings, settings, progress=progress)
    return Model.from_fitted(fitted, ratings, settings)
