"""Logs of events, read and checked."""

from siren_model.data.kinds import Kinds
from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import amount_sql, empty_sql, key, literal, number_sql, shown_sql
from siren_service.files.dates import TIME_FAULTS, dated_rows, future_fault
from siren_service.files.forms import FEEDBACK, USUAL_KINDS
from siren_service.files.ratings import RatingTable
from siren_service.files.tables import OpenFile, Table, open_file, text_faults

MOST_KIND_NAMES = 1_000
_LARGEST = {"count": 1e9, "value": 1e15, "price": 1e15}
_FAULTS = text_faults("item", needed=True) | text_faults("event", needed=True) | TIME_FAULTS
_FAULTS |= text_faults("user") | text_faults("event_id")
_FAULTS |= {
    f"NOT coalesce(abs({role}_number) <= {most}, false) AND NOT {empty_sql(role)}": (
        f"'the {role} ' || {shown_sql(role)} || ' is not a number such as 1234.5, up to {most:g}'"
    )
    for role, most in _LARGEST.items()
}


class EventTable(Table):
    """`add` each file and `check`; then `good_rows` is the query for the result."""

    name = "events"
    columns = """user_id VARCHAR, item_id VARCHAR, event VARCHAR, moment BIGINT, event_id VARCHAR,
                 count DOUBLE, value DOUBLE, price DOUBLE, name VARCHAR"""

    def add(self, file: OpenFile, rows: str) -> None:
        numbers = (f"nullif({amount_sql(role)}, 'nan') AS {role}_number" for role in _LARGEST)
        self._insert(
            file,
            _FAULTS,
            f"""user, item, event, moment, event_id, coalesce(count_number, 1), value_number,
                price_number, replace(left(name, {limits.TITLE_LENGTH}), chr(0), '')""",
            f"SELECT *, {', '.join(numbers)} FROM ({rows})",
        )

    def check(self, vocabulary: Kinds, now: int) -> None:
        self.kinds = self._translate(vocabulary)
        cases = (f"WHEN {literal(name)} THEN '{kind}'" for name, kind in self.kinds.items())
        kind = f"CASE event {' '.join(cases)} WHEN NULL THEN '' END"
        negative = f"count < 0 AND {kind} NOT IN ('purchase', 'return')"
        faults = {negative: "'only a purchase or a return can have a negative count'"}
        self.workspace.all(
            """UPDATE events SET fault = 'other events have its id too (see --event-id-column)'
               WHERE event_id <> '' AND (user_id, event_id) IN (
                   SELECT user_id, event_id FROM events WHERE event_id <> '' GROUP BY ALL
                   HAVING count(DISTINCT (item_id, event, moment)) > 1)"""
        )
        omissions = {
            "user_id IS NULL": "with no user",
            f"{kind} = 'none'": "of a kind that --event sets to none",
            "count = 0": "with a count of 0",
        }
        # A price on a view is the item's, not money that changed hands.
        self.good_rows = f"""
            SELECT file, line, user_id, item_id, if(count < 0, 'return', {kind}) AS kind, moment,
                   event_id, abs(count) AS count, name,
                   CASE WHEN value IS NOT NULL THEN value
                        WHEN kind = 'purchase' THEN round(price * count, 6)
                        WHEN kind = 'return' THEN -round(abs(price * count), 6) END AS value
            {self._good(faults | future_fault(now), omissions)}"""

    def distinct_rows(self, among: str = "true") -> str:
        """Rows of one file that nothing tells apart add up. Of other repeats the first stays."""
        rows, same = f"FROM ({self.good_rows}) WHERE {among}", "user_id, moment, item_id, kind"
        first = f"QUALIFY file = min(file) OVER (PARTITION BY {same})"
        return f"""SELECT {same}, '' AS event_id, sum(count) AS count, sum(value) AS value
                   {rows} AND event_id IS NULL GROUP BY {same}, file
                   {first if len(self.workspace.files) > 1 else ""} UNION ALL
                   (SELECT DISTINCT ON (user_id, event_id) {same}, event_id, count, value
                    {rows} AND event_id IS NOT NULL ORDER BY file, line)"""

    def sort_into(self, table: str) -> dict[str, int]:
        """Returns the number of events of each kind."""
        rows = f"FROM ({self.distinct_rows()}) ORDER BY user_id, moment, item_id"
        self.workspace.all(f"CREATE TABLE {table} AS {rows}")
        return dict(self.workspace.all(f"SELECT kind, count(*) FROM {table} GROUP BY 1 ORDER BY 1"))

    def _translate(self, vocabulary: Kinds) -> dict[str, str]:
        """Each name in the files: our kind, or "none"."""
        known = USUAL_KINDS | {key(kind): kind for kind in vocabulary.names[1:]}
        for option in self.workspace.options.event:
            theirs, _, kind = option.rpartition("=")
            if kind != "none":
                vocabulary.code(kind)
            known[key(theirs or kind)] = kind
        found = self.workspace.all(
            f"""SELECT event, arg_min((file, line), (file, line)) AS first FROM events
                WHERE fault IS NULL GROUP BY event ORDER BY first LIMIT {MOST_KIND_NAMES + 1}"""
        )
        unknown = [(name[:40], first) for name, first in found if key(name) not in known]
        if unknown or len(found) > MOST_KIND_NAMES:
            name, first = (unknown or found)[0]
            raise InputError(
                f"{self.place(*first)}: unknown kinds of event: "
                f"{', '.join(repr(name) for name, _ in unknown[:20])}. Give each a meaning, as in "
                f"--event {name + '=like'!r}, with one of {', '.join(vocabulary.names[1:])}, or "
                "none to leave its rows out. If these are not events, give --event-column none"
            )
        return {name: known[key(name)] for name, _ in found}


def read_feedback(given: str, ratings: RatingTable, events: EventTable) -> int:
    """A file holds ratings, events or both. Returns its number."""
    workspace, options = events.workspace, events.workspace.options
    with open_file(workspace, given, FEEDBACK) as file:
        found, rows = {*file.layout.columns, *options.constants}, dated_rows(workspace, file)
        if "event" in found and "rating" in found:
            unrated = ratings.is_unrated(number_sql("rating"))
            is_event = f"event IS NOT NULL AND (rating IS NULL OR {unrated})"
            ratings.add(file, f"FROM ({rows}) WHERE NOT ({is_event})")
            events.add(file, f"FROM ({rows}) WHERE {is_event}")
        elif "event" in found:
            events.add(file, rows)
        elif "count" in found and "rating" not in options.columns:
            raise InputError(
                "it counts something, but does not say what. Give --event purchase, --event play "
                "or another kind. Or give --rating-column, with none if every row is a like"
            )
        else:
            ratings.add(file, rows)
        return file.number
