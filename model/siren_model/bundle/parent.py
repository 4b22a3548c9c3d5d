"""The model that a warm retrain starts from, laid out on the new ratings' codes."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.fitted import Lineage
from siren_model.data.interactions import Interactions
from siren_model.data.trend import Trend
from siren_model.settings import Settings

if TYPE_CHECKING:  # the trainer unpickles a Parent, and must not import FAISS
    from siren_model.bundle.model import Model

FEWEST_RATINGS = 200_000  # with fewer, training from scratch takes seconds
# Past either of these, validation chooses everything afresh.
MOST_CHANGED = 0.2
MOST_RETRAINS = 30


@dataclass(frozen=True, kw_only=True)
class Parent:
    """An item that the parent did not have gets rows of zeros."""

    table: Floats  # [items, d]
    filter_inputs: Floats  # [items, rank]
    filter_outputs: Floats  # [items, rank]
    dense: dict[str, Floats]
    chosen: dict[str, Any]
    trend: Trend
    unseen: Mask  # [ratings]: the pairs that it never learnt
    lineage: Lineage  # of its child


def as_parent(model: Model, ratings: Interactions, settings: Settings) -> Parent | None:
    """None where a training from scratch is called for."""
    manifest, encoder = model.bundle.manifest, model.encoder
    if not (encoder and model.validation) or len(ratings) < FEWEST_RATINGS:
        return None
    # With more hops, a bundle holds the table only after propagation.
    if settings.live.hops > 1 or manifest["settings"] != asdict(settings):
        return None
    if model.scale != ratings.scale:
        return None
    rows = model.item_ids.rows(ratings.item_ids)
    unseen = ~_was_learnt(model, ratings, rows)
    added = int(np.count_nonzero(unseen))
    removed = manifest["counts"]["ratings"] - (len(ratings) - added)
    past = model.lineage or Lineage(retrains=0, changed=0, origin=model.validation)
    lineage = Lineage(
        retrains=past.retrains + 1, changed=past.changed + added + removed, origin=past.origin
    )
    if lineage.changed > MOST_CHANGED * len(ratings) or lineage.retrains > MOST_RETRAINS:
        return None

    def aligned(array: Floats) -> Floats:
        taken = array[rows]
        taken[rows < 0] = 0
        return taken

    return Parent(
        table=aligned(model.item_vectors[:, : encoder.d]),
        filter_inputs=aligned(encoder.filter),
        filter_outputs=aligned(model.item_vectors[:, encoder.d : -1]),
        dense={name: model.weights[name] for name in encoder.dense},
        chosen=manifest["chosen"],
        trend=model.trend,
        unseen=unseen,
        lineage=lineage,
    )


def _was_learnt(model: Model, ratings: Interactions, item_rows: Ints) -> Mask:
    arrays, size = model.bundle.arrays, len(model.item_ids)
    counts = np.diff(arrays["rated_offsets"])
    learnt = np.repeat(np.arange(len(counts)) * size, counts) + arrays["rated_items"]  # ascending
    users, items = model.user_ids.rows(ratings.user_ids)[ratings.users], item_rows[ratings.items]
    pairs = users * size + items
    found: Mask = learnt.take(learnt.searchsorted(pairs), mode="clip") == pairs
    return found & (users >= 0) & (items >= 0)
