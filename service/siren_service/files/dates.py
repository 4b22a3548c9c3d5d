"""Times as people and programs write them, to microseconds since 1970. No zone means UTC."""

import re
from collections.abc import Sequence

from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import empty_sql, literal, number_sql, shown_sql
from siren_service.files.tables import OpenFile
from siren_service.files.workspace import Workspace

USUAL = "usual"  # epoch numbers, and dates that cannot be misread
_DAY_OR_MONTH = r"^(\d\d?)[-/](\d\d?)[-/]\d"
_YEAR_FIRST = r"^\d{4}[-/]\d"
_PLAIN = re.compile(rf"(?!19|20)\d{{9,13}}(\.\d+)?$|{_YEAR_FIRST}")
_OLDEST = -62_135_596_800 * 10**6  # the year 1

_DAYS = ("%d %b", "%d %B", "%b %d", "%B %d", "%a %d %b", "%a %b %d", "%A %B %d", "%A %d %B")
_CLEAR_DATES = [f"{day} {year}" for day in _DAYS for year in ("%y", "%Y")]
_CLEAR_DATES += ["%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f"]
_ORDERS = {"day-first": "%d{0}%m{0}", "month-first": "%m{0}%d{0}"}
_UNITS = {"seconds": 1e6, "milliseconds": 1e3}
_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_051  # days since the end of 1899
_ZONE = "(?i) ([a-z]{2,4}t)$"
# Hours ahead of UTC. DuckDB would take these for regions, and BST for Bangladesh.
_ZONES = {"GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}

TIME_FAULTS = {
    f"zone NOT IN {('', *_ZONES)}": (
        "'the time zone ' || zone || ' is unknown, or has several meanings: write it as in +01:00'"
    ),
    f"NOT coalesce(moment >= {_OLDEST}, {empty_sql('time')})": (
        f"'the time ' || {shown_sql('time')} || ' is not a date"
        " (give --date-format, or --time-column none)'"
    ),
}


def future_fault(now: int) -> dict[str, str]:
    shown = "coalesce(try(make_timestamp(moment))::VARCHAR || ' UTC ', '')"
    latest = now + limits.CLOCK_LEAD_SECONDS * 10**6
    return {f"moment > {latest}": f"'the time ' || {shown} || 'is in the future'"}


def dated_rows(workspace: Workspace, file: OpenFile) -> str:
    """The file's rows, with a `moment` (NULL where `time` is no date) and a `zone` such as CET."""
    if "time" not in file.layout.columns:
        return f"SELECT *, NULL::BIGINT AS moment, '' AS zone FROM ({file.sql})"
    head = file.layout.cells(file.layout.columns["time"])
    if "%" in (workspace.options.date_format or ""):  # the pattern covers the zone too
        return f"SELECT *, {moment_sql(workspace, 'time', '')} moment, '' AS zone FROM ({file.sql})"
    hours = " ".join(f"WHEN '{name}' THEN {ahead}" for name, ahead in (_ZONES | {"": 0}).items())
    # Go writes both an offset and a name, and the offset is enough.
    return f"""
        SELECT *, if(time IS NULL, NULL, {moment_sql(workspace, "zoneless", file.sql, head)}
                     - 3600000000 * CASE zone {hours} END) AS moment
        FROM (SELECT *, if(zone = '', bare, bare[:-length(zone) - 2]) AS zoneless
              FROM (SELECT *, if(ends_with(bare, 'T') OR ends_with(bare, 't'),
                                 upper(regexp_extract(bare, '{_ZONE}', 1)), '') AS zone
                    FROM (SELECT *, if(strlen(time) < 25, time, regexp_replace(
                                     time, ' ([-+][0-9]{{4}}) .*', '\\1')) AS bare
                          FROM ({file.sql}))))"""


def moment_sql(workspace: Workspace, cell: str, times: str, head: Sequence[str] = ()) -> str:
    """A cell of the column `times`, in microseconds. `head` has that column's first cells."""
    chosen = workspace.options.date_format or _choose_format(workspace, times, head)
    if chosen != USUAL:
        workspace.say(f"  Dates are read as with --date-format {chosen}.")
    if "%" in chosen:
        return f"epoch_us(try_strptime({cell}, {literal(chosen)}))"
    return _microseconds(cell, chosen)


def _choose_format(workspace: Workspace, times: str, head: Sequence[str]) -> str:
    """Some spellings only the whole column settles. `times` selects `line` and `time`."""
    if head and all(map(_PLAIN.match, head)):
        return USUAL
    if order := _day_or_month_first(workspace, times):
        return order
    numbers = f"SELECT {number_sql('time')} AS n FROM ({times})"
    low, high = workspace.one(f"SELECT coalesce(min(n), 0), max(n) FROM ({numbers})")
    if _SPREADSHEET_1970 < low <= high < _SPREADSHEET_2100:
        return "spreadsheet"
    for zeros in range(0, 12, 2):  # 2021, 202103, and so on down to the second
        if 1970 < low / 10**zeros <= high / 10**zeros < 2100:
            return "%Y%m%d%H%M%S"[: zeros + 2]
    return USUAL


def _microseconds(cell: str, date_format: str) -> str:
    number = number_sql(cell)
    if date_format == "spreadsheet":  # its days are only precise to about a millisecond
        counted = f"round(({number} - {_SPREADSHEET_1970}) * 864e5) * 1e3"
    elif date_format in _UNITS:
        counted = f"{number} * {_UNITS[date_format]}"
    else:  # seconds, or thousandths and so on of them: each later unit would be past the year 5000
        counted = f"""{number} * CASE WHEN {number} < 1e11 THEN 1e6 WHEN {number} < 1e14 THEN 1e3
                                      WHEN {number} < 1e17 THEN 1 ELSE 1e-3 END"""
    # Dots go with the day first wherever they are used.
    order, separators = (date_format, "/-.") if date_format in _ORDERS else ("day-first", ".")
    # Two-digit years first: %Y would take 24 for the year 24.
    dates = [_ORDERS[order].format(mark) + year for mark in separators for year in ("%y", "%Y")]
    # The date and the clock are read apart, or every pair of patterns would have to be tried.
    date = f"replace(regexp_replace({cell}, ' +[0-9]+:.*', ''), ',', '')"
    clock = f"coalesce(nullif(regexp_extract({cell}, ' ([0-9]+:.*)', 1), ''), '0:0')"
    return f"""coalesce(
        CASE WHEN {cell}[5] IN ('-', '/') AND regexp_matches({cell}, '{_YEAR_FIRST}')
             THEN epoch_us(try_cast({cell} AS TIMESTAMPTZ))
             ELSE try_cast({counted} AS BIGINT) END,
        epoch_us(try_strptime({date}, {dates + _CLEAR_DATES})) - epoch_us(strptime('0', '%H'))
        + coalesce(epoch_us(try_strptime({clock}, {_CLOCKS})),
                   epoch_us(try_strptime({clock}, '%H:%M:%S %z'))))"""


def _day_or_month_first(workspace: Workspace, times: str) -> str | None:
    """Settled by the dates with a part above 12. None where there are no such spellings."""
    day_first, month_first, unclear = workspace.one(
        f"""SELECT count_if(a > 12 AND b <= 12), count_if(b > 12 AND a <= 12),
                   min((line, time)) FILTER (a <> b AND greatest(a, b) <= 12)
            FROM (SELECT *, try_cast(regexp_extract(time, '{_DAY_OR_MONTH}', 1) AS INT) AS a,
                            try_cast(regexp_extract(time, '{_DAY_OR_MONTH}', 2) AS INT) AS b
                  FROM ({times}) WHERE regexp_matches(time, '{_DAY_OR_MONTH}'))"""
    )
    if unclear and bool(day_first) == bool(month_first):
        raise InputError(
            f"the date {unclear[1][:40]!r} on line {unclear[0]} could have its day or its month "
            "first: give --date-format day-first or --date-format month-first"
        )
    if day_first is None:
        return None
    return "month-first" if month_first > day_first else "day-first"
