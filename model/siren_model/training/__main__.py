"""The child process of siren_model.fitting: a job on standard input, its result on the output.

With the argument `lead`, the job goes to the other ranks too, which run this with `follow`.
"""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import nullcontext

from tqdm import tqdm

from siren_model.errors import SirenError
from siren_model.lifeline import on_parent_exit
from siren_model.training import train


def main(*, lead: bool) -> None:
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the result
    try:
        outcome = _train(lead=lead)
    except SirenError as error:
        outcome = error
    except Exception as error:
        traceback.print_exc()
        outcome = SirenError(f"the trainer failed with {type(error).__name__}: {error}")
    sys.stderr.flush()
    with result:
        pickle.dump([outcome], result, protocol=5)


def _train(*, lead: bool) -> object:
    from siren_model.training import ranks  # and torch, while the parent may still be reading

    try:
        job = pickle.load(sys.stdin.buffer)
    except EOFError:  # the parent has ended
        os._exit(1)
    on_parent_exit(lambda: os._exit(1))

    with ranks.joined() if lead else nullcontext():
        return ranks.agreed(job) and train(job[0], job[1], **job[2])


def follow() -> None:
    from siren_model.training import ranks

    try:
        with ranks.joined():
            if job := ranks.agreed(None):
                train(job[0], job[1], progress=False)
    except SirenError as error:
        sys.exit(f"siren: {error}")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which the exit below would leak
    if "follow" in sys.argv:
        follow()
    else:
        main(lead="lead" in sys.argv)
    # One of gloo's threads may still be freeing a tensor, and would abort an orderly exit.
    sys.stderr.flush()
    os._exit(0)
