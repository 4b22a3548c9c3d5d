"""The child process of siren_model.fitting: a job on standard input, its result on the output.

With the argument `lead`, the job goes to the other ranks too, which run this with `follow`.
"""

import os
import pickle
import signal
import sys
import threading
from contextlib import nullcontext

from siren_model.errors import SirenError
from siren_model.training import train


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    os._exit(0)


def main(*, lead: bool) -> None:
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the result
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from siren_model.training import ranks

    with result, ranks.joined() if lead else nullcontext():
        try:
            outcome = ranks.agreed(job) and train(job[0], job[1], **job[2])
        except SirenError as error:
            outcome = error
        pickle.dump([outcome], result, protocol=5)


def follow() -> None:
    from siren_model.training import ranks

    with ranks.joined():
        if job := ranks.agreed(None):
            train(job[0], job[1], progress=False)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if "follow" in sys.argv:
        follow()
    else:
        main(lead="lead" in sys.argv)
    # One of gloo's threads may still be freeing a tensor, and would abort an orderly exit.
    sys.stderr.flush()
    os._exit(0)
