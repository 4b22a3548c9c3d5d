"""Small models of the default recipe, trained in the test's own process, and their lists."""

import numpy as np

from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.data.kinds import BUILT_IN, RATING
from siren_model.ranking.catalogue import Catalogue
from siren_model.ranking.options import ListOptions
from siren_model.ranking.rank import rank
from siren_model.ranking.request import Request
from siren_model.ranking.scorer import Scorer
from siren_model.settings import Settings
from siren_model.training import train
from support.synthetic import STARS

SMALL = ["live.dimension=16", "live.filter_rank=8", "live.order_dimension=32"]


def live(options=""):
    return Settings().with_options([*SMALL, *options.split()])


def fit(data, options="", parent=None):
    fitted = train(data, live(options), parent=parent, progress=False)
    return Model.from_fitted(fitted, data, live(options))


def history_of(scorer, given, times=None):
    """`given` maps item ids to a rating or the name of an event."""
    what = list(given.values())
    return History.of(
        scorer.positions.add(list(map(str, given))),
        np.array([1 if isinstance(each, str) else each for each in what], float),
        np.array(times or [np.nan] * len(what), float),
        STARS,
        np.array([BUILT_IN.code(each) if isinstance(each, str) else RATING for each in what]),
    )


def scores_for(model, given, item_ids):
    scorer = Scorer(model)
    (query,) = scorer.queries([""], [history_of(scorer, given)])
    return scorer.scores(query, scorer.positions.find(list(map(str, item_ids))))


def list_for(scorer, history, k=10, share=0.0, **request):
    asked = [Request(ListOptions(k=k, explain=True), history, **request)]
    return rank(scorer, Catalogue(scorer.positions), asked, new_item_share=share)[0]
