"""What training has learnt, and how a blend puts it together into vectors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from siren_model.arrays import Floats
from siren_model.data.edges import Edges
from siren_model.data.popularity import ALL_TIME, Popularity
from siren_model.encoding.bias import FixedTerms, live_terms
from siren_model.encoding.blocks import Blocks, PerBlock
from siren_model.encoding.encoder import Encoder, EncoderParams
from siren_model.training.live.filter import Filter
from siren_model.training.live.words import Words

PROBES = 256  # the likeliest items, whose best score stands for a user's best
EDGES_PER_BATCH = 6_144  # whose vectors then stay in the processor's cache
MOST_THREADS = 4  # more would only wait for the interpreter
TEXT_LENGTH = 0.7  # of an item's `text` block, in typical lengths of `taste`: its say in similarity
RIDGE = 1.0
LEAST_PUSH = 1.2
NO_COUNTS = (0.0,) * (ALL_TIME + 1)


class Steering(NamedTuple):
    """How firmly dislikes steer: see `EncoderParams`."""

    push: float
    reach: float  # in sums of the blocks' weights


GENTLE, USUAL, FIRM = Steering(2.2, 0.45), Steering(2.6, 1.5), Steering(3.1, 3.2)


class Blend(NamedTuple):
    """The weights of a score's terms."""

    blocks: PerBlock
    fixed: FixedTerms
    counts: tuple[float, ...] = NO_COUNTS  # of each row of `live_terms`
    length_exponent: float = 0.0
    steering: Steering = USUAL

    def as_json(self) -> dict[str, Any]:
        nested = {name: getattr(self, name)._asdict() for name in ("blocks", "fixed", "steering")}
        return self._asdict() | nested

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "blocks": PerBlock(**values["blocks"]),
            "fixed": FixedTerms(**values["fixed"]),
            "steering": Steering(**values["steering"]),
            "counts": tuple(values["counts"]),
        }
        return cls(**values | nested)


class Learnt(NamedTuple):
    """One block."""

    vectors: Floats  # [items, width]
    weights: dict[str, Floats]  # for the encoder


@dataclass(frozen=True)
class Parts:
    edges: Edges  # that they were learnt from
    taste: Learnt
    order: Learnt
    filter: Filter
    words: Words
    hears_dislikes: bool
    popularity: Popularity  # of the edges
    fixed_terms: Floats  # likewise

    @cached_property
    def blocks(self) -> Blocks:
        sides = self.taste.vectors, self.words.directions, self.order.vectors, self.filter.outputs
        return Blocks.of(*(side.shape[1] for side in sides))

    def live_bias(self, blend: Blend) -> Floats:
        """[items]: what the counts add to the bias, as they stood in training."""
        bias: Floats = np.array(blend.counts, np.float32) @ live_terms(self.popularity)
        return bias

    def encoder(self, blend: Blend) -> Encoder:
        """It shares its item vectors with any earlier one, whose bias it overwrites."""
        vectors, weights = self._arrays
        bias = self.fixed_terms @ np.array(blend.fixed, np.float32) + self.live_bias(blend)
        vectors[:, self.blocks.bias] = bias
        # Not by the bias, which may be low for popular items that the blocks already favour.
        likeliest = np.argsort(-self.live_bias(blend) - self.fixed_terms[:, 0], kind="stable")[
            :PROBES
        ]
        weights["probes"] = np.sort(likeliest)

        present = [
            w for w, size in zip(blend.blocks, self.blocks.widths.values(), strict=True) if size
        ]
        params = EncoderParams(
            blocks=blend.blocks._replace(text=blend.blocks.text / self.text_length**2),
            push=blend.steering.push if self.hears_dislikes else 0.0,
            reach=blend.steering.reach * sum(present),  # it is a difference of scores
            least_push=LEAST_PUSH,
            present=self.popularity.present,
            length_exponent=blend.length_exponent,
        )
        return Encoder(weights, params, self.blocks, vectors)

    @property
    def weights(self) -> dict[str, Floats]:
        """Of the last encoder."""
        return self._arrays[1]

    @cached_property
    def text_length(self) -> float:
        lengths = np.linalg.norm(self.taste.vectors, axis=1)
        return TEXT_LENGTH * float(np.median(lengths[self.edges.likes > 0]))

    @cached_property
    def _arrays(self) -> tuple[Floats, dict[str, Any]]:
        """An item with no edges takes what its text predicts, as one newer than the model will."""
        blocks, unit = self.blocks, self.words.directions
        degrees = np.bincount(self.edges.items, minlength=len(unit))
        sides = self.taste.vectors, self.text_length * unit, self.order.vectors, self.filter.outputs
        vectors = np.hstack([*sides, np.zeros((len(unit), 1))], dtype=np.float32)
        inputs = self.filter.inputs.copy()

        weighted = unit.T * np.log1p(degrees, dtype=np.float32)
        inverse = np.linalg.inv(weighted @ unit + RIDGE * np.eye(unit.shape[1])).astype(np.float32)
        to_vector, to_filter = inverse @ (weighted @ vectors), inverse @ (weighted @ inputs)
        to_vector[:, blocks.text] = self.text_length * np.eye(unit.shape[1])
        is_new = degrees == 0
        for block in (blocks.taste, blocks.filter):
            vectors[is_new, block] = unit[is_new] @ to_vector[:, block]
        inputs[is_new] = unit[is_new] @ to_filter

        weights = {
            "filter": inputs,
            "is_known": ~is_new | unit.any(axis=1),
            "text.to_vector": to_vector,
            "text.to_filter": to_filter,
            "text.order_rows": np.zeros((len(self.words.vocabulary), 0), np.float32),
        }
        return vectors, weights | self.words.weights | self.taste.weights | self.order.weights


def batches_of(edges: Edges) -> list[slice]:
    """The users, in runs of about EDGES_PER_BATCH edges."""
    costs = edges.offsets + 2 * np.arange(len(edges.offsets))
    cuts = np.unique([*costs.searchsorted(range(0, costs[-1], EDGES_PER_BATCH)), edges.shape[0]])
    return [slice(first, end) for first, end in pairwise(cuts.tolist())]


def encode_all(encoder: Encoder, edges: Edges) -> Floats:
    """[users, width] float32, by the encoder that serves requests."""
    vectors = np.empty((edges.shape[0], encoder.blocks.width), np.float32)

    def encode(users: slice) -> None:
        vectors[users] = encoder.encode(edges.of_users(users.start, users.stop)).vectors

    with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_THREADS)) as threads:
        list(threads.map(encode, batches_of(edges)))
    return vectors
