"""Files of ratings, read, checked and put on one scale."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from siren_model.data.feedback import of_ratings
from siren_model.data.scale import Scale, likelier_scale
from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import NO_WORDS, YES_WORDS, number_sql, shown_sql
from siren_service.files.dates import TIME_FAULTS, future_fault
from siren_service.files.tables import OpenFile, Table, text_faults

if TYPE_CHECKING:
    from siren_service.settings import ServiceSettings

MOST_DISTINCT_RATINGS = 10_000  # of a continuous scale, a sample is enough
_ID_FAULTS = text_faults("user", needed=True) | text_faults("item", needed=True)
_RATING_FAULTS = {
    "rating IS NULL": "'the rating is empty'",
    f"NOT coalesce(abs(number) <= {limits.RATING_MAGNITUDE}, liked IS NOT NULL)": (
        f"'the rating ' || {shown_sql('rating')} || ' is not a number, like or dislike'"
    ),
}
_LIKED = f"""CASE WHEN number IS NOT NULL THEN NULL
                  WHEN lower(trim(rating)) IN {(*YES_WORDS, "t")} THEN true
                  WHEN lower(trim(rating)) IN {(*NO_WORDS, "f")} THEN false END"""
_LIKE_FAULTS = {"starts_with(count, '-')": "'a negative count is no like: give --event purchase'"}


class RatingTable(Table):
    """`add` each file, `choose_scale`, `check`; then `good_rows` is the query for the result.

    A like or dislike in words, or a row of a file with no ratings, has `liked` in place of a
    rating, and ends up at the top or the bottom of the scale.
    """

    name = "ratings"
    columns = "user_id VARCHAR, item_id VARCHAR, rating DOUBLE, liked BOOLEAN, moment BIGINT"

    def add(self, file: OpenFile, rows: str) -> None:
        liked, faults = _LIKED, _RATING_FAULTS
        if "rating" not in file.layout.columns:
            liked, faults = "true", _LIKE_FAULTS
            self.workspace.say("  It has no rating column, so every row is a like.")
        self._insert(
            file,
            _ID_FAULTS | faults | TIME_FAULTS,
            "user, item, number, liked, moment",
            f"SELECT *, {number_sql('rating')} AS number, {liked} AS liked FROM ({rows})",
        )

    def is_unrated(self, rating: str = "rating") -> str:
        unrated = self.workspace.options.unrated
        return "false" if unrated is None else f"({rating} IS NOT DISTINCT FROM {unrated})"

    def choose_scale(
        self, settings: ServiceSettings, stored: Scale | None, earlier: Mapping[float, int]
    ) -> Scale:
        """`earlier` counts the ratings that are stored without a scale."""
        by_file: dict[int, Counter[float]] = {}
        for file, rating, count in self.workspace.all(
            f"""SELECT file, rating, count(*) AS n FROM ratings
                WHERE fault IS NULL AND rating IS NOT NULL AND NOT {self.is_unrated()}
                GROUP BY file, rating ORDER BY n DESC, hash(rating) LIMIT {MOST_DISTINCT_RATINGS}"""
        ):
            by_file.setdefault(file, Counter())[rating] = count
        try:
            scale = settings.resolve_scale(stored, sum(by_file.values(), Counter(earlier)))
        except InputError as error:
            # One mistyped rating in a short file looks like an unusual scale.
            *place, rating = self.workspace.one(
                "SELECT file, line, coalesce(abs(rating), 0) FROM ratings ORDER BY 3 DESC LIMIT 1"
            )
            where = f". See {self.place(*place)}, rated {rating:g}" if rating > 10 else ""
            raise InputError(f"{error}{where}") from None
        for file, counts in by_file.items():
            other = None if self.workspace.options.scale else likelier_scale(counts, scale)
            if other:
                raise InputError(
                    f"{self.workspace.files[file][0]}: its ratings look like {other.low:g} to "
                    f"{other.high:g}, but the scale is {scale}. If they are on this scale, "
                    f"confirm it with --scale {scale.low:g}:{scale.high:g}. Otherwise convert "
                    "them, or write them as the words like and dislike"
                )
        given = settings.scale or settings.like_above is not None
        origin = "as given" if given else "as stored" if stored else "inferred; see `siren scale`"
        self.workspace.say(f"Scale: {scale} ({origin}).")
        return scale

    def check(self, scale: Scale, now: int, option: str) -> None:
        """Report the bad rows. `option` is what corrects the scale."""
        self._scale, low, high = scale, f"'{scale.low}'::DOUBLE", f"'{scale.high}'::DOUBLE"
        outside = f"the rating %g is outside the scale, {scale} (see {option})"
        faults = future_fault(now)
        faults[f"rating NOT BETWEEN {low} AND {high}"] = f"printf('{outside}', rating)"
        good = self._good(faults, {self.is_unrated(): "marked as not rated"})
        self.good_rows = f"""SELECT file, line, user_id, item_id, moment,
                                    coalesce(rating, if(liked, {high}, {low})) AS rating {good}"""

    def sort_into(self, table: str) -> dict[str, int]:
        """Of a repeated pair the newest stays, then the last. Returns the likes and dislikes."""
        # Sorted, a repeat lies beside what replaces it. A window that sorts takes twice as long.
        found = self.workspace.all(
            f"""CREATE TABLE {table} AS SELECT user_id, item_id, rating, moment
                FROM ({self.good_rows}) ORDER BY user_id, item_id, moment NULLS FIRST, file, line;
                DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table}
                    QUALIFY lead(user_id) OVER () = user_id AND lead(item_id) OVER () = item_id);
                SELECT rating, count(*) FROM {table} GROUP BY rating"""
        )
        values, counts = np.array(found).T
        edges = of_ratings(values, self._scale)
        return {"like": int(counts @ edges.liked), "dislike": int(counts @ (edges.aversions > 0))}
