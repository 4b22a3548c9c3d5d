"""Reads a bundle of format 1 as one of today's format that gives the same lists."""

from dataclasses import asdict
from typing import Any

import numpy as np

from siren_model.bundle.files import Bundle
from siren_model.bundle.fitted import Live
from siren_model.data.kinds import BUILT_IN
from siren_model.encoding.blocks import PerBlock
from siren_model.encoding.encoder import EncoderParams
from siren_model.encoding.own import ITEM_FACTS, prior_weights


def upgraded(bundle: Bundle) -> Bundle:
    """Its manifest keeps `format`, and such a model is never the start of a warm retrain."""
    manifest: dict[str, Any] = {"added_kinds": [], "live": None, **bundle.manifest}
    arrays = dict(bundle.arrays)
    items, width = arrays["item_vectors"].shape
    arrays["shunned"] = np.zeros(items, bool)
    if "encoder.dials" in arrays:
        learned, filtered, push, reach, memory, length_exponent = arrays["encoder.dials"].tolist()
        params = EncoderParams(
            PerBlock(taste=learned, filter=filtered),
            push,
            reach,
            length_exponent=length_exponent,
            graded=False,
            memory=memory,
        )
        rank = arrays["encoder.filter"].shape[1]
        live = Live(
            widths={"taste": width - rank - 1, "filter": rank},
            params=params.as_json(),
            count_weights=[],
            new_item_bias=float(arrays["item_vectors"][:, -1].min()),
            is_personal=True,
        )
        manifest["live"] = asdict(live)
        added = prior_weights(BUILT_IN) | {
            "probes": arrays["encoder.probes"].astype(np.int64),
            "is_known": np.ones(items, bool),
            "kind_weights": BUILT_IN.starting_weights,
            "own.item_facts": np.broadcast_to(np.float32(0), (items, ITEM_FACTS)),
        }
        arrays |= {f"encoder.{name}": array for name, array in added.items()}
    return Bundle(manifest, arrays, bundle.indexes)
