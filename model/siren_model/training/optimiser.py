"""RMSprop by rows, with weight decay and averaged weights. A step touches only rows in play."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from siren_model.arrays import Floats

ROUNDS = 12  # in an epoch. Whatever touches every row is done once a round, not once a step
SQUARES_KEPT = 0.99  # a round
AVERAGED_SHARE = 0.2  # of the rounds so far


class Rates(NamedTuple):
    """With one step to a round. A decay is a multiple of its rate."""

    table: float
    dense: float
    table_decay: float
    dense_decay: float


class RowOptimiser:
    def __init__(self, model: nn.Module, steps_per_epoch: int, rates: Rates) -> None:
        self.steps_per_round = max(round(steps_per_epoch / ROUNDS), 1)
        self.param_groups: list[dict[str, Any]] = [
            {
                "params": [weights],
                "lr": rates.table if name == "table" else rates.dense,
                "decay": rates.table_decay if name == "table" else rates.dense_decay,
                "squares": weights.new_zeros(len(weights)),
                "steps": 0.0,  # that the squares are the sum of
                "average": weights.detach().clone(),
            }
            for name, weights in model.named_parameters()
        ]
        self._names = [name for name, _ in model.named_parameters()]
        self.steps = self.rounds = 0

    @torch.no_grad()
    def step(self) -> None:
        self.steps += 1
        for group in self.param_groups:
            group["steps"] += 1
            (weights,), squares = group["params"], group["squares"]
            rows, gradient = _rows_of(weights.grad)
            squares.index_add_(0, rows, gradient.norm(dim=1).square_() / gradient.shape[1])
            # More and smaller batches take shorter steps, and a round moves a row as far.
            sizes = (squares[rows] * (self.steps_per_round / group["steps"])).sqrt_()
            gradient.mul_((-group["lr"] / (sizes + 1e-12))[:, None])
            weights.view(len(weights), -1).index_add_(0, rows, gradient)
        if self.steps % self.steps_per_round == 0:
            self._end_round()

    def zero_grad(self) -> None:
        for group in self.param_groups:
            group["params"][0].grad = None

    def mean_squares(self) -> Floats:
        """[rows of the table]: of a step's gradient."""
        squares: Tensor = self._table["squares"] / max(self._table["steps"], 1)
        return squares.cpu().numpy()

    def resume(self, mean_squares: Floats, steps: int) -> None:
        """Go on as if that many steps of an earlier training had just been taken.

        Without them, a row that a short training meets only as a rival has nothing but tiny
        gradients to be measured by, and so takes full steps away from all that it had learnt.
        """
        self._table["squares"].copy_(torch.tensor(mean_squares * steps))
        self._table["steps"] = float(steps)

    def restart_average(self) -> None:
        self.rounds = 0

    def go_on_from_average(self, pace: float = 1.0) -> None:
        """The average is far less noisy than the last step's weights. `pace` scales the rates."""
        self._swap()
        for group in self.param_groups:
            group["lr"] *= pace

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, the model has the averaged weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @property
    def _table(self) -> dict[str, Any]:
        return self.param_groups[self._names.index("table")]

    def _swap(self) -> None:
        for group in self.param_groups if self.rounds else ():  # or there is no average yet
            (weights,) = group["params"]
            weights.data, group["average"] = group["average"], weights.data

    def _end_round(self) -> None:
        self.rounds += 1
        for group in self.param_groups:
            group["steps"] *= SQUARES_KEPT
            group["squares"] *= SQUARES_KEPT
            weights = group["params"][0].mul_(math.exp(-group["lr"] * group["decay"]))
            group["average"].lerp_(weights, 1 / (1 + AVERAGED_SHARE * (self.rounds - 1)))


def _rows_of(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that have a gradient, and theirs: [rows] and [rows, columns]."""
    if gradient.is_sparse:
        gradient = gradient.coalesce()
        return gradient.indices()[0], gradient.values()
    return torch.arange(len(gradient), device=gradient.device), gradient.view(len(gradient), -1)
