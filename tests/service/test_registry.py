"""Which model is active, rollbacks and holds, and which bundles are kept."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from siren_service.settings import load_settings
from siren_service.store.database import open_database
from support.retraining import let_time_pass, models, scoring
from support.service import Api, retrain, trained_camps


def test_a_rollback_holds_until_it_is_released(store):
    first = trained_camps()
    models("rollback", status=1)
    retrain(force=True)
    assert models("rollback")["active"] == first
    assert (retrain(force=True).outcome, models()["active"]) == ("held", first)
    models("release")
    newest = retrain(force=True).version
    assert models()["active"] == newest
    assert models("activate", first)["held"]
    assert not models("activate", newest)["held"]
    assert models("activate", "unknown", status=1)["active"] == newest


def test_old_bundles_are_pruned_but_not_another_databases(home):
    first = trained_camps()
    (home / "models" / "foreign").mkdir()
    kept = [retrain(force=True, keep_models=2).version for _ in range(3)][-2:]
    assert {folder.name for folder in (home / "models").iterdir()} == {*kept, "foreign"}
    assert models("activate", first, status=1)["active"] == kept[-1]


def test_a_rollback_serves_the_model_that_served_before_and_never_a_rejected_one(store):
    first, second = trained_camps(), retrain(force=True).version
    rejected = retrain(force=True).version
    models("rollback")
    models("release")
    retrain(force=True)
    assert models()["rollback_to"]["version"] == second
    assert [models("rollback")["active"] for _ in range(2)] == [second, first]
    assert models("rollback", status=1)["rollback_to"] is None
    models("activate", rejected)
    assert models("rollback")["active"] == first


def test_pruning_keeps_the_model_that_a_rollback_would_serve():
    first = trained_camps()
    retrain(force=True, keep_models=2)
    models("rollback")
    models("release")
    retrain(force=True, keep_models=2)
    assert models("rollback")["active"] == first


def test_a_refused_bundle_goes_once_a_later_model_is_made(home):
    trained_camps()
    refused = retrain(trainer=scoring(0.1), force=True).version
    assert retrain().outcome == "skipped"
    assert (home / "models" / refused).exists()
    retrain(force=True)
    assert not (home / "models" / refused).exists()


def test_two_admins_at_once_go_back_one_model_and_the_list_says_what_each_button_does(store):
    first, second, third = trained_camps(), *(retrain(force=True).version for _ in range(2))
    with Api() as api, ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda _: api.http.post("/models/rollback", json={"to": second}), "ab")
        assert sorted(answer.status_code for answer in answers) == [200, 409]
        assert api.http.post("/models/rollback", json={"to": third}).status_code == 409
        registry = api.http.get("/models", params={"limit": 1}).json()
    assert [(run["version"], run["would_hold"]) for run in registry["runs"]] == [(third, False)]
    assert registry["active_run"]["version"] == second
    assert (registry["rollback_to"]["version"], registry["rollback_to"]["would_hold"]) == (
        first,
        True,
    )


def test_a_missing_active_bundle_is_a_warning_that_names_both_models(home):
    old, new = trained_camps(), retrain(force=True).version
    shutil.rmtree(home / "models" / new)
    with open_database(load_settings()) as database:
        let_time_pass(database, minutes=1)
    with Api() as api:
        shown = [api.http.get(route).json() for route in ("/models", "/overview")]
    for (warning,) in (each["warnings"] for each in [*shown, models()]):
        assert f"{new} has not loaded, and {old} serves" in warning
