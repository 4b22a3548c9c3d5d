"""ML-1M in the five folds of SiReN's authors."""

import argparse

from siren_service.files.loading import load_ratings

FOLDS = range(1, 6)


def read_fold(data, fold):
    """The other four folds to train on, and this one to test on. `data` holds ml-1m/fold*.csv."""
    files = {number: data / "ml-1m" / f"fold{number}.csv" for number in FOLDS}
    test = files.pop(fold)
    return load_ratings([files.values(), [test]], argparse.Namespace())
