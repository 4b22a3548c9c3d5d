import shutil
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from siren_service.retrain.bundles import Bundles
from siren_service.settings import load_settings
from support.servers import S3, wait_until
from support.service import Api, ids, retrain, trained_camps


def versions_in(bucket):
    return {name.split("/")[2] for name in bucket.find("models/siren")}


def test_replicas_share_only_postgres_redis_and_the_bucket(postgres, redis, tmp_path, monkeypatch):
    shared = {"database_url": postgres.new_database(), "redis_url": redis.url, "model_url": S3.url}
    with S3() as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        first = trained_camps(**shared)
        with Api(home=tmp_path / "a", **shared) as one, Api(home=tmp_path / "b", **shared) as two:
            assert one.client.recommend("a-1")["source"] == "personal"
            kept = [retrain(force=True, keep_models=2, **shared).version for _ in range(2)]
            for api in (one, two):
                api.wait_for_model(kept[1])
            assert ids(one.client.recommend("a-1")) == ids(two.client.recommend("a-1"))
            assert versions_in(s3.files) == set(kept)
            # An upload that timed out can land after its bundle was pruned.
            s3.files.pipe(f"{S3.url}/{first}/late", b"x")
            assert retrain(keep_models=2, **shared).outcome == "skipped"
            assert versions_in(s3.files) == set(kept)
            assert one.http.post("/models/rollback").json()["active"] == kept[0]
            two.wait_for_model(kept[0])
            local = tmp_path / "b" / "models"
            wait_until(lambda: {path.name for path in local.glob("2*")} == set(kept))
            s3.kill()
            assert two.client.recommend("a-1")["source"] == "personal"


@pytest.fixture
def bucket(monkeypatch):
    """One where a role may only put, get and delete objects."""

    def denied(*_, **__):
        raise PermissionError("Access Denied")

    class Bucket(MemoryFileSystem):
        async_impl = True
        mkdir = makedirs = ls = denied

        def put_file(self, local, remote):
            self.pipe_file(remote, Path(local).read_bytes())

    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(fsspec, "url_to_fs", lambda _: (Bucket(), "/models"))
    monkeypatch.setenv("SIREN_MODEL_URL", "s3://models")
    monkeypatch.setenv("SIREN_KEEP_MODELS", "2")
    Bucket.versions = lambda: {name.split("/")[2] for name in Bucket.store}
    return Bucket


def test_rights_on_objects_are_enough_to_publish_load_and_prune(bucket, home):
    versions = [trained_camps(), retrain(force=True).version]
    shutil.rmtree(home / "models")  # as for a trainer that keeps no disk
    assert Bundles(load_settings()).loadable(versions[1])
    versions.append(retrain(force=True).version)
    assert bucket.versions() == set(versions[1:])


def test_a_failed_delete_is_reported_and_tried_again(bucket, caplog):
    first, _ = trained_camps(), retrain(force=True)
    bucket.rm_file = bucket.ls
    assert retrain(force=True).outcome == "published"
    assert ("Access Denied" in caplog.text, first in bucket.versions()) == (True, True)
    del bucket.rm_file
    retrain()
    assert first not in bucket.versions()


def test_a_shared_folder_serves_as_the_bucket(tmp_path):
    shared = {"model_url": str(tmp_path / "shared"), "keep_models": 2}
    trained_camps(**shared)
    kept = {retrain(force=True, **shared).version for _ in range(2)}
    assert {folder.name for folder in (tmp_path / "shared").iterdir()} == kept
