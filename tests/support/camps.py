"""Two camps of users, each liking one half of the items and disliking the other."""

import random

import numpy as np

from siren_model.training import train

# Training settings for a test that needs a model of its own, and no great accuracy.
SMALL = "live.dimension=16 live.filter_rank=8 live.order_dimension=16 live.epochs=10"
USERS_PER_CAMP, ITEMS_PER_CAMP = 40, 30
ODD_IDS = ["nan", "NA", "null", "007", "7", "AC/DC", "a b", "100%", "é", "..", "a%2Fb", "x?y#z"]
ITEMS = {camp: [f"{camp}{n}" for n in range(ITEMS_PER_CAMP)] for camp in "ab"}
ALL_ITEMS = {*ITEMS["a"], *ITEMS["b"], *ODD_IDS}


def camp_ratings(like=5, dislike=1):
    """User `a-3` likes items such as `a7`. Each odd id is a user of camp a, and an item."""
    chance, ratings = random.Random(0), []
    members = [(f"{camp}-{n}", camp) for camp in "ab" for n in range(USERS_PER_CAMP)]
    for user, camp in members + [(odd, "a") for odd in ODD_IDS]:
        other = "ab".replace(camp, "")
        given = dict.fromkeys(chance.sample(ITEMS[camp], 16), like)
        given |= dict.fromkeys(chance.sample(ITEMS[other], 8), dislike)
        given |= {user: like} if user in ODD_IDS else {}
        ratings += [{"user_id": user, "item_id": i, "rating": r} for i, r in given.items()]
    return ratings


def share_of(camp, item_ids):
    return np.mean([item_id in ITEMS[camp] for item_id in item_ids])


_fitted = {}


def train_once(ratings, settings, **options):
    """The real trainer, in this process and once for each input: starting torch takes seconds."""
    columns = (ratings.users, ratings.items, ratings.kinds, ratings.values)
    key = (*(c.tobytes() for c in columns), *ratings.texts.items(), ratings.scale, settings)
    if key not in _fitted:
        _fitted[key] = train(ratings, settings, progress=False)
    return _fitted[key]
