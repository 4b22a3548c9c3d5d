"""The one optimiser loop: learning-rate schedule, progress, seeding and precision."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from tqdm import tqdm

from siren_model.errors import SirenError
from siren_model.training import ranks

LOG_SECONDS = 30  # between two lines of progress, where no terminal can redraw them

# From the share of training done to the factor on every learning rate.
Schedule = Callable[[float], float]


class Optimiser(Protocol):
    param_groups: list[dict[str, Any]]

    def step(self) -> object: ...

    def zero_grad(self) -> None: ...


class Epoch(NamedTuple):
    number: int  # from 1
    seconds: float  # since the loop began
    loss: float  # the mean over the epoch's steps


def constant(done: float) -> float:
    return 1.0


def hold_then_decay(done: float) -> float:
    """The full rate for the first half, then falling linearly to zero."""
    return min(1.0, 2 * (1 - done))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable training that leaves the caller's random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # Adam's moments decay into them, and they are slow
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def mixed_precision() -> torch.autocast:
    """Dense products in bfloat16, on processors that have it in hardware."""
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native, cache_enabled=False)


@contextmanager
def rough_products() -> Iterator[None]:
    """As `mixed_precision`, but results are float32, so that close scores do not tie."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def optimise(
    optimiser: Optimiser,
    losses: Callable[[], Iterable[Tensor]],
    *,
    epochs: int,
    steps_per_epoch: int,
    schedule: Schedule = hold_then_decay,
    label: str = "Training",
    progress: bool = True,
) -> Iterator[Epoch]:
    """Take a step on each loss that `losses()` lazily yields, calling it once an epoch.

    Yields after every epoch, so that the caller can validate, change the data or stop.
    """
    rates = [group["lr"] for group in optimiser.param_groups]
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    ranks.agree_on_weights(parameters)
    started = time.perf_counter()
    with tqdm(
        total=epochs * steps_per_epoch,
        desc=label,
        unit="step",
        disable=not progress,
        mininterval=0.1 if sys.stderr.isatty() else LOG_SECONDS,
        maxinterval=LOG_SECONDS,
    ) as bar:
        for epoch in range(epochs):
            total = 0.0
            for step, loss in enumerate(losses()):
                factor = schedule((epoch + min(step / steps_per_epoch, 1)) / epochs)
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * factor
                loss.backward()  # type: ignore[no-untyped-call]
                ranks.sum_gradients(parameters)
                optimiser.step()
                optimiser.zero_grad()
                total += loss.item() / steps_per_epoch
                bar.update()
            if not math.isfinite(total):
                raise SirenError(f"training diverged in epoch {epoch + 1}; lower the learning rate")
            bar.set_postfix(loss=f"{total:.4g}", refresh=False)
            yield Epoch(epoch + 1, time.perf_counter() - started, total)
