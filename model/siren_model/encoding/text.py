"""Vectors for items that training never saw, from their text alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from siren_model.arrays import Floats
from siren_model.data.text import ItemText
from siren_model.data.tokens import tf_idf, tokenise
from siren_model.encoding.blocks import Blocks


def directions(sums: Floats, centre: Floats) -> Floats:
    """[texts, r] of length 1, from the sums of their tokens' rows. 0 where no token is known."""
    centred = (sums - centre) * sums.any(axis=1, keepdims=True)
    unit: Floats = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    return unit


class TextEncoder:
    def __init__(self, weights: Mapping[str, Any], blocks: Blocks) -> None:
        self.blocks = blocks
        self.vocabulary, self.idf = weights["text.vocabulary"], weights["text.idf"]
        self.projection, self.centre = weights["text.projection"], weights["text.centre"]
        self.order_rows = weights["text.order_rows"]
        # From a direction to the item's vector, and to its row of the filter's inputs.
        self.to_vector, self.to_filter = weights["text.to_vector"], weights["text.to_filter"]

    def encode(self, texts: Sequence[ItemText]) -> tuple[Floats, Floats]:
        """The items' vectors, with no bias, and their inputs to the filter."""
        rows, columns, values = tf_idf(tokenise(texts), self.vocabulary, self.idf)
        ends = rows.searchsorted(np.arange(len(texts) + 1))
        sums = np.zeros((len(texts), self.projection.shape[1]), np.float32)
        order = np.zeros((len(texts), self.order_rows.shape[1]), np.float32)
        for text in range(len(texts)):
            own = slice(ends[text], ends[text + 1])
            sums[text] = values[own] @ self.projection[columns[own]]
            order[text] = values[own] @ self.order_rows[columns[own]]
        unit = directions(sums, self.centre)
        vectors = unit @ self.to_vector
        vectors[:, self.blocks.order] = order
        return vectors, unit @ self.to_filter
