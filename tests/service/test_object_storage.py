from support.servers import S3, wait_until
from support.service import Api, retrain, trained_camps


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
            assert one.client.recommend("a-1") == two.client.recommend("a-1")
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
