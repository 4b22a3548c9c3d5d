"""The service as real processes, and quick ways to fill its store."""

import os
import subprocess
import sys
import tempfile
from unittest import mock

import httpx

from siren_client import Client
from siren_service.retrain import job
from siren_service.settings import load_settings
from siren_service.store.database import open_database
from siren_service.store.ratings import Rating, post_ratings
from support.camps import camp_ratings, train_once
from support.servers import Process, free_port, wait_until

SIREN = [sys.executable, "-m", "siren_service"]


def environment(**settings):
    return os.environ | {f"SIREN_{name.upper()}": str(value) for name, value in settings.items()}


def siren(*arguments, check=True, **settings):
    """Run a command to its end, with these settings on top of the environment's."""
    command = [*SIREN, *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def store_ratings(ratings, **settings):
    rows = [Rating(r["user_id"], r["item_id"], float(r["rating"]), r.get("at")) for r in ratings]
    with open_database(load_settings(**settings)) as database, database.write() as connection:
        post_ratings(connection, rows)


def retrain(*, force=False, override=False, trainer=train_once, **settings):
    """`siren train`, in this process."""
    loaded = load_settings(**settings)
    with open_database(loaded) as database, mock.patch.object(job, "train_in_child", trainer):
        return job.Retrain(
            database=database,
            settings=loaded,
            force=force,
            override=override,
        ).run()


def trained_camps(**settings):
    """Fill an empty store with the two camps, and publish a model of them."""
    store_ratings(camp_ratings(), **settings)
    run = retrain(**settings)
    assert run.outcome == "published", run.reason
    return run.version


class Api(Process):
    """`siren serve`, with `client` for the API's operations and `http` for raw requests."""

    def __init__(self, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = environment(port=self.port, **settings)
        self.client = Client(self.url, settings.get("admin_key") or settings.get("api_key"))
        self.http = self.client.http
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def start(self):
        self.process = subprocess.Popen([*SIREN, "serve"], env=self.environment, stderr=self._log)
        wait_until(self._is_ready, ignoring=[httpx.TransportError])

    def _is_ready(self):
        assert self.process.poll() is None, self.log()
        return self.http.get("/health/ready").is_success

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def wait_for_model(self, version):
        wait_until(lambda: self.http.get("/health/ready").json()["model_version"] == version)


def ids(answer):
    return [item["item_id"] for item in answer["items"]]
