"""Files as arrays, for commands that work without the store."""

import argparse
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from siren_model.data.interactions import NO_RATINGS, Interactions
from siren_model.data.kinds import Kinds
from siren_model.data.scale import Scale
from siren_model.data.text import ItemText
from siren_model.errors import InputError
from siren_service.files.events import EventTable, read_feedback
from siren_service.files.items import ItemTable
from siren_service.files.options import FileOptions
from siren_service.files.ratings import RatingTable
from siren_service.files.workspace import Workspace, open_workspace
from siren_service.settings import load_settings
from siren_service.store.item_changes import Item


def load_ratings(groups: Sequence[Sequence[str]], args: argparse.Namespace) -> list[Interactions]:
    """The ratings and events in each group of paths, all on one scale."""
    options, now = FileOptions.from_args(args), time.time_ns() // 1000
    settings = load_settings(scale=options.scale, like_above=options.like_above)
    with open_workspace(options, partial(print, file=sys.stderr)) as workspace:
        ratings, events = RatingTable(workspace), EventTable(workspace)
        numbers = [[read_feedback(str(p), ratings, events) for p in paths] for paths in groups]
        scale = ratings.choose_scale(settings, None, {}) if ratings.rows else NO_RATINGS
        ratings.check(scale, now, "--scale")
        events.check(settings.kinds, now)
        queries = (
            f"""SELECT user_id, item_id, 'rating' AS kind, rating AS amount, moment
                FROM ({ratings.good_rows}) WHERE file IN {files} UNION ALL
                SELECT user_id, item_id, kind, count, moment
                FROM ({events.distinct_rows(f"file IN {files}")})"""
            for files in numbers
        )
        return [_arrays(workspace, f"FROM ({rows})", scale, settings.kinds) for rows in queries]


def load_texts(paths: Sequence[str], args: argparse.Namespace) -> dict[str, ItemText]:
    """What the model reads of the items in catalogue files."""
    with open_workspace(FileOptions.from_args(args), partial(print, file=sys.stderr)) as workspace:
        items = ItemTable(workspace)
        items.read(paths, {})
        edited = (Item(edit["item_id"]).edited(edit, replace=True) for edit in items.edits())
        return {item.item_id: item.text(items.types) for item in edited}


def _arrays(workspace: Workspace, rows: str, scale: Scale, vocabulary: Kinds) -> Interactions:
    if not workspace.all(f"{rows} LIMIT 1"):
        raise InputError("no row is left in one of the groups of files")
    ids = {}
    for role in ("user", "item"):
        workspace.all(f"CREATE OR REPLACE TYPE {role}s AS ENUM (SELECT DISTINCT {role}_id {rows})")
        ids[f"{role}_ids"] = workspace.one(f"SELECT enum_range(NULL::{role}s)")[0]
    # A plain scan keeps the order of the files, which decides between repeated pairs.
    columns = workspace.db.execute(
        f"""SELECT enum_code(user_id::users)::INTEGER AS users,
                   enum_code(item_id::items)::INTEGER AS items,
                   enum_code(kind::ENUM {vocabulary.names}) AS kinds,
                   amount AS values, coalesce(moment / 1e6, 'nan') AS times {rows}"""
    ).fetchnumpy()
    arrays: dict[str, Any] = {name: np.asarray(column) for name, column in columns.items()}
    return Interactions.from_codes(**ids, **arrays, scale=scale, vocabulary=vocabulary)
