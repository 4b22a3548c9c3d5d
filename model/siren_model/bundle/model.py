"""A trained model, ready to serve: ids, embeddings, encoder and indexes."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from siren_model.arrays import Floats, Ints
from siren_model.bundle.files import Bundle, read_bundle, write_bundle
from siren_model.bundle.fitted import Fitted, Lineage, Validation
from siren_model.data.history import History
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.scale import Scale
from siren_model.data.trend import Trend
from siren_model.encoding.encoder import Encoder
from siren_model.errors import BundleError
from siren_model.search.index import Index
from siren_model.settings import Settings

# Each index's name: the side that it holds, and the side that its queries come from.
INDEXES = {
    "items": ("item", "user"),
    "users": ("user", "item"),
    "similar_items": ("item", "item"),
    "similar_users": ("user", "user"),
}
ENCODER = "encoder."
HALF_TRUSTED = 3  # ratings. A direction learnt from so few is near many others by chance


class Model:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        manifest, arrays, searchers = bundle
        self.scale = Scale(**manifest["scale"])
        self.trend = Trend(**manifest["trend"])
        self.validation = Validation(**manifest["validation"]) if manifest["validation"] else None
        self.lineage = None
        if lineage := manifest["lineage"]:
            self.lineage = Lineage(**lineage | {"origin": Validation(**lineage["origin"])})
        self.item_ids = Ids(arrays["item_ids"], arrays["item_order"])
        self.user_ids = Ids(arrays["user_ids"], arrays["user_order"])
        self.item_vectors: Floats = arrays["item_vectors"]
        self.user_vectors: Floats = arrays["user_vectors"]
        self.weights = {
            name.removeprefix(ENCODER): array
            for name, array in arrays.items()
            if name.startswith(ENCODER)
        }
        self.encoder = (
            Encoder(self.weights, self.item_vectors, self.scale) if self.weights else None
        )
        self.indexes = {
            name: Index(
                arrays[f"{side}_vectors"],
                searchers[name],
                trust=arrays[f"{side}_trust"] if side == asker else None,
                **manifest["indexes"][name],
            )
            for name, (side, asker) in INDEXES.items()
        }

    @classmethod
    def from_fitted(cls, fitted: Fitted, ratings: Interactions, settings: Settings) -> Self:
        """Builds the indexes."""
        learnt = (fitted.user_vectors, fitted.item_vectors, *fitted.encoder.values())
        if not all(np.isfinite(array).all() for array in learnt):
            raise BundleError("the model has values that are not finite")
        arrays: dict[str, Any] = {ENCODER + name: array for name, array in fitted.encoder.items()}
        for side, ids, vectors, codes in (
            ("user", Ids.of(ratings.user_ids), fitted.user_vectors, ratings.users),
            ("item", Ids.of(ratings.item_ids), fitted.item_vectors, ratings.items),
        ):
            counts = np.bincount(codes, minlength=len(ids))
            arrays[f"{side}_trust"] = (counts / (counts + HALF_TRUSTED)).astype(np.float32)
            arrays[f"{side}_ids"], arrays[f"{side}_order"] = ids.texts, ids.order
            arrays[f"{side}_vectors"] = np.ascontiguousarray(vectors, np.float32)
        arrays["trending"] = fitted.trend.of(ratings)
        arrays["rated_offsets"], arrays["rated_items"] = ratings.offsets, ratings.items
        indexes = {
            name: Index.build(
                arrays[f"{side}_vectors"],
                arrays[f"{asker}_vectors"],
                cosine_width=fitted.taste_width if side == asker else 0,
                trust=arrays[f"{side}_trust"] if side == asker else None,
            )
            for name, (side, asker) in INDEXES.items()
        }
        manifest = {
            "settings": asdict(settings),
            "scale": asdict(ratings.scale),
            "trend": asdict(fitted.trend),
            "validation": fitted.validation and asdict(fitted.validation),
            "chosen": fitted.chosen,
            "lineage": fitted.lineage and asdict(fitted.lineage),
            "counts": {
                "users": len(ratings.user_ids),
                "items": len(ratings.item_ids),
                "ratings": len(ratings),
            },
            "indexes": {
                name: {"cosine_width": index.cosine_width, "probes": index.probes}
                for name, index in indexes.items()
            },
        }
        return cls(Bundle(manifest, arrays, {name: i.searcher for name, i in indexes.items()}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_bundle(folder))

    def save(self, folder: Path) -> None:
        write_bundle(folder, self.bundle)

    def rated_items(self, user_row: int) -> Ints:
        """What that user had rated when the model was trained."""
        start, end = self.bundle.arrays["rated_offsets"][user_row : user_row + 2]
        return self.bundle.arrays["rated_items"][start:end]

    def history(self, item_ids: Sequence[str], values: Floats, times: Floats) -> History:
        """Those of a user's ratings whose items the model knows."""
        rows = self.item_ids.rows(item_ids)
        known = rows.argsort()[np.count_nonzero(rows < 0) :]
        return History.of(rows[known], values[known], times[known], self.scale)

    def queries(self, user_ids: Sequence[str], histories: Sequence[History]) -> list[Floats | None]:
        """Each user's vector z_u, or None for one whom the model knows nothing about."""
        if self.encoder is None:
            rows = self.user_ids.rows(user_ids)
            return [self.user_vectors[row] if row >= 0 else None for row in rows]
        known = [history for history in histories if len(history.items)]
        vectors = iter(self.encoder.encode(known) if known else ())
        return [next(vectors) if len(history.items) else None for history in histories]
