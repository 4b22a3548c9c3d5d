"""The user side of the `live` recipe in NumPy: from a user's edges to z_u, with no torch.

Each edge sends one message to each block of the vector. Dislikes then steer: their messages are
turned round. Given the norms, a score is a sum over edges, which is what makes reasons exact.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Self

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.data.edges import Edges
from siren_model.data.popularity import DAY
from siren_model.encoding.attention import Attended, Attention, sigmoid
from siren_model.encoding.blocks import Blocks, PerBlock
from siren_model.encoding.order import OrderEncoder, roles_of
from siren_model.encoding.table import Table

DISLIKE_INTEREST = 0.5  # what an edge that is no like says of a user's interests; a like says 1
SURPRISE_WITHOUT_LIKES = 0.6  # at least, since then dislikes are all there is to go by
SURPRISE_SOFTNESS = 0.25  # of the step from unsurprising to surprising, in reaches
TYPICAL_EDGES = 20
MOST_EDGES = 5_000  # of one user: the newest
# Someone long away wants their lasting taste, so the weight of `order` moves to these blocks.
HANDOVER = PerBlock(taste=1.2, order=-0.9, filter=0.7)
HALF_AWAY = 30 * DAY
HALF_LONG = 30  # edges. In a shorter history, the last few are all the taste that is known


class EncoderParams(NamedTuple):
    blocks: PerBlock  # their weights
    push: float  # of a surprising dislike, in multiples of its own message; 0 ignores dislikes
    reach: float  # how far below the user's best score a dislike is still half surprising
    least_push: float = 0.0  # above 1, every dislike steers away
    length_exponent: float = 0.0  # `taste` is divided by the number of edges to this power
    present: float = 0.0  # the time of training, from which a user's absence is measured
    # Bundles of format 1 weigh all likes the same, and may fade them by their age in days.
    graded: bool = True
    memory: float = 0.0

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"blocks": self.blocks._asdict()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{**values, "blocks": PerBlock(**values["blocks"])})


@dataclass
class Encoding:
    """One pass through the encoder."""

    vectors: Floats  # [users, width]
    edges: Edges  # those that count
    taste: Floats  # [edges]: the factor on the item's row, in the message to each block
    text: Floats
    filter: Floats
    order: Floats  # [edges, width of the block]: before the block's `output`
    attended: Attended
    pushes: Floats  # [edges]


def absence(edges: Edges, present: float) -> Floats:
    """[users]: 0 for one who was active lately or is undated, 1 for a long history long ago."""
    gaps, lengths = np.fmax(present - edges.newest_times(), 0) ** 2, np.diff(edges.offsets) ** 2.0
    shares: Floats = gaps / (gaps + HALF_AWAY**2) * lengths / (lengths + HALF_LONG**2)
    return shares


class Encoder:
    def __init__(
        self,
        weights: Mapping[str, Any],
        params: EncoderParams,
        blocks: Blocks,
        item_vectors: Floats,
        blank_item: Floats | float = 0.0,
    ) -> None:
        self.params, self.blocks = params, blocks
        self.items, self.filter = Table(item_vectors, blank_item), Table(weights["filter"])
        self.is_known = Table(weights["is_known"])  # whether the item's row says anything of taste
        self.kind_weights: Floats = weights["kind_weights"]
        self.attention = Attention(weights)
        self.order = OrderEncoder(weights) if blocks.widths["order"] else None
        self.probes: Ints = weights["probes"]  # ascending rows of the likeliest items
        self.probe_vectors = item_vectors[self.probes].astype(np.float64).T
        self._is_probe = np.zeros(len(item_vectors) + 1, bool)  # the last is for newer items
        self._is_probe[self.probes] = True

    def encode(self, edges: Edges) -> Encoding:
        """`edges` has the model's codes of kinds."""
        edges, blocks, params = self._informative(edges), self.blocks, self.params
        count, owners, liked = edges.shape[0], edges.users, edges.liked
        weights = self.kind_weights[edges.kinds] * (liked | (params.push > 0))
        if params.memory:
            weights *= _age_in_days(edges) ** -params.memory
        weights /= np.sqrt(np.bincount(owners, weights**2, count).clip(1e-12))[owners]
        liked_share = np.bincount(owners, weights**2 * liked, count)
        if params.graded:
            weights *= edges.strengths
        interests = np.where(liked, weights, DISLIKE_INTEREST * weights)

        moved = (
            params.blocks.order * absence(edges, params.present) if self.order else np.zeros(count)
        )
        of_taste, of_text, of_order, of_filter = (params.blocks + np.outer(moved, HANDOVER)).T
        signed = np.array([weights * liked, weights * ~liked, interests], np.float32)
        sums = np.empty((count, 3, blocks.similarity))
        vectors = np.ones((count, blocks.width))
        rows, inputs = self.items[edges.items], self.filter[edges.items]
        for user, own in enumerate(starmap(slice, pairwise(edges.offsets.tolist()))):
            sums[user] = signed[:, own] @ rows[own, : blocks.similarity]
            vectors[user, blocks.filter] = signed[2, own] @ inputs[own]
        order = rows[:, blocks.order]
        if self.order:
            z, order = self._order(edges, order)
            vectors[:, blocks.order] = of_order[:, None] * z
            order *= of_order[owners, None].astype(np.float32)

        lengths = np.diff(edges.offsets).clip(1) / TYPICAL_EDGES
        of_taste = of_taste * lengths**-params.length_exponent
        attended = self.attention(np.ascontiguousarray(sums[:, :2, blocks.taste]), liked_share)
        vectors[:, blocks.taste] = of_taste[:, None] * attended.z
        vectors[:, blocks.text] = of_text[:, None] * sums[:, 2, blocks.text]
        filtered = vectors[:, blocks.filter]
        of_filter = of_filter / np.sqrt(np.vecdot(filtered, filtered) + 1e-12)
        filtered *= of_filter[:, None]

        encoding = Encoding(
            vectors,
            edges,
            taste=weights * of_taste[owners],
            text=interests * of_text[owners],
            filter=interests * of_filter[owners],
            order=order,
            attended=attended,
            pushes=params.push * edges.aversions,
        )
        if encoding.pushes.any():
            self._steer(encoding)
        return encoding

    def messages(self, encoding: Encoding, user: int, places: Ints) -> Floats:
        """[places, width], for some of the user's edges.

        The messages of all add up to the vector, less the part that is the same for everyone.
        """
        rows = encoding.edges.offsets[user] + places
        direct = self._direct_messages(encoding, rows)[0]
        messages, taste = direct.copy(), self.blocks.taste
        liked = encoding.edges.liked[rows]
        alpha_p, alpha_n = encoding.attended.importance[user]
        messages[liked, taste] *= alpha_p
        if not liked.all():
            active = encoding.attended.active[user]
            others = self.attention.through_mlp(direct[~liked, taste], active)
            messages[~liked, taste] = alpha_n * others
        messages -= encoding.pushes[rows, None] * direct
        return messages

    def _best_scores(self, encoding: Encoding) -> Floats:
        """[users]: about the score of each one's best new item."""
        edges, scores = encoding.edges, encoding.vectors @ self.probe_vectors
        own = np.flatnonzero(self._is_probe.take(edges.items, mode="clip"))
        slots = self.probes.searchsorted(edges.items[own])
        lowest = scores.min(axis=1)
        scores[edges.users[own], slots] = -np.inf
        best: Floats = np.maximum(scores.max(axis=1), lowest)
        return best

    def _informative(self, edges: Edges) -> Edges:
        counts = self.is_known[edges.items] & (edges.strengths > 0)
        if len(edges) > MOST_EDGES:
            for user in np.flatnonzero(np.diff(edges.offsets) > MOST_EDGES):
                start, end = edges.offsets[user : user + 2]
                ages = np.nan_to_num(edges.times[start:end]).argsort(kind="stable")
                counts[start + ages[:-MOST_EDGES]] = False
        return edges if counts.all() else edges.select(counts)

    def _order(self, edges: Edges, vectors: Floats) -> tuple[Floats, Floats]:
        """The users' `order` blocks, and the edges' parts of them."""
        assert self.order
        roles = roles_of(edges.kinds, edges.liked, edges.aversions)
        strengths = edges.strengths * (edges.liked | (self.params.push > 0))
        totals, parts = np.zeros((edges.shape[0], vectors.shape[1])), vectors
        if len(edges):
            parts = self.order.parts(edges.users, vectors, roles, strengths, edges.times)
            has_edges = np.diff(edges.offsets) > 0
            totals[has_edges] = np.add.reduceat(parts, edges.offsets[:-1][has_edges])
        return self.order.vectors(totals), parts

    def _direct_messages(self, encoding: Encoding, rows: Ints) -> tuple[Floats, Floats]:
        """Those edges' messages before attention and steering, and their items' vectors."""
        blocks, items = self.blocks, encoding.edges.items[rows]
        vectors = self.items[items]
        messages = np.zeros_like(vectors)
        for block, factors, source in (
            (blocks.taste, encoding.taste, vectors[:, blocks.taste]),
            (blocks.text, encoding.text, vectors[:, blocks.text]),
            (blocks.filter, encoding.filter, self.filter[items]),
        ):
            np.multiply(factors[rows, None].astype(np.float32), source, out=messages[:, block])
        if self.order:
            messages[:, blocks.order] = encoding.order[rows] @ self.order.output
        return messages, vectors

    def _steer(self, encoding: Encoding) -> None:
        """Push each vector away from its dislikes, and leave the sizes in `encoding.pushes`.

        People rate what they chose, so a dislike also tells of an interest. It pushes in
        proportion to its surprise: how near the top of the user's list the item would have stood.
        """
        edges, vectors, params = encoding.edges, encoding.vectors, self.params
        rows = np.flatnonzero(encoding.pushes)
        users, best = edges.users[rows], self._best_scores(encoding)
        messages, disliked = self._direct_messages(encoding, rows)
        without_own = vectors.astype(np.float32).take(users, axis=0)
        without_own -= messages
        scores = np.vecdot(without_own, disliked)
        surprise = sigmoid((1 + (scores - best[users]) / params.reach) / SURPRISE_SOFTNESS)
        has_no_likes = np.bincount(edges.users, edges.liked)[users] == 0
        surprise[has_no_likes] = surprise[has_no_likes].clip(SURPRISE_WITHOUT_LIKES)
        # Undated imports keep their evidence of interest: turning all of it round costs accuracy.
        least = np.where(has_no_likes | np.isfinite(edges.times[rows]), params.least_push, 0)
        pushes = np.maximum(encoding.pushes[rows] * surprise, least).astype(np.float32)
        encoding.pushes[rows] = pushes
        ends = users.searchsorted(np.arange(len(best) + 1)).tolist()
        for vector, (start, end) in zip(vectors, pairwise(ends), strict=True):
            vector -= pushes[start:end] @ messages[start:end]


def _age_in_days(edges: Edges) -> Floats:
    """[edges]: 1 for a user's newest. An undated edge counts as a year older."""
    days = (edges.newest_times()[edges.users] - edges.times) / DAY
    ages: Floats = 1 + np.nan_to_num(days, nan=365)
    return ages
