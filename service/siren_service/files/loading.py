"""Files of ratings as arrays, for commands that work without the store."""

import argparse
import sys
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from siren_model.data.interactions import Interactions
from siren_model.data.scale import Scale
from siren_model.errors import InputError
from siren_service.files.options import FileOptions
from siren_service.files.ratings import RatingTable
from siren_service.files.workspace import Workspace, open_workspace
from siren_service.settings import load_settings


def load_ratings(groups: Sequence[Sequence[str]], args: argparse.Namespace) -> list[Interactions]:
    """One Ratings for each group of paths, all on one scale."""
    options = FileOptions.from_args(args)
    settings = load_settings(scale=options.scale, like_above=options.like_above)
    with open_workspace(options, partial(print, file=sys.stderr)) as workspace:
        table = RatingTable(workspace)
        numbers = [[table.add(str(path)) for path in group] for group in groups]
        scale = table.choose_scale(settings, None, {})
        table.check(scale, time.time_ns() // 1000, "If the scale is wrong, give --scale MIN:MAX.")
        workspace.say(f"Scale: {scale}.")
        return [
            _arrays(workspace, f"FROM ({table.good_rows}) WHERE file IN {files}", scale)
            for files in numbers
        ]


def _arrays(workspace: Workspace, rows: str, scale: Scale) -> Interactions:
    if not workspace.all(f"{rows} LIMIT 1"):
        raise InputError("no ratings are left in one of the groups of files")
    ids = {}
    for role in ("user", "item"):
        workspace.db.execute(
            f"CREATE OR REPLACE TYPE {role}s AS ENUM (SELECT DISTINCT {role}_id {rows})"
        )
        ids[role] = workspace.one(f"SELECT enum_range(NULL::{role}s)")[0]
    # A plain scan keeps the order of the files, which decides between repeated pairs.
    columns = workspace.db.execute(
        f"""SELECT enum_code(user_id::users)::INTEGER AS users,
                   enum_code(item_id::items)::INTEGER AS items,
                   rating, coalesce(rated_at / 1e6, 'nan') AS times {rows}"""
    ).fetchnumpy()
    return Interactions.from_codes(
        user_ids=ids["user"],
        item_ids=ids["item"],
        users=np.asarray(columns["users"]),
        items=np.asarray(columns["items"]),
        values=np.asarray(columns["rating"]),
        times=np.asarray(columns["times"]),
        scale=scale,
    )
