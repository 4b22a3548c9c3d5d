"""Files of ratings, read, checked and put on one scale."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from siren_model.data.scale import Scale, likelier_scale
from siren_model.errors import InputError
from siren_service import limits
from siren_service.files import dates
from siren_service.files.cells import number_sql, shown_sql, yes_no_sql
from siren_service.files.forms import RATINGS
from siren_service.files.tables import Table, counted, first_fault, id_faults
from siren_service.files.workspace import Workspace

if TYPE_CHECKING:
    from siren_service.settings import ServiceSettings

MOST_DISTINCT_RATINGS = 10_000  # of a continuous scale, a sample is enough
OLDEST_MICROSECONDS = -62_135_596_800 * 10**6  # the year 1

_RATING_FAULTS = {
    "rating IS NULL": "'the rating is empty'",
    f"NOT coalesce(abs(number) <= {limits.RATING_MAGNITUDE}, liked IS NOT NULL)": (
        f"'the rating ' || {shown_sql('rating')} || ' is not a number, like or dislike'"
    ),
}
_TIME_FAULTS = {
    dates.is_unclear_zone_sql("zone"): (
        "'the time zone ' || zone || ' is unknown, or has several meanings: write it as in +01:00'"
    ),
    f"NOT coalesce(rated_at >= {OLDEST_MICROSECONDS}, {dates.is_undated_sql('time')})": (
        f"'the time ' || {shown_sql('time')} || ' is not a date'"
        " || ' (give --date-format, or --time-column none)'"
    ),
}


class RatingTable(Table):
    """`add` each file, `choose_scale`, `check`; then `good_rows` is the query for the result.

    A like or dislike in words, or a row of a file with no ratings, has `liked` in place of a
    rating, and ends up at the top or the bottom of the scale.
    """

    def __init__(self, workspace: Workspace) -> None:
        columns = "user_id VARCHAR, item_id VARCHAR, rating DOUBLE, liked BOOLEAN, rated_at BIGINT"
        super().__init__(workspace, RATINGS, columns)
        self.good_count = 0
        unrated = workspace.options.unrated
        self._rated = "true" if unrated is None else f"rating IS DISTINCT FROM {unrated}"

    def add(self, given: str) -> int:
        """Returns the number of the file."""
        with self._open(given) as file:
            faults = id_faults("user") | id_faults("item")
            number, liked = "NULL::DOUBLE", "true"
            dated = f"SELECT *, NULL AS rated_at FROM ({file.sql})"
            if "rating" in file.layout.columns:
                number = number_sql("rating")
                liked = f"CASE WHEN number IS NULL THEN {yes_no_sql('rating')} END"
                faults |= _RATING_FAULTS
            else:
                self.workspace.say("  It has no rating column, so every row is a like.")
            if "time" in file.layout.columns:
                date_format = dates.choose_format(self.workspace, file.sql, file.head_of("time"))
                if date_format != dates.USUAL:
                    self.workspace.say(f"  Dates are read as with --date-format {date_format}.")
                dated = dates.with_microseconds(file.sql, date_format)
                faults |= _TIME_FAULTS
            typed = f"SELECT *, {number} AS number FROM ({dated})"
            self._insert(
                file,
                f"{first_fault(faults)}, user, item, number, liked, rated_at",
                f"SELECT *, {liked} AS liked FROM ({typed})",
            )
            return file.number

    def choose_scale(
        self, settings: ServiceSettings, stored: Scale | None, earlier: Mapping[float, int]
    ) -> Scale:
        """`earlier` counts the ratings that are stored without a scale."""
        by_file: dict[int, Counter[float]] = {}
        for file, rating, count in self.workspace.all(
            f"""SELECT file, rating, count(*) AS n FROM ratings
                WHERE fault IS NULL AND rating IS NOT NULL AND {self._rated}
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
                    f"{self.files[file][0]}: its ratings look like {other.low:g} to "
                    f"{other.high:g}, but the scale is {scale}. If they are on this scale, "
                    f"confirm it with --scale {scale.low:g}:{scale.high:g}. Otherwise convert "
                    "them, or write them as the words like and dislike"
                )
        return scale

    def check(self, scale: Scale, now: int, advice: str) -> None:
        """Report the bad rows. `advice` says how to correct the scale."""
        self._scale, self._now = scale, now
        outside = f"rating NOT BETWEEN '{scale.low}'::DOUBLE AND '{scale.high}'::DOUBLE"
        self._cause = first_fault(
            {
                f"{outside} AND {self._rated}": f"""format(
                    'the rating {{:g}} is outside the scale, {scale.low:g} to {scale.high:g}',
                    rating)""",
                f"rated_at > {now + limits.CLOCK_LEAD_SECONDS * 10**6}": """
                    'the time ' || coalesce(try(make_timestamp(rated_at))::VARCHAR || ' UTC ', '')
                    || 'is in the future'""",
            }
        )
        rows, unrated, off_scale = self.workspace.one(
            f"""SELECT count(*), count(*) FILTER (NOT {self._rated} AND {self._cause} IS NULL),
                       count(*) FILTER ({outside} AND {self._rated} AND fault IS NULL)
                FROM ratings"""
        )
        bad = self._report_bad_rows(self._cause, advice if off_scale else "")
        self.good_count = rows - bad - unrated
        if not self.good_count:
            raise InputError("no rating is left once the rows marked as not rated are left out")
        if unrated:
            self.workspace.say(f"Left out {counted(unrated, 'row')} marked as not rated.")

    @property
    def good_rows(self) -> str:
        """`file`, `line`, `user_id`, `item_id`, `rating`, `rated_at`. A pair may repeat."""
        scale = self._scale
        return f"""
            SELECT file, line, user_id, item_id,
                   coalesce(rating, if(liked, '{scale.high}', '{scale.low}')::DOUBLE) AS rating,
                   if(rated_at > {self._now}, {self._now}, rated_at) AS rated_at
            FROM (FROM ratings WHERE {self._cause} IS NULL AND {self._rated})"""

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
