"""A trained model, ready to serve: ids, embeddings, encoder and indexes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from siren_model.arrays import Floats, Ints, Mask
from siren_model.bundle.files import FORMAT, Bundle, read_bundle, write_bundle
from siren_model.bundle.fitted import Fitted, Lineage, Live, Validation
from siren_model.bundle.format_1 import upgraded
from siren_model.data.edges import Edges
from siren_model.data.ids import Ids
from siren_model.data.interactions import Interactions
from siren_model.data.kinds import RATING, Kinds
from siren_model.data.popularity import Popularity
from siren_model.data.scale import Scale
from siren_model.data.trend import Trend
from siren_model.encoding.bias import shunned
from siren_model.encoding.blocks import Blocks
from siren_model.encoding.encoder import Encoder, EncoderParams
from siren_model.errors import BundleError
from siren_model.search.index import COARSE, FINE, Index, effort_for
from siren_model.settings import Settings

# Each index's name: the side that it holds, and the side that its queries come from.
INDEXES = {
    "items": ("item", "user"),
    "users": ("user", "item"),
    "similar_items": ("item", "item"),
    "similar_users": ("user", "user"),
}
ENCODER = "encoder."
HALF_TRUSTED = 3  # edges. A direction learnt from so few is near many others by chance
EDGES_PER_STEP = 1_000_000  # which bounds memory
TEXT_EDGES = 4  # what an item's text is worth


class Model:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = upgraded(bundle) if bundle.manifest["format"] == 1 else bundle
        manifest, arrays, searchers = self.bundle
        self.vocabulary = Kinds(tuple(map(tuple, manifest["added_kinds"])))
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
        self.live = Live(**manifest["live"]) if manifest["live"] else None
        self.indexes = {
            name: Index(
                arrays[f"{side}_vectors"],
                searchers[name],
                trust=arrays[f"{side}_trust"] if side == asker else None,
                spreads=arrays.get(f"{name}_spreads"),
                **manifest["indexes"][name],
            )
            for name, (side, asker) in INDEXES.items()
        }

    @classmethod
    def from_fitted(cls, fitted: Fitted, ratings: Interactions, settings: Settings) -> Self:
        """Builds the indexes."""
        learnt = (fitted.user_vectors, fitted.item_vectors, *fitted.weights.values())
        if not all(np.isfinite(array).all() for array in learnt):
            raise BundleError("the model has values that are not finite")
        arrays: dict[str, Any] = {ENCODER + name: array for name, array in fitted.weights.items()}
        edges, described = ratings.edges, np.zeros(len(ratings.item_ids), bool)
        if fitted.live:
            described = fitted.item_vectors[:, Blocks.of(**fitted.live.widths).text].any(axis=1)
        degrees = np.bincount(edges.items, minlength=edges.shape[1])
        for side, ids, vectors, counts in (
            ("user", Ids.of(ratings.user_ids), fitted.user_vectors, np.diff(edges.offsets)),
            (
                "item",
                Ids.of(ratings.item_ids),
                fitted.item_vectors,
                degrees + TEXT_EDGES * described,
            ),
        ):
            arrays[f"{side}_trust"] = (counts / (counts + HALF_TRUSTED)).astype(np.float32)
            arrays[f"{side}_ids"], arrays[f"{side}_order"] = ids.texts, ids.order
            arrays[f"{side}_vectors"] = np.ascontiguousarray(vectors, np.float32)
        popularity = Popularity.of(edges)
        arrays["trending"], arrays["shunned"] = fitted.trend.of(popularity), shunned(edges)
        arrays["rated_offsets"], arrays["rated_items"] = edges.offsets, edges.items
        arrays["rated_marks"], arrays["item_edges"] = _marks(edges), degrees.astype(np.int32)
        events = int(np.count_nonzero(ratings.kinds != RATING))
        efforts = effort_for(np.diff(edges.offsets).astype(float)) if fitted.live else None
        indexes = {
            name: Index.build(
                arrays[f"{side}_vectors"],
                arrays[f"{asker}_vectors"],
                cosine_width=fitted.taste_width if side == asker else 0,
                trust=arrays[f"{side}_trust"] if side == asker else None,
                fineness=FINE if side == "item" else COARSE,  # users are seldom searched for
                efforts=efforts if name == "items" else None,
            )
            for name, (side, asker) in INDEXES.items()
        }
        arrays |= {f"{name}_spreads": i.spreads for name, i in indexes.items() if i.probes}
        manifest = {
            "format": FORMAT,
            "added_kinds": ratings.vocabulary.added,
            "live": fitted.live and asdict(fitted.live),
            "kinds_seen": np.flatnonzero(np.bincount(ratings.kinds)).tolist(),
            "described_items": len(ratings.texts),
            "present": popularity.present,
            "settings": asdict(settings),
            "scale": asdict(ratings.scale),
            "trend": asdict(fitted.trend),
            "validation": fitted.validation and asdict(fitted.validation),
            "chosen": fitted.chosen,
            "lineage": fitted.lineage and asdict(fitted.lineage),
            "counts": {
                "users": len(ratings.user_ids),
                "items": len(ratings.item_ids),
                "ratings": len(ratings) - events,
                "events": events,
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

    @property
    def is_personal(self) -> bool:
        """False if validation found nothing better than the trending list."""
        return self.live is None or self.live.is_personal

    def new_encoder(self) -> Encoder | None:
        """None for the `paper` recipe. Each has newer items of its own."""
        if self.live is None:
            return None
        blocks, params = Blocks.of(**self.live.widths), EncoderParams.from_json(self.live.params)
        blank = np.zeros(blocks.width)
        blank[blocks.bias] = self.live.new_item_bias
        return Encoder(self.weights, params, blocks, self.item_vectors, blank)

    def learnt(self, data: Interactions) -> tuple[Mask, Mask]:
        """Two of [edges of `data`]: whether training had an edge of that user and item, and
        whether that also had the same kind, sign and strength.
        """
        arrays, size, edges = self.bundle.arrays, len(self.item_ids), data.edges
        counts = np.diff(arrays["rated_offsets"])
        had = np.repeat(np.arange(len(counts)) * size, counts) + arrays["rated_items"]  # ascending
        user_rows, item_rows = self.user_ids.rows(data.user_ids), self.item_ids.rows(data.item_ids)
        found, unchanged = np.empty((2, len(edges)), bool)
        for start in range(0, len(edges), EDGES_PER_STEP):
            step = slice(start, start + EDGES_PER_STEP)
            some = edges.select(step)
            users, items = user_rows[some.users], item_rows[some.items]
            pairs = users * size + items
            rows = had.searchsorted(pairs).clip(max=len(had) - 1)
            found[step] = (had[rows] == pairs) & (users >= 0) & (items >= 0)
            unchanged[step] = found[step] & (arrays["rated_marks"][rows] == _marks(some))
        return found, unchanged


def _marks(edges: Edges) -> Ints:
    """[edges] int16: a number that changes with an edge's kind, sign or strength."""
    values = np.where(edges.liked, edges.strengths, -edges.aversions)
    marks: Ints = edges.kinds.astype(np.int16) * 256 + np.rint(100 * values).astype(np.int16)
    return marks
