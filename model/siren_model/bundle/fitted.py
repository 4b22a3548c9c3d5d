"""What training hands over, as plain arrays and JSON values, free of torch."""

from dataclasses import dataclass, field
from typing import Any

from siren_model.arrays import Floats, Mask
from siren_model.data.trend import Trend


@dataclass(frozen=True, kw_only=True)
class Validation:
    """nDCG@10 on held-out likes, measured before the model learnt from them."""

    users: int
    ndcg: float
    trending_ndcg: float
    standard_error: float  # of the mean over users of (ndcg - trending_ndcg)
    by_time: bool  # a replay of the newest likes, rather than likes hidden at random
    curve: list[tuple[float, float, float]]  # epoch, seconds, nDCG


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """How far a warm-started model is from the last training from scratch."""

    retrains: int
    changed: int  # edges added, changed or removed since
    origin: Validation  # of that training


@dataclass(frozen=True, kw_only=True)
class Live:
    """What the `live` recipe's encoder needs, beside its arrays."""

    widths: dict[str, int]  # of the blocks
    params: dict[str, Any]  # an `EncoderParams`
    count_weights: list[float]  # of each row of `live_terms`
    new_item_bias: float
    is_personal: bool  # False if validation found nothing better than the trending list


@dataclass(frozen=True, kw_only=True)
class Parent:
    """The model that a warm retrain starts from, laid out on the new data's codes.

    An item that it had no edge of gets rows of zeros.
    """

    taste: Floats  # [items, width of the block]
    order: Floats
    filter_inputs: Floats
    filter_outputs: Floats
    weights: dict[str, Floats]  # the encoder's and the optimiser's, less those made anew
    chosen: dict[str, Any]
    trend: Trend
    unseen: Mask  # [edges]: those that it never learnt as they are now
    lineage: Lineage  # of its child


@dataclass(frozen=True, kw_only=True)
class Fitted:
    user_vectors: Floats  # [users, width] float32; a score is an inner product with an item's
    item_vectors: Floats  # [items, width] float32
    taste_width: int  # the leading coordinates, which define similarity; the rest carry biases
    trend: Trend
    validation: Validation | None  # None when there are too few ratings to hold any out
    live: Live | None = None  # None for stored user vectors
    weights: dict[str, Floats] = field(default_factory=dict)  # the encoder's
    chosen: dict[str, Any] = field(default_factory=dict)  # what validation picked
    lineage: Lineage | None = None  # None when trained from scratch
