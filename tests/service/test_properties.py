"""Random operations against a plain reference, and random requests against the OpenAPI document."""

import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from siren_model.bundle.model import Model
from siren_model.data.history import History
from siren_model.ranking.scorer import Scorer
from support.camps import ALL_ITEMS, ITEMS, SMALL
from support.service import Api, ids, retrain, trained_camps

pytestmark = pytest.mark.usefixtures("small_models")

USERS = st.integers(0, 1)
SOME_ITEMS = st.sampled_from([*ITEMS["a"][:4], *ITEMS["b"][:3], "newer"])
WORKERS = st.integers(0, 1)


def test_any_sequence_of_operations_agrees_with_a_plain_reference(store, redis, home):
    versions = [trained_camps(), retrain(options=f"{SMALL} seed=1").version]
    models = {version: Model.load(home / "models" / version) for version in versions}
    sessions, hidden, catalogue = itertools.count(), set(), set(ALL_ITEMS)

    class Site(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            session = next(sessions)
            self.names, self.ratings = [f"{session}-{n}" for n in (0, 1)], [{}, {}]

        @rule(worker=WORKERS, user=USERS, item=SOME_ITEMS, value=st.integers(1, 5))
        def rate(self, worker, user, item, value):
            apis[worker].client.rate(self.names[user], item, value)
            self.ratings[user].pop(item, None)
            self.ratings[user][item] = value
            catalogue.add(item)

        @rule(worker=WORKERS, user=USERS, item=SOME_ITEMS)
        def delete(self, worker, user, item):
            response = apis[worker].http.delete(f"/users/{self.names[user]}/ratings/{item}")
            assert response.status_code == (204 if self.ratings[user].pop(item, None) else 404)

        @rule(worker=WORKERS, item=SOME_ITEMS, available=st.booleans())
        def hide_or_show(self, worker, item, available):
            apis[worker].client.put_item(item, available=available)
            (hidden.discard if available else hidden.add)(item)
            catalogue.add(item)

        @rule(version=st.sampled_from(versions))
        def swap(self, version):
            apis[0].http.post(f"/models/{version}/activate").raise_for_status()

        @rule(user=USERS, k=st.sampled_from([3, 100]), exclude=st.lists(SOME_ITEMS, max_size=1))
        def lists_are_right(self, user, k, exclude):
            rated = self.ratings[user]
            eligible = catalogue - hidden - set(rated) - set(exclude)
            for api in apis:
                answer = api.client.recommend(self.names[user], k=k, exclude=exclude)
                assert len(set(ids(answer)) & eligible) == len(ids(answer)) == min(k, len(eligible))
                expected = brute_force(models[answer["model_version"]], rated, eligible)
                assert (answer["source"] == "personal") == (expected is not None)
                if expected:
                    scores = [item["score"] for item in answer["items"]][: len(expected)]
                    np.testing.assert_allclose(scores, expected[:k], atol=2e-3)

        def teardown(self):
            for user in (0, 1):
                self.lists_are_right(user, 3, [])

    with Api(redis_url=redis.url) as first, Api(redis_url=redis.url) as second:
        apis = (first, second)
        # No shrinking: a replay would meet a store that earlier examples have changed.
        effort = settings(max_examples=8, stateful_step_count=25, phases=[Phase.generate])
        run_state_machine_as_test(Site, settings=effort)


def brute_force(model, rated, eligible):
    """The ratings come in the order in which they were last given."""
    scorer, count = Scorer(model), len(rated)
    items, values = scorer.positions.add(list(rated)), np.array(list(rated.values()), float)
    history = History.of(items, values, time.time() + np.arange(count), model.scale)
    (query,) = scorer.queries([""], [history])
    if query is None:
        return None
    return sorted(scorer.scores(query, scorer.positions.find(list(eligible & ALL_ITEMS))))[::-1]


def test_no_request_that_schemathesis_makes_gets_a_5xx_or_an_undocumented_answer(store, tmp_path):
    trained_camps()
    seed = 1 if store == "sqlite" else 2  # each store gets other requests
    with Api() as api:
        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"),
                "--checks=not_a_server_error,response_schema_conformance,content_type_conformance",
                *("--phases=examples,fuzzing", "--max-examples=6", f"--seed={seed}"),
                *("--exclude-path=/models/retrain", "--generation-database=none"),
                "--suppress-health-check=all",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout
