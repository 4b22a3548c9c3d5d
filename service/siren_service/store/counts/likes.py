"""From rows to weighted likes, and from accounts to the present."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from siren_model.arrays import Floats, Ints, Mask
from siren_model.data.feedback import feedback
from siren_model.data.kinds import Kinds
from siren_model.data.popularity import ACCOUNTS_AHEAD, FULL_ACCOUNT, account_weights, present_of
from siren_model.data.scale import Scale
from siren_service.store.counts import pending as changes
from siren_service.store.counts.records import NO_FLOOR, Record, net
from siren_service.store.feedback_rows import FeedbackRows, RowReader

ACCOUNTS_ABOVE_FLOOR = 10 * ACCOUNTS_AHEAD  # so many would have to go for the floor to matter


class KeyedEdges(NamedTuple):
    user_keys: Ints
    items: Ints
    liked: Mask
    times: Floats

    def __or__(self, other: KeyedEdges) -> KeyedEdges:
        return KeyedEdges._make(map(np.concatenate, zip(self, other, strict=True)))

    def weigh(self, full_users: Ints | None = None) -> tuple[Floats, Floats]:
        """[3, likes] of item, time and weight, and [3, accounts] of key, newest time and weight.

        Of `full_users` only some edges are here. Of the others, all.
        """
        keys, users, sizes = np.unique(self.user_keys, return_inverse=True, return_counts=True)
        if full_users is not None:
            sizes[np.isin(keys, full_users)] = FULL_ACCOUNT
        weights, newest = account_weights(sizes), np.full(len(keys), np.nan)
        np.fmax.at(newest, users, self.times)
        likes = np.vstack([self.items, self.times, weights[users]])[:, self.liked]
        return likes, np.vstack([keys, newest, weights])

    def newest(self, user_keys: Floats) -> Floats:
        """The newest time of each of these users, or NaN."""
        keys, times, _ = self.weigh()[1].tolist()
        found = dict(zip(keys, times, strict=True))
        return np.array([found.get(key, np.nan) for key in user_keys.tolist()])


@dataclass(frozen=True)
class Meaning:
    scale: Scale
    vocabulary: Kinds
    codes: Ints  # by a reader's code of kind: the vocabulary's

    def edges(self, found: FeedbackRows) -> KeyedEdges:
        pairs = changes.pairs_of(found)
        order = pairs.argsort(kind="stable")
        user_keys, items, kinds, values, times = found.select(order)
        edges = feedback(
            pairs[order], self.codes[kinds], values, times, self.scale, self.vocabulary
        )
        return KeyedEdges(user_keys[edges.rows], items[edges.rows], edges.liked, edges.times)


@dataclass
class Leaders:
    """Every account that has acted since the floor. They decide the present."""

    floor: float = NO_FLOOR
    accounts: Floats = field(default_factory=lambda: np.empty((3, 0)))  # as from `weigh`

    def to_bytes(self) -> bytes:
        return np.append(self.floor, self.accounts).astype("<f8").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Leaders:
        numbers = np.frombuffer(data, "<f8")
        return cls(float(numbers[0]), numbers[1:].reshape(3, -1))

    @property
    def present(self) -> float:
        _, times, weights = self.accounts
        if self.floor > NO_FLOOR:  # it stands for all the accounts at or below it
            times, weights = np.append(times, self.floor), np.append(weights, ACCOUNTS_ABOVE_FLOOR)
        return present_of(times, weights)

    def replace(self, user_keys: Ints | Floats, accounts: Floats) -> None:
        """Those users leave, and these accounts join."""
        accounts = np.hstack([self.accounts[:, ~np.isin(self.accounts[0], user_keys)], accounts])
        accounts = accounts[:, accounts[1] > self.floor]
        accounts = accounts[:, np.argsort(-accounts[1])]
        enough = accounts[2].cumsum().searchsorted(ACCOUNTS_ABOVE_FLOOR)
        if enough < accounts.shape[1]:
            self.floor = float(accounts[1, enough])
        self.accounts = accounts[:, accounts[1] > self.floor]


def step_of(
    connection: Connection,
    reader: RowReader,
    pending: changes.Pending,
    meaning: Meaning,
    leaders: Leaders,
) -> Record:
    """The likes to take back and to add. Updates `leaders`.

    A user's other rows are read only where the change can alter the account's weight, or has
    taken away a leader's newest time.
    """
    before, after = meaning.edges(pending.before), meaning.edges(pending.after)
    user_keys, changed = np.unique(pending.pairs >> changes.ITEM_BITS, return_counts=True)
    keys, times, _ = leaders.accounts
    fallen = keys[(before.newest(keys) >= times) & ~(after.newest(keys) >= times)]
    is_full = changes.surely_full(connection, user_keys, changed) & ~np.isin(user_keys, fallen)
    full, whole = user_keys[is_full], user_keys[~is_full]
    others = meaning.edges(changes.other_rows(reader, whole, pending.pairs))
    old_likes, _ = (before | others).weigh(full)
    new_likes, accounts = (after | others).weigh(full)

    # A leader's newest edge may be among those that were not read.
    staying = leaders.accounts[:, np.isin(keys, full)]
    staying = staying[:, ~(after.newest(staying[0]) > staying[1])]
    accounts = accounts[:, ~np.isin(accounts[0], staying[0])]
    leaders.replace(user_keys, np.hstack([staying, accounts]))

    old_likes[2] *= -1
    likes = net(np.hstack([old_likes, new_likes]))
    codes, likes[0] = np.unique(likes[0].astype(np.int64), return_inverse=True)
    item_ids = list(reader.item_codes)
    return Record([item_ids[at] for at in codes.tolist()], likes, leaders.floor, leaders.present)
