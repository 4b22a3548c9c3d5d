"""Trainers with a chosen result, and the registry as an operator sees it."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import update

from siren_model.bundle.fitted import Validation
from siren_service.cli import main
from siren_service.store.schema.runs import arm_models, runs
from support.camps import train_once


def altered(**changes):
    """A trainer whose result has each named field passed through a function."""

    def trainer(*arguments, **options):
        fitted = train_once(*arguments, **options)
        return replace(fitted, **{name: f(getattr(fitted, name)) for name, f in changes.items()})

    return trainer


def scoring(ndcg, trending=0.2, error=0.005, users=1000):
    held_out = Validation(
        users=users,
        ndcg=ndcg,
        trending_ndcg=trending,
        standard_error=error,
        by_time=False,
        curve=[],
    )
    return altered(validation=lambda _: held_out)


def models(*arguments, status=0):
    """Runs `siren models ...`, and gives the registry afterwards."""
    assert not arguments or main(["models", *arguments]) == status
    with redirect_stdout(io.StringIO()) as output:
        main(["models", "list", "--json"])
    return json.loads(output.getvalue())


def let_time_pass(database, **span):
    """By moving every run into the past."""
    gap = timedelta(**span) // timedelta(microseconds=1)
    names = ("started_at", "finished_at", "activated_at")
    with database.write() as connection:
        connection.execute(update(runs).values({name: runs.c[name] - gap for name in names}))
        connection.execute(update(arm_models).values(added_at=arm_models.c.added_at - gap))
