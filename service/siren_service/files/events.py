"""Logs of events, read and checked."""

from siren_model.data.kinds import Kinds
from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import amount_sql, key, shown_sql
from siren_service.files.dates import TIME_FAULTS, future_fault
from siren_service.files.forms import USUAL_KINDS
from siren_service.files.tables import OpenFile, Table, counted, first_fault, id_faults, text_faults
from siren_service.files.workspace import literal

MOST_KIND_NAMES = 1_000
_FAULTS = id_faults("item") | text_faults("user", "user id") | text_faults("event_id", "event id")
_FAULTS |= {"event IS NULL": "'the event is empty'"} | TIME_FAULTS
_FAULTS |= {
    f"{role} IS NOT NULL AND NOT coalesce(abs({role}_number) <= {most}, false)": (
        f"'the {role} ' || {shown_sql(role)} || ' is not a number such as 1234.5, up to {most:g}'"
    )
    for role, most in {"count": 1e9, "value": 1e15, "price": 1e15}.items()
}


class EventTable(Table):
    """`add` each file and `check`; then `good_rows` is the query for the result."""

    name = "events"
    columns = """user_id VARCHAR, item_id VARCHAR, event VARCHAR, moment BIGINT, event_id VARCHAR,
                 count DOUBLE, value DOUBLE, price DOUBLE, name VARCHAR"""

    def add(self, file: OpenFile, rows: str) -> None:
        numbers = (f"{amount_sql(role)} AS {role}_number" for role in ("count", "value", "price"))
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
        reasons = {
            "user_id IS NULL": "with no user",
            f"{kind} = 'none'": "of a kind that --event sets to none",
            "count = 0": "with a count of 0",
        }
        wanted = f"(fault IS NOT NULL OR NOT ({' OR '.join(reasons)}))"
        negative = f"count < 0 AND {kind} NOT IN ('purchase', 'return')"
        faults = {negative: "'only a purchase or a return can have a negative count'"}
        cause = first_fault(faults | future_fault(now))
        self._report_bad_rows(f"if({wanted}, {cause}, NULL)")
        tests = [*reasons, f"{wanted} AND {cause} IS NULL AND count < 0"]
        *counts, returns = self.workspace.one(
            f"SELECT {', '.join(f'count_if({test})' for test in tests)} FROM events"
        )
        for count, reason in zip(counts, reasons.values(), strict=True):
            if count:
                self.workspace.say(f"Left out {counted(count, 'row')} {reason}.")
        if returns:
            self.workspace.say(f"Read {counted(returns, 'negative count')} as returns.")
        # A price on a view is the item's, not money that changed hands.
        self.good_rows = f"""
            SELECT file, line, user_id, item_id, if(count < 0, 'return', {kind}) AS kind, moment,
                   coalesce(event_id, '') AS event_id, abs(count) AS count, name,
                   coalesce(value, CASE kind WHEN 'purchase' THEN round(price * count, 6) WHEN
                                   'return' THEN -round(abs(price * count), 6) END) AS value
            FROM (FROM events WHERE {wanted} AND {cause} IS NULL)"""

    def distinct_rows(self, among: str = "true") -> str:
        """Rows that nothing tells apart become one event, with their counts added up."""
        return f"""SELECT user_id, item_id, kind, moment, '' AS event_id, sum(count) AS count,
                          sum(value) AS value
                   FROM ({self.good_rows}) WHERE {among} AND event_id = '' GROUP BY ALL
                   UNION ALL SELECT user_id, item_id, kind, moment, event_id, count, value
                   FROM ({self.good_rows}) WHERE {among} AND event_id <> ''
                   QUALIFY row_number() OVER (PARTITION BY user_id, event_id ORDER BY file, line) = 1"""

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
