"""`siren train` on two gloo ranks."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from support.retraining import models
from support.servers import free_port, wait_until
from support.service import environment, retrain, store_ratings, trained_camps
from support.synthetic import camp_rows

SMALL = "live.dimension=16 live.filter_rank=0 live.epochs=8 paper.dimension=16 paper.epochs=12"


def torchrun(*arguments, **settings):
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]
    return subprocess.Popen(
        [*launcher, "-m", "siren_service", "train", *arguments],
        env=environment(**settings) | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(command):
    output, _ = command.communicate(timeout=120)
    assert command.returncode == 0, output
    return output


@pytest.mark.parametrize("recipe", ["live", "paper"])
def test_two_ranks_publish_one_model_as_accurate_as_one_ranks(recipe, home):
    names = ("user_id", "item_id", "rating")
    store_ratings(dict(zip(names, map(str, row), strict=True)) for row in camp_rows(1000, 60))
    finish(torchrun(recipe=recipe, options=SMALL))
    (together,) = models()["runs"]
    assert [folder.name for folder in (home / "models").iterdir()] == [models()["active"]]
    retrain(force=True, recipe=recipe, options=SMALL)
    alone = models()["runs"][0]["validation"]
    assert together["validation"]["ndcg"] == pytest.approx(alone["ndcg"], rel=0.06)
    assert together["validation"]["ndcg"] > 1.5 * alone["trending_ndcg"]


def test_a_skipped_run_ends_every_rank_and_a_killed_rank_leaves_the_old_model():
    old = trained_camps()
    assert "Skipped" in finish(torchrun())

    def busy_follower():
        for process in psutil.Process(command.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "follow" in process.cmdline() and len(process.net_connections()) > 2:
                    return process
        return None

    with torchrun("--recipe=paper", "--set=paper.epochs=100000") as command:
        wait_until(busy_follower, seconds=90).kill()
        command.communicate(timeout=90)
    assert command.returncode != 0
    assert (models()["active"], models()["runs"][0]["outcome"]) == (old, "failed")
