"""Whether a retrain may start from the last model, and what it then starts with."""

from dataclasses import asdict

import numpy as np

from siren_model.arrays import Floats
from siren_model.bundle.fitted import Lineage, Parent
from siren_model.bundle.model import Model
from siren_model.data.interactions import Interactions
from siren_model.encoding.blocks import Blocks
from siren_model.settings import Settings

FEWEST_RATINGS = 200_000  # with fewer, training from scratch takes seconds
# Past either of these, validation chooses everything afresh.
MOST_CHANGED = 0.2
MOST_RETRAINS = 30
BY_ITEM = ("filter", "is_known", "live_bias", "own.item_facts")  # weights that training makes anew


def as_parent(model: Model, data: Interactions, settings: Settings) -> Parent | None:
    """None where a training from scratch is called for."""
    manifest, arrays = model.bundle.manifest, model.bundle.arrays
    if not (model.live and model.validation) or len(data) < FEWEST_RATINGS:
        return None
    # With more hops, a bundle holds the table only after propagation.
    if settings.live.hops > 1 or manifest["settings"] != asdict(settings):
        return None
    if model.scale != data.scale or model.vocabulary != data.vocabulary:
        return None
    # A warm retrain keeps the vocabulary, and what validation found each kind to mean.
    if len(data.texts) * (1 - MOST_CHANGED) > manifest["described_items"]:
        return None
    if not set(np.flatnonzero(np.bincount(data.kinds)).tolist()) <= set(manifest["kinds_seen"]):
        return None
    learnt, unchanged = model.learnt(data)
    unseen, removed = ~unchanged, len(arrays["rated_items"]) - int(np.count_nonzero(learnt))
    past = model.lineage or Lineage(retrains=0, changed=0, origin=model.validation)
    changed = past.changed + int(np.count_nonzero(unseen)) + removed
    if changed > MOST_CHANGED * len(unseen) or past.retrains >= MOST_RETRAINS:
        return None
    rows, blocks = model.item_ids.rows(data.item_ids), Blocks.of(**model.live.widths)
    is_new = (rows < 0) | (arrays["item_edges"][rows] == 0)

    def aligned(array: Floats) -> Floats:
        taken = array[rows]
        taken[is_new] = 0
        return taken

    weights = {name: each for name, each in model.weights.items() if name not in BY_ITEM}
    if blocks.widths["order"]:
        if "order.squares" not in weights:
            return None
        weights["order.squares"] = aligned(weights["order.squares"])
    return Parent(
        taste=aligned(model.item_vectors[:, blocks.taste]),
        order=aligned(model.item_vectors[:, blocks.order]),
        filter_inputs=aligned(model.weights["filter"]),
        filter_outputs=aligned(model.item_vectors[:, blocks.filter]),
        weights=weights,
        chosen=manifest["chosen"],
        trend=model.trend,
        unseen=unseen,
        lineage=Lineage(retrains=past.retrains + 1, changed=changed, origin=past.origin),
    )
