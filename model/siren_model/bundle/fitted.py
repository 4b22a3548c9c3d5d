"""What training hands over, as plain arrays and JSON values, free of torch."""

from dataclasses import dataclass, field
from typing import Any

from siren_model.arrays import Floats
from siren_model.data.trend import Trend


@dataclass(frozen=True, kw_only=True)
class Validation:
    """nDCG@10 on held-out ratings, measured before the model learnt from them."""

    users: int
    ndcg: float
    trending_ndcg: float
    standard_error: float  # of the mean over users of (ndcg - trending_ndcg)
    by_time: bool
    curve: list[tuple[float, float, float]]  # epoch, seconds, nDCG


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """How far a warm-started model is from the last training from scratch."""

    retrains: int
    changed: int  # ratings added or removed since
    origin: Validation  # of that training


@dataclass(frozen=True, kw_only=True)
class Fitted:
    user_vectors: Floats  # [users, width] float32; a score is an inner product with an item's
    item_vectors: Floats  # [items, width] float32
    taste_width: int  # the leading coordinates, which define similarity; the rest carry biases
    trend: Trend
    validation: Validation | None  # None when there are too few ratings to hold any out
    encoder: dict[str, Floats] = field(default_factory=dict)  # empty for stored user vectors
    chosen: dict[str, Any] = field(default_factory=dict)  # what validation picked
    lineage: Lineage | None = None  # None when trained from scratch
