"""A history as if someone had also given some ratings and events. Nothing is stored."""

import time
from collections.abc import Sequence

import numpy as np

from siren_model.data.history import History
from siren_model.data.ids import Positions
from siren_model.data.kinds import RATING
from siren_service.errors import Unavailable
from siren_service.serving.jobs import Job
from siren_service.serving.profiles import NO_ROWS, Rows
from siren_service.serving.requests import TrialRow

EVENT_GAP_SECONDS = 1e-5  # between undated events, which happened in the order given


async def trial_history(job: Job) -> History:
    profiles, stored = job.state.profiles, NO_ROWS
    if job.request.user_id:
        try:
            stored = await profiles.rows_of(job.request.user_id)
        except Unavailable:
            job.degraded = True
    return profiles.history_of(
        _totals(stored, _rows(job.request.trial, job.state.scorer.positions))
    )


def _rows(trial: Sequence[TrialRow], positions: Positions) -> Rows:
    """From the oldest to the newest, less those whose items are unknown."""
    now = time.time()
    item_ids, codes, values, timestamps = zip(*trial, strict=True)
    found = positions.find(item_ids)
    position_of = dict(zip(positions.names(found), found.tolist(), strict=True))
    items, kinds = np.array([position_of.get(each, -1) for each in item_ids]), np.array(codes)
    times = np.array([each.timestamp() if each else np.nan for each in timestamps]).clip(max=now)
    present = now + np.where(kinds == RATING, 0, EVENT_GAP_SECONDS * np.arange(len(kinds)))
    order = np.argsort(np.nan_to_num(times, nan=np.inf), kind="stable")
    order = order[items[order] >= 0]
    times = np.where(np.isnan(times), present, times)
    columns = (items, np.array(values, float), times, kinds.astype(np.int8), np.ones_like(items))
    return Rows._make(column[order] for column in columns)


def _totals(stored: Rows, given: Rows) -> Rows:
    """One row for an item and a kind. The last rating stands, and events add up."""
    if not len(given.items):
        return stored
    rows = Rows._make(map(np.concatenate, zip(stored, given, strict=True)))
    keys = rows.items.astype(np.int64) << 8 | rows.kinds
    order = keys.argsort(kind="stable")
    items, values, times, kinds, occurrences = (column[order] for column in rows)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    lasts = np.append(starts[1:], len(keys)) - 1
    is_rating = kinds[lasts] == RATING
    return Rows(
        items[lasts],
        np.where(is_rating, values[lasts], np.add.reduceat(values, starts)),
        np.where(is_rating, times[lasts], np.fmax.reduceat(times, starts)),
        kinds[lasts],
        np.add.reduceat(occurrences, starts),
    )
