"""The `paper` recipe: SiReN as published, served from its stored user vectors."""

from siren_model.bundle.fitted import Fitted
from siren_model.data.interactions import Interactions
from siren_model.settings import Settings
from siren_model.training.paper.model import SiReN
from siren_model.training.paper.optimiser import Trainer
from siren_model.training.paper.signed_graph import signed_edges
from siren_model.training.validation import hold_out

HELD_OUT_FOR = 0.5  # of the epochs; the rest learn from every rating
MEASURE_EVERY = 6  # epochs, for the training curve


def train_paper(ratings: Interactions, settings: Settings, *, progress: bool) -> Fitted:
    held = hold_out(ratings, settings.seed)
    last_held = int(HELD_OUT_FOR * settings.paper.epochs)
    cases = held.cases if last_held else None
    model = SiReN(len(ratings.user_ids), len(ratings.item_ids), settings)
    trainer = Trainer(model, signed_edges(held.known if cases else ratings), settings)
    curve: list[tuple[float, float, float]] = []
    validation = None
    for epoch in trainer.epochs(progress=progress):
        epochs_left = last_held - epoch.number
        if cases and epochs_left >= 0 and epochs_left % MEASURE_EVERY == 0:
            users, items = trainer.vectors()
            ndcg = cases.score(users[cases.users], items)
            curve.append((epoch.number, epoch.seconds, float(ndcg.mean())))
            if not epochs_left:
                validation = cases.report(ndcg, held.trending_ndcg, curve)
                trainer.learn_from(signed_edges(ratings))
    users, items = trainer.vectors()
    return Fitted(
        user_vectors=users,
        item_vectors=items,
        taste_width=items.shape[1],
        trend=held.trend,
        validation=validation,
    )
