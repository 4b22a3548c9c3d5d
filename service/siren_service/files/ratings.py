"""Files of ratings, read, checked and put on one scale."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from siren_model.data.scale import Scale, likelier_scale
from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import number_sql, shown_sql, yes_no_sql
from siren_service.files.dates import TIME_FAULTS, future_fault
from siren_service.files.tables import OpenFile, Table, counted, first_fault, id_faults

if TYPE_CHECKING:
    from siren_service.settings import ServiceSettings

MOST_DISTINCT_RATINGS = 10_000  # of a continuous scale, a sample is enough
_RATING_FAULTS = {
    "rating IS NULL": "'the rating is empty'",
    f"NOT coalesce(abs(number) <= {limits.RATING_MAGNITUDE}, liked IS NOT NULL)": (
        f"'the rating ' || {shown_sql('rating')} || ' is not a number, like or dislike'"
    ),
}
_LIKE_FAULTS = {"starts_with(count, '-')": "'a negative count is no like: give --event purchase'"}


class RatingTable(Table):
    """`add` each file, `choose_scale`, `check`; then `good_rows` is the query for the result.

    A like or dislike in words, or a row of a file with no ratings, has `liked` in place of a
    rating, and ends up at the top or the bottom of the scale.
    """

    name = "ratings"
    columns = "user_id VARCHAR, item_id VARCHAR, rating DOUBLE, liked BOOLEAN, moment BIGINT"

    def add(self, file: OpenFile, rows: str) -> None:
        liked, faults = f"CASE WHEN number IS NULL THEN {yes_no_sql('rating')} END", _RATING_FAULTS
        if "rating" not in file.layout.columns:
            liked, faults = "true", _LIKE_FAULTS
            self.workspace.say("  It has no rating column, so every row is a like.")
        self._insert(
            file,
            id_faults("user") | id_faults("item") | faults | TIME_FAULTS,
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
            raise InputError(f"{error}{self._where_extreme()}") from None
        for file, counts in by_file.items():
            other = None if self.workspace.options.scale else likelier_scale(counts, scale)
            if other:
                raise InputError(
                    f"{self.workspace.files[file][0]}: its ratings look like {other.low:g} to "
                    f"{other.high:g}, but the scale is {scale}. If they are on this scale, "
                    f"confirm it with --scale {scale.low:g}:{scale.high:g}. Otherwise convert "
                    "them, or write them as the words like and dislike"
                )
        return scale

    def check(self, scale: Scale, now: int, advice: str) -> None:
        """Report the bad rows. `advice` says how to correct the scale."""
        low, high, unrated = f"'{scale.low}'::DOUBLE", f"'{scale.high}'::DOUBLE", self.is_unrated()
        outside = f"rating NOT BETWEEN {low} AND {high} AND NOT {unrated}"
        message = f"the rating {{:g}} is outside the scale, {scale.low:g} to {scale.high:g}"
        cause = first_fault({outside: f"format('{message}', rating)"} | future_fault(now))
        left_out, off_scale = self.workspace.one(
            f"""SELECT count(*) FILTER ({unrated} AND {cause} IS NULL),
                       count(*) FILTER ({outside} AND fault IS NULL) FROM ratings"""
        )
        bad = self._report_bad_rows(cause, advice if off_scale else "")
        self.good_count = self.rows - bad - left_out
        if left_out and not self.good_count:
            raise InputError("no rating is left once the rows marked as not rated are left out")
        if left_out:
            self.workspace.say(f"Left out {counted(left_out, 'row')} marked as not rated.")
        self.good_rows = f"""
            SELECT file, line, user_id, item_id, if(moment > {now}, {now}, moment) AS moment,
                   coalesce(rating, if(liked, {high}, {low})) AS rating
            FROM (FROM ratings WHERE {cause} IS NULL AND NOT {unrated})"""

    def _where_extreme(self) -> str:
        """One mistyped rating in a short file looks like an unusual scale."""
        found = self.workspace.all(
            """SELECT file, line, rating FROM ratings WHERE fault IS NULL AND abs(rating) > 10
               ORDER BY abs(rating) DESC, file, line LIMIT 1"""
        )
        return "".join(
            f". See {self.place(file, line)}, rated {value:g}. If the columns were misread, "
            "give --user-column, --item-column and --rating-column"
            for file, line, value in found
        )
