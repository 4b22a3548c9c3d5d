"""Train in a child process, so that torch and FAISS never share one.

Each brings its own OpenMP runtime, and the two are reported to crash together on macOS.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any

from siren_model.errors import SirenError
from siren_model.fitted import Fitted
from siren_model.model import Model
from siren_model.ratings import Ratings
from siren_model.settings import Settings


def train_in_child(ratings: Ratings, settings: Settings, **options: Any) -> Fitted:
    """`siren_model.training.train`, with the same arguments."""
    command = [sys.executable, "-P", "-m", "siren_model.training"]
    outcome = None
    with (
        suppress(BrokenPipeError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
    ):
        assert child.stdin
        assert child.stdout
        pickle.dump((ratings, settings, options), child.stdin, protocol=5)
        child.stdin.flush()
        outcome = pickle.load(child.stdout)
    if isinstance(outcome, Fitted):
        return outcome
    if outcome is None:
        cause = "was killed, perhaps for lack of memory" if child.returncode < 0 else "crashed"
        raise SirenError(f"the trainer {cause} (exit status {child.returncode})")
    raise outcome


def fit_ratings(
    ratings: Ratings, settings: Settings | None = None, *, progress: bool = True
) -> Model:
    settings = settings or Settings()
    fitted = train_in_child(ratings, settings, progress=progress)
    return Model.from_fitted(fitted, ratings, settings)
