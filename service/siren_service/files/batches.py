"""Checked ratings in the shape that the store takes fastest: once each, and user by user."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from siren_service.files.workspace import Workspace

if TYPE_CHECKING:
    from siren_service.store.bulk import UserRatings

# As spreadsheets and data frames rewrite ids: 9.78292E+12, 1e+05, 12.0, 1,234 and #REF!
_RESPELLED_ID = (
    r"\d([.,]\d+)?[eE]\+\d+|\\N|\d+\.0|\d{1,3}([,\xa0]\d{3})+|[０-９]+|#(N/A|[A-Z/0]+[!?])"
)


class Totals(NamedTuple):
    ratings: int
    likes: int
    users: int
    items: int
    dated: int
    oldest: str | None
    newest: str | None
    respelled_id: str | None


class Batches:
    def __init__(self, workspace: Workspace, rows: str, like_above: float) -> None:
        """Of a repeated pair in `rows` the newest stays, and on a tie the last."""
        self._workspace = workspace
        # Sorted, a repeat lies beside what replaces it, an index is filled at its end, and a
        # user's ratings are read back from one place. A window that sorts takes twice as long.
        (self._rows,) = workspace.one(
            f"""CREATE TABLE merged AS SELECT user_id, item_id, rating, moment AS rated_at FROM ({rows})
                ORDER BY user_id, item_id, rated_at NULLS FIRST, file, line"""
        )
        workspace.db.execute(
            """DELETE FROM merged WHERE rowid IN (
                   SELECT rowid FROM merged
                   QUALIFY lead(user_id) OVER () = user_id AND lead(item_id) OVER () = item_id);
               CREATE TABLE user_ids AS SELECT DISTINCT user_id AS id FROM merged;
               CREATE TABLE item_ids AS SELECT DISTINCT item_id AS id FROM merged"""
        )
        self.totals = Totals._make(
            workspace.one(
                f"""SELECT count(*), count(*) FILTER (rating > '{like_above}'::DOUBLE),
                           (SELECT count(*) FROM user_ids), (SELECT count(*) FROM item_ids),
                           count(rated_at), make_timestamp(min(rated_at))::DATE::VARCHAR,
                           make_timestamp(max(rated_at))::DATE::VARCHAR,
                           (SELECT min(id) FROM (FROM user_ids UNION ALL FROM item_ids)
                            WHERE regexp_full_match(id, '{_RESPELLED_ID}'))
                    FROM merged"""
            )
        )

    def item_ids(self, size: int) -> Iterator[list[str]]:
        for rows in self._workspace.pages("FROM item_ids ORDER BY id", size):
            yield [item_id for (item_id,) in rows]

    def starts(self, size: int) -> list[int]:
        """From each half in turn: neighbours may share a user, and would wait for each other."""
        starts = range(0, self._rows, size)
        half = len(starts[::2]) * size
        return sorted(starts, key=lambda start: start % half)

    def ratings(self, start: int, size: int) -> list[UserRatings]:
        """May be called from several threads."""
        with self._workspace.db.cursor() as cursor:
            return cursor.execute(
                f"""SELECT user_id, count(*), string_agg(
                               concat(chr(0), ',"', replace(item_id, '"', '""'), '",', rating, ',',
                                      rated_at, chr(10)), '')
                    FROM merged WHERE rowid >= {start} AND rowid < {start + size}
                    GROUP BY user_id ORDER BY user_id"""
            ).fetchall()
