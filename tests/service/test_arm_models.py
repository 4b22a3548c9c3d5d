"""Arms of experiments that have a model of their own."""

from unittest import mock

import pytest

from siren_service.cli import main
from siren_service.retrain import job
from siren_service.retrain.scheduler import Scheduler
from siren_service.settings import load_settings
from siren_service.store import arm_models
from support.camps import train_once
from support.retraining import let_time_pass, models, scoring
from support.service import retrain, trained_camps

ARM = "test/b"


@pytest.fixture
def arms(database):
    """Calls a function of the store's. The site has a model, and ARM is waiting for one."""

    def call(name, *arguments):
        with database.write() as connection:
            return getattr(arm_models, name)(connection, *arguments)

    trained_camps()
    call("add_arm_model", ARM, None, ["seed=1"])
    return call


def trigger(database):
    return Scheduler(database, load_settings(cron="0 0 1 1 *")).trigger()


def seed_of(run):
    return run.summary["settings"]["seed"]


def test_an_arm_is_trained_beside_the_sites_model_and_pruned_when_it_ends(database, arms, home):
    site = models()["active"]
    assert (arms("arm_versions"), trigger(database)) == ({ARM: None}, "experiment")
    assert retrain().outcome == "skipped"
    first = arms("arm_versions")[ARM]
    assert (models()["active"], models()["runs"][0]["arm"], trigger(database)) == (site, ARM, None)
    assert models("activate", first, status=1)["active"] == site

    newer = retrain(force=True).version
    second = arms("arm_versions")[ARM]
    assert {path.name for path in (home / "models").iterdir()} == {site, newer, second}
    assert models("rollback")["active"] == site

    arms("remove_arm_model", ARM)
    retrain()
    assert not (home / "models" / second).exists()


def test_an_arm_that_the_gate_refuses_keeps_its_model_and_spares_the_site(arms, capsys):
    def trainer(data, settings, **options):
        return (scoring(0.1) if settings.seed else train_once)(data, settings, **options)

    retrain()
    kept = arms("arm_versions")
    with mock.patch.object(job, "train_in_child", trainer):
        assert main(["train", "--force", "--override-gate"]) == 1
    assert f"the arm {ARM} has no new model" in capsys.readouterr().err
    registry = models()
    assert (arms("arm_versions"), registry["active"]) == (kept, registry["runs"][1]["version"])
    assert [ARM in warning for warning in registry["warnings"]] == [True]


def test_an_arm_that_cannot_be_trained_is_tried_again_later(database, arms):
    arms("add_arm_model", ARM, "live", ["backbone=ngcf"])
    assert retrain().outcome == "skipped"
    assert "needs recipe=paper" in models()["runs"][0]["reason"]
    assert trigger(database) is None
    let_time_pass(database, minutes=2)
    assert trigger(database) == "experiment"


@pytest.mark.parametrize("ending", ["rollback", "reset", "new options"])
def test_an_adopted_arm_serves_and_its_settings_last(arms, ending):
    retrain()
    version = arms("arm_versions")[ARM]
    arms("adopt_arm_model", ARM, None, ["seed=1"])
    arms("remove_arm_model", ARM)
    assert (models()["active"], models()["adopted_options"]) == (version, ["seed=1"])
    assert retrain().outcome == "skipped"
    assert [seed_of(retrain(force=True)) for _ in range(2)] == [1, 1]
    for _ in range({"rollback": 3, "reset": 1, "new options": 0}[ending]):
        models(ending)
    assert seed_of(retrain(force=True, options="seed=0" if ending == "new options" else "")) == 0


def test_an_arm_adopted_after_its_model_went_is_trained_as_the_sites(database, arms):
    arms("remove_arm_model", ARM)
    arms("adopt_arm_model", ARM, None, ["seed=1"])
    assert trigger(database) == "new settings"
    assert seed_of(retrain()) == 1
    assert trigger(database) is None


def test_a_retrain_that_was_running_does_not_undo_an_adoption(arms):
    retrain()
    version = arms("arm_versions")[ARM]

    def trainer(*arguments, **options):
        arms("adopt_arm_model", ARM, None, ["seed=1"])
        arms("remove_arm_model", ARM)
        return train_once(*arguments, **options)

    assert (retrain(trainer=trainer, force=True).outcome, models()["active"]) == ("held", version)
