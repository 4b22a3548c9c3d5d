"""The trainer's process."""

import psutil
import pytest

from siren_model.fitting import head_start, train_in_child
from siren_model.settings import Settings
from support.synthetic import camp_rows, ratings_of


def trainers():
    children = psutil.Process().children()
    running = (each for each in children if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in running if "siren_model.training" in each.cmdline()]


def test_a_trainer_with_a_head_start_does_the_first_training():
    settings = Settings().with_options(["live.dimension=8", "live.filter_rank=0", "live.epochs=1"])
    with head_start():
        (trainer,) = trainers()
        fitted = train_in_child(ratings_of(camp_rows()), settings, progress=False)
        assert not trainer.is_running()
    assert len(fitted.user_vectors) == 60


def test_an_unused_trainer_ends_with_the_block():
    with pytest.raises(ZeroDivisionError), head_start():
        len(trainers()) / 0
    assert not trainers()
