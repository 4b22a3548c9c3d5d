"""A retrain that dies, fills the disk or races another leaves the old model serving."""

import pickle
import subprocess
import sys

import psutil
import pytest

from support import camps
from support.load import Load
from support.servers import is_alive, wait_until
from support.service import SIREN, Api, retrain, trained_camps

# `siren train` with its training already done, and a fault at one of its steps.
SABOTAGED = """
import os, pickle, pkgutil, resource, signal, sys
from siren_service import cli
from siren_service.retrain import job

fitted, step = pickle.load(sys.stdin.buffer), sys.argv[1]
def train(*_, **__):
    if step == "full disk":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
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
    assert api.http.get("/models").json()["active"] == old


def test_of_two_retrains_at_once_one_runs(served):
    api, load, _ = served
    both = [subprocess.Popen([*SIREN, "train", "--force"], stderr=subprocess.PIPE) for _ in "ab"]
    errors = [command.communicate()[1] for command in both]
    assert sorted(command.returncode for command in both) == [0, 1]
    assert b"another retrain is running" in b"".join(errors)
    assert [run["outcome"] for run in api.http.get("/models").json()["runs"]] == ["published"] * 2
    wait_until(lambda: len(load.versions) == 2)
