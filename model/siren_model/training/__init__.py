"""Ratings in, vectors out. The only package that imports torch, and it never imports FAISS."""

from siren_model.bundle.fitted import Fitted, Parent
from siren_model.data.interactions import Interactions
from siren_model.errors import NotEnoughRatings
from siren_model.settings import Settings


def train(
    ratings: Interactions,
    settings: Settings,
    *,
    parent: Parent | None = None,
    progress: bool = True,
) -> Fitted:
    """Fit `settings.recipe` in this process, starting from `parent` if that is worth it."""
    require_enough(ratings)
    from siren_model.training.loop import seeded

    with seeded(settings.seed):
        if settings.recipe == "paper":
            from siren_model.training.paper.recipe import train_paper

            return train_paper(ratings, settings, progress=progress)
        from siren_model.training.live.recipe import train_live

        return train_live(ratings, settings, parent=parent, progress=progress)


def require_enough(ratings: Interactions) -> None:
    if not len(ratings):
        raise NotEnoughRatings("there are no ratings to learn from")
    if len(ratings) == 1:
        raise NotEnoughRatings("there is only one rating, and training needs at least two")
    if not ratings.edges.liked.any():
        raise NotEnoughRatings(
            f"none of the {len(ratings):,} ratings is a like (the scale is {ratings.scale})"
        )
