"""What the catalogue's text says of each item: TF-IDF, and its leading directions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array

from siren_model.arrays import Floats, Ints
from siren_model.data.interactions import Interactions
from siren_model.data.text import ItemText
from siren_model.data.tokens import Tokens, tf_idf, tokenise
from siren_model.encoding.text import directions
from siren_model.training.graph import SparseMatrix
from siren_model.training.spectrum import SPARE_VECTORS, leading_vectors

MOST_TOKENS = 40_000  # the commonest
SMALL_CATALOGUE = 1_000  # items. In a larger one, a token of a single item is dropped
RANK = 48
ITERATIONS = 3


@dataclass(frozen=True)
class Words:
    vocabulary: Ints  # [tokens] ascending hashes
    idf: Floats  # [tokens]
    projection: Floats  # [tokens, rank]
    centre: Floats  # [rank]
    matrix: csr_array  # [items, tokens]
    directions: Floats  # [items, rank]

    @classmethod
    def fit(cls, data: Interactions) -> Self:
        """Of rank 0 if there is no text."""
        tokens, size = _tokens_of(data), len(data.item_ids)
        hashes, counts = np.unique(tokens.hashes, return_counts=True)
        described = len(np.unique(tokens.owners))
        useful = (counts < described) & (counts > (1 if size > SMALL_CATALOGUE else 0))
        kept = np.flatnonzero(useful)
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:MOST_TOKENS]])
        vocabulary, idf = hashes[kept], np.log(described / counts[kept]).astype(np.float32)
        matrix = _matrix(tokens, vocabulary, idf, size)
        if not len(kept):
            projection = np.zeros((0, 0), np.float32)
        else:
            start = torch.randn(len(kept), RANK + SPARE_VECTORS)
            projection = leading_vectors(SparseMatrix(matrix), start, RANK, ITERATIONS)[1].numpy()
        sums = matrix @ projection
        centre = sums.sum(axis=0) / max(described, 1)
        return cls(vocabulary, idf, projection, centre, matrix, directions(sums, centre))

    @classmethod
    def reuse(cls, weights: Mapping[str, Any], data: Interactions) -> Self:
        """With an earlier model's vocabulary and directions."""
        vocabulary, idf, projection, centre = (
            np.array(weights[f"text.{name}"])
            for name in ("vocabulary", "idf", "projection", "centre")
        )
        matrix = _matrix(_tokens_of(data), vocabulary, idf, len(data.item_ids))
        unit = directions(matrix @ projection, centre)
        return cls(vocabulary, idf, projection, centre, matrix, unit)

    @property
    def weights(self) -> dict[str, Floats]:
        names = ("vocabulary", "idf", "projection", "centre")
        return {f"text.{name}": getattr(self, name) for name in names}


def _tokens_of(data: Interactions) -> Tokens:
    blank = ItemText()
    return tokenise([data.texts.get(name, blank) for name in data.item_ids] if data.texts else [])


def _matrix(tokens: Tokens, vocabulary: Ints, idf: Floats, items: int) -> csr_array:
    if not len(vocabulary):
        return csr_array((items, 0), dtype=np.float32)
    rows, columns, values = tf_idf(tokens, vocabulary, idf)
    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((values, places), shape=(items, len(vocabulary)))
