"""Where training runs: a GPU if there is one, and every process that `torchrun` started.

Each rank holds all the ratings and weights and takes a share of every step. Alone, a process is
rank 0 of 1, and nothing here does anything.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")

PATIENCE = timedelta(hours=2)  # the others wait while rank 0 reads the store


def device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


@contextmanager
def joined() -> Iterator[None]:
    if torch.cuda.is_available():
        torch.cuda.set_device(device())
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def agreed[T](value: T) -> T:
    """Rank 0's value. Hosts may round differently, and must still take the same turns."""
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def agree_on_weights(parameters: Iterable[Tensor]) -> None:
    for weights in parameters if count() > 1 else ():
        distributed.broadcast(weights.data, 0)


def sum_gradients(parameters: Iterable[Tensor]) -> None:
    """A sparse gradient has the same rows on every rank, so only its values travel."""
    if count() > 1:
        gradients = (each.grad for each in parameters if each.grad is not None)
        dense = [each._values() if each.is_sparse else each for each in gradients]
        for transfer in [distributed.all_reduce(each, async_op=True) for each in dense]:
            transfer.wait()
