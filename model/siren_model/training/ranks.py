"""Where training runs: a GPU if there is one, and every process that `torchrun` started.

Each rank holds all the ratings and weights and takes a share of every step. Alone, a process is
rank 0 of 1, and nothing here does anything.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import torch
from torch import Tensor, distributed

from siren_model.errors import InputError

PATIENCE = timedelta(hours=2)  # the others wait while rank 0 reads the store


@cache
def device() -> torch.device:
    """This rank's GPU, or the CPU if there is none that this build of torch can use."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    ranks, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if ranks > gpus:
        raise InputError(
            f"this machine has {ranks} ranks and GPUs for {gpus}: lower --nproc-per-node, "
            "or set CUDA_VISIBLE_DEVICES to nothing to train on the CPU"
        )
    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    try:
        torch.ones(1, device=gpu).add(1).item()  # fails if torch has no kernels for this GPU
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        print(f"Training on the CPU, since the GPU cannot be used: {cause}", file=sys.stderr)
        return torch.device("cpu")
    return gpu


@contextmanager
def joined() -> Iterator[None]:
    backend = "gloo"
    if device().type == "cuda":
        torch.cuda.set_device(device())
        backend = "cpu:gloo,cuda:nccl"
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
    """Rank 0's value. Hosts may round differently, and must still make the same choices."""
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def agree_on_weights(parameters: Iterable[Tensor]) -> None:
    for weights in parameters if count() > 1 else ():
        distributed.broadcast(weights.data, 0)


def sum_gradients(parameters: Iterable[Tensor]) -> None:
    """A sparse gradient has the same rows on every rank, so only its values travel."""
    transfers = []
    for weights in parameters if count() > 1 else ():
        if (gradient := weights.grad) is None:
            continue
        if gradient.is_sparse:
            weights.grad = gradient.coalesce()
            gradient = weights.grad.values()
        transfers.append(distributed.all_reduce(gradient, async_op=True))
    for transfer in transfers:
        transfer.wait()
