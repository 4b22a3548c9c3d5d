"""A retrain that dies, fills the disk or races another says so, and the old model serves on."""

import pickle
import subprocess
import sys
import time

import psutil
import pytest

from siren_service.errors import Unavailable
from siren_service.retrain.lock import is_retraining, retrain_lock
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from support import camps
from support.load import Load
from support.retraining import models
from support.servers import Postgres, free_port, is_alive, wait_until
from support.service import SIREN, Api, environment, retrain, siren, store_ratings, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")

# `siren train` with its training already done, and a fault at one of its steps.
SABOTAGED = """
import os, pickle, pkgutil, resource, signal, sys
from siren_service import cli
from siren_service.retrain import job

fitted, step = pickle.load(sys.stdin.buffer), sys.argv[1]
def train(*_, **__):
    if step == "full disk":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000, 4_000))
    return fitted
job.train_in_child = train
if ":" in step:
    owner, name = step.split(":")
    setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: os.kill(os.getpid(), 9))
sys.exit(cli.main(["train", "--force"]))
"""
STEPS = [
    "siren_service.retrain.job:read_snapshot",
    "siren_model.search.index.Index:build",
    "faiss:write_index",
    "siren_model.bundle.files:_flush",
    "siren_service.retrain.job:objection",
    "siren_service.store.runs:activate",
    "full disk",
]


@pytest.fixture
def served(postgres, monkeypatch):
    monkeypatch.setenv("SIREN_DATABASE_URL", postgres.new_database())
    version = trained_camps()
    with Api() as api, Load(api, readers=1, writers=0) as load:
        yield api, load, version
    assert not load.failures()


def test_a_run_that_dies_at_any_step_changes_nothing_and_the_next_works(served, home):
    api, load, _ = served
    results = []
    retrain(
        force=True, trainer=lambda *a, **k: results.append(camps.train_once(*a, **k)) or results[0]
    )
    old = api.http.get("/models").json()["active"]
    for step in STEPS:
        command = [sys.executable, "-c", SABOTAGED, step]
        done = subprocess.run(command, input=pickle.dumps(results[0]), capture_output=True)
        assert done.returncode == (1 if step == "full disk" else -9), done.stderr
        assert api.http.get("/models").json()["active"] == old
    assert done.stderr.startswith(b"siren: ")
    new = retrain(force=True).version
    wait_until(lambda: new in load.versions)
    runs = api.http.get("/models").json()["runs"]
    assert [run["outcome"] for run in runs[1 : len(STEPS) + 1]] == ["failed"] * len(STEPS)
    published = {run["version"] for run in runs if run["outcome"] == "published"}
    assert load.versions <= published == {folder.name for folder in (home / "models").iterdir()}


@pytest.mark.parametrize("victim", ["command", "trainer"])
def test_killing_either_process_of_a_training_ends_both(served, victim):
    api, _, old = served
    with subprocess.Popen([*SIREN, "train", "--force"], stderr=subprocess.PIPE) as command:
        (trainer,) = wait_until(psutil.Process(command.pid).children)
        (command if victim == "command" else trainer).kill()
        wait_until(lambda: not is_alive(trainer), seconds=60)
        assert victim == "command" or b"was killed" in command.stderr.read()
    assert command.returncode != 0
    wait_until(lambda: "The last retrain failed" in api.http.get("/overview").text)
    registry = api.http.get("/models").json()
    assert (registry["active"], registry["runs"][0]["outcome"]) == (old, "failed")


def test_of_two_retrains_at_once_one_runs(served):
    api, load, _ = served
    both = [subprocess.Popen([*SIREN, "train", "--force"], stderr=subprocess.PIPE) for _ in "ab"]
    errors = [command.communicate()[1] for command in both]
    assert b"warn" not in b"".join(errors).lower()
    assert sorted(command.returncode for command in both) == [0, 1]
    assert b"another retrain is running" in b"".join(errors)
    assert [run["outcome"] for run in api.http.get("/models").json()["runs"]] == ["published"] * 2
    wait_until(lambda: len(load.versions) == 2)


def test_an_unexpected_error_in_the_trainer_reaches_the_terminal_and_the_record(
    tmp_path, monkeypatch
):
    store_ratings(camps.camp_ratings())
    (tmp_path / "torch.py").write_text("raise OverflowError('a broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = siren("train", check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (1, True)
    assert done.stderr.endswith("siren: the trainer failed with OverflowError: a broken install\n")
    assert "OverflowError: a broken install" in models()["runs"][0]["reason"]


def test_a_run_that_loses_postgres_is_recorded_as_failed_once_it_is_back(monkeypatch):
    def trainer(*arguments, **options):
        postgres.stop()
        return camps.train_once(*arguments, **options)

    with Postgres() as postgres:
        monkeypatch.setenv("SIREN_DATABASE_URL", postgres.new_database())
        old = trained_camps()
        with pytest.raises(Unavailable):
            retrain(trainer=trainer, force=True)
        postgres.start()
        registry = models()
    assert (registry["active"], registry["runs"][0]["outcome"]) == (old, "failed")
    assert "lost the database" in registry["warnings"][0]


def test_killing_the_scheduler_ends_its_training():
    store_ratings(camps.camp_ratings())
    endless = environment(recipe="paper", options="paper.epochs=1000000")
    with subprocess.Popen([*SIREN, "schedule"], env=endless) as scheduler:
        try:
            family = psutil.Process(scheduler.pid)
            wait_until(lambda: len(family.children(recursive=True)) == 2, seconds=60)
            children = family.children(recursive=True)
        finally:
            scheduler.kill()
    wait_until(lambda: not any(map(is_alive, children)), seconds=60)
    assert "the process that started it ended" in models()["runs"][0]["reason"]


@pytest.mark.parametrize("command", ["serve", "schedule", "train"])
def test_a_mistyped_training_setting_is_named_at_the_start(command):
    settings = environment(options="live.epoch=3", port=free_port())
    done = subprocess.run(
        [*SIREN, command], env=settings, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "no setting is named 'live.epoch'" in done.stderr) == (1, True)


def test_an_idle_timeout_does_not_free_the_retrain_lock(postgres):
    url = postgres.new_database()
    for name in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
        postgres.run(f"ALTER DATABASE {url.rpartition('/')[2]} SET {name} = 500")
    with open_database(load_settings(database_url=url)) as database:
        with retrain_lock(database):
            time.sleep(1)
            assert is_retraining(database)
        assert not is_retraining(database)
