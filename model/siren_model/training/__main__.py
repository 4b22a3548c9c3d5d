"""The child process of siren_model.fitting: a job on standard input, its result on the output."""

import os
import pickle
import signal
import sys
import threading

from siren_model.errors import SirenError
from siren_model.training import train


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the result
    ratings, settings, options = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with result:
        try:
            pickle.dump(train(ratings, settings, **options), result, protocol=5)
        except SirenError as error:
            pickle.dump(error, result)


if __name__ == "__main__":
    main()
