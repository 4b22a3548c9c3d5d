"""SiReN's MLP and attention model, in NumPy."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats

EPSILON = 1e-3  # keeps the attention's rescaling finite


class Attended(NamedTuple):
    z: Floats  # [users, d]
    importance: Floats  # [users, 2]: α^p and α^n, rescaled
    active: Floats  # [users, hidden]: the MLP's ReLU


class Attention:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        # Products across users are in float64, so that a batch's size cannot change a rounding.
        self.dense = {
            name: array.astype(np.float64).T
            for name, array in weights.items()
            if name.startswith(("mlp.", "attention."))
        }

    def __call__(self, branches: Floats, liked_share: Floats) -> Attended:
        """From each user's sum over likes and sum over other edges: [users, 2, d]."""
        zp, zn, dense = branches[:, 0], branches[:, 1], self.dense
        importance: Floats = np.ones((len(zp), 2))
        active = zn[:, :0]
        if "mlp.hidden.weight" in dense:
            active = np.maximum(zn @ dense["mlp.hidden.weight"], 0)
            zn += active @ dense["mlp.output.weight"]
        if "attention.q.weight" in dense:
            hidden = branches.reshape(-1, zp.shape[1]) @ dense["attention.transform.weight"]
            w = np.tanh(hidden + dense["attention.transform.bias"]) @ dense["attention.q.weight"]
            importance = sigmoid((w[0::2] - w[1::2]) * (1, -1))
            positive, negative = importance.T**2
            importance /= np.sqrt(negative + (positive - negative) * liked_share + EPSILON)[:, None]
        return Attended(importance[:, :1] * zp + importance[:, 1:] * zn, importance, active)

    def through_mlp(self, messages: Floats, active: Floats) -> Floats:
        """What each of one user's negative messages [edges, d] adds to z^n, given their ReLU."""
        if "mlp.hidden.weight" not in self.dense:
            return messages
        hidden = messages @ self.dense["mlp.hidden.weight"] * (active > 0)
        added: Floats = hidden @ self.dense["mlp.output.weight"]
        return messages + added


def sigmoid(x: Floats) -> Floats:
    squashed: Floats = 0.5 + 0.5 * np.tanh(x / 2)
    return squashed
