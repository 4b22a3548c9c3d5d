"""Which candidates may replace the active model."""

import random
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from siren_model.search.index import Index
from siren_service.cli import main
from siren_service.retrain import job
from siren_service.retrain.cases import Cases
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from support.camps import camp_ratings
from support.retraining import altered, let_time_pass, models, scoring
from support.service import retrain, store_ratings, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")


@pytest.mark.parametrize(
    ("trainer", "reason"),
    [
        (altered(item_vectors=lambda vectors: vectors * np.nan), "not finite"),
        (altered(user_vectors=lambda vectors: 0 * vectors + vectors[0]), "collapsed"),
        (altered(validation=lambda _: None), "too little"),
        (scoring(0.4, users=5), "too little"),
        (scoring(0.15), "below trending"),
        (scoring(0.21), "below the active"),
    ],
)
def test_a_bad_candidate_is_refused_and_the_old_model_stays(trainer, reason):
    store_ratings(camp_ratings())
    good = retrain(trainer=scoring(0.4))
    bad = retrain(trainer=trainer, force=True)
    assert (bad.outcome, models()["active"]) == ("refused", good.version)
    assert reason in bad.reason


def test_an_index_that_disagrees_with_exact_search_is_refused():
    real = Index.build

    def scrambled(vectors, queries, **options):
        return real(np.ascontiguousarray(-vectors), queries, **options)

    store_ratings(camp_ratings())
    with mock.patch.object(Index, "build", scrambled):
        assert "exact search" in retrain().reason


@pytest.mark.parametrize("trainer", [scoring(0.37), scoring(0.17, error=0.1)])
def test_a_drop_that_is_small_or_within_sampling_error_passes(trainer):
    store_ratings(camp_ratings())
    retrain(trainer=scoring(0.4))
    assert retrain(trainer=trainer, force=True).outcome == "published"


def test_a_refusal_is_reported_and_an_operator_can_override_it(capsys):
    trained_camps()
    with mock.patch.object(job, "train_in_child", scoring(0.1)):
        assert main(["train", "--force"]) == 1
    refused = models()["runs"][0]["version"]
    main(["models", "list"])
    assert "The last retrain was refused" in capsys.readouterr().out
    assert (models("activate", refused)["active"], models()["held"]) == (refused, False)
    overridden = retrain(trainer=scoring(0.05), force=True, override=True)
    assert models()["active"] == overridden.version
    assert [run["overruled"] for run in models()["runs"]] == [True, True, False]


def shuffled(vectors):
    return np.random.default_rng(0).permutation(vectors)


def test_weights_that_went_wrong_after_validation_are_refused():
    store_ratings(many_camps())
    run = retrain(trainer=altered(item_vectors=shuffled))
    assert (run.outcome, "final weights" in run.reason) == ("refused", True), run.reason
    assert retrain().outcome == "published"


def many_camps():
    return [r | {"user_id": f"{r['user_id']}-{n}"} for n in range(5) for r in camp_ratings()]


def hits():
    """Twenty new items that most users like, which makes trending hard to beat."""
    chance, users = random.Random(0), sorted({rating["user_id"] for rating in camp_ratings()})
    pairs = [(user, f"hit{n}") for user in users for n in range(20) if chance.random() < 0.65]
    return [{"user_id": user, "item_id": item, "rating": 5} for user, item in pairs]


def test_after_a_change_in_traffic_a_model_that_beats_the_stale_one_is_published():
    store_ratings(camp_ratings())
    retrain(trainer=scoring(0.4))
    store_ratings(hits())
    learnt = []

    def trainer(data, *arguments, **options):
        learnt.append(len(data))
        return scoring(0.21)(data, *arguments, **options)

    run = retrain(trainer=trainer)
    assert run.outcome == "published", run.reason
    users = run.summary["counts"]["users"]
    assert learnt == [run.summary["counts"]["ratings"], learnt[0] - users]


def test_a_drop_that_new_likes_confirm_is_refused():
    everything = many_camps()
    store_ratings(rating for number, rating in enumerate(everything) if number % 24)
    retrain(trainer=scoring(0.4))
    store_ratings(everything[::24])
    trainers = iter([scoring(0.21), altered(item_vectors=shuffled)])
    run = retrain(trainer=lambda *arguments, **options: next(trainers)(*arguments, **options))
    assert (run.outcome, "neither has seen" in run.reason) == ("refused", True), run.reason


def test_the_active_models_record_expires():
    store_ratings(camp_ratings())
    retrain(trainer=scoring(0.4))
    assert retrain(trainer=scoring(0.21), force=True).outcome == "refused"
    with open_database(load_settings()) as database:
        let_time_pass(database, days=7)
    assert retrain(trainer=scoring(0.21), force=True).outcome == "published"


def test_on_sparse_data_final_weights_that_find_nothing_are_refused():
    few_hits = np.zeros(500), (np.arange(500) < 3).astype(float)
    store_ratings(camp_ratings())
    with mock.patch.object(Cases, "ndcg", return_value=few_hits):
        assert "final weights" in retrain(trainer=scoring(0.05, trending=0.01)).reason


def test_a_model_that_fell_back_to_popularity_is_published():
    store_ratings(camp_ratings())
    trainer = altered(
        user_vectors=lambda vectors: 0 * vectors + vectors[0],
        live=lambda live: replace(live, is_personal=False),
    )
    run = retrain(trainer=trainer)
    assert run.outcome == "published", run.reason
