"""Times as people and programs write them, to microseconds since 1970. No zone means UTC."""

import re
from collections.abc import Sequence

from siren_model.errors import InputError
from siren_service.files.cells import number_sql
from siren_service.files.workspace import Workspace, literal

USUAL = "usual"  # epoch numbers, and dates that cannot be misread
_DAY_OR_MONTH = r"^\d\d?[-/]\d\d?[-/]\d"
_YEAR_FIRST = r"^\d{4}[-/]\d"
_PLAIN = re.compile(rf"\d{{9,13}}(\.\d+)?$|{_YEAR_FIRST}")
_UNDATED = ("", "null", "none", "na", "n/a", "nan", "nat", "\\n")

_DAYS = ("%d %b", "%d %B", "%b %d", "%B %d", "%a %d %b", "%a %b %d", "%A %B %d", "%A %d %B")
_CLEAR_DATES = [f"{day} %Y" for day in _DAYS] + ["%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%Y/%m/%d"]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = {"day-first": "%d{0}%m{0}", "month-first": "%m{0}%d{0}"}
_UNITS = {"seconds": 1e6, "milliseconds": 1e3}
_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_051  # days since the end of 1899

DATE_FORMATS = (*_ORDERS, *_UNITS, "spreadsheet")


def choose_format(workspace: Workspace, times: str, head: Sequence[str]) -> str:
    """Some spellings only the whole column settles. `times` selects `line` and `time`."""
    given = workspace.options.date_format
    if given and given not in DATE_FORMATS and "%" not in given:
        raise InputError(f"--date-format must be a strptime pattern or {', '.join(DATE_FORMATS)}")
    if given or (head and all(map(_PLAIN.match, head))):
        return given or USUAL
    day, month = (_parsed("time", _numeric_dates(order, "-/")) for order in _ORDERS)
    day_only, month_only, unclear = workspace.one(
        f"""SELECT count_if(month IS NULL AND day IS NOT NULL),
                   count_if(day IS NULL AND month IS NOT NULL),
                   min((line, time)) FILTER (day <> month)
            FROM (SELECT min(line) AS line, time, {day} AS day, {month} AS month FROM ({times})
                  WHERE regexp_matches(time, '{_DAY_OR_MONTH}') GROUP BY time)"""
    )
    if unclear and bool(day_only) == bool(month_only):
        raise InputError(
            f"the date {unclear[1]!r} on line {unclear[0]} could have its day or its month first: "
            "give --date-format day-first or --date-format month-first"
        )
    if day_only is not None:
        return "month-first" if month_only > day_only else "day-first"
    low, high = workspace.one(
        f"SELECT min(n), max(n) FROM (SELECT {number_sql('time')} n FROM ({times}))"
    )
    if low is not None and _SPREADSHEET_1970 < low <= high < _SPREADSHEET_2100:
        return "spreadsheet"
    for pattern, zeros in (("%Y%m%d", 4), ("%Y%m%d%H%M%S", 10)):
        if low is not None and 1970 < low / 10**zeros <= high / 10**zeros < 2100:
            return pattern
    return USUAL


def microseconds_sql(cell: str, date_format: str) -> str:
    """NULL where the cell is no date."""
    if "%" in date_format:
        return f"epoch_us(try_strptime({cell}, {literal(date_format)}))"
    number = number_sql(cell)
    if date_format == "spreadsheet":  # its days are only precise to about a millisecond
        counted = f"round(({number} - {_SPREADSHEET_1970}) * 864e5) * 1e3"
    elif date_format in _UNITS:
        counted = f"{number} * {_UNITS[date_format]}"
    else:  # seconds, or thousandths and so on of them: each later unit would be past the year 5000
        counted = f"""{number} * CASE WHEN {number} < 1e11 THEN 1e6 WHEN {number} < 1e14 THEN 1e3
                                      WHEN {number} < 1e17 THEN 1 ELSE 1e-3 END"""
    # Dots go with the day first wherever they are used.
    order, separators = (date_format, "./-") if date_format in _ORDERS else ("day-first", ".")
    dates = [*_numeric_dates(order, separators), *_CLEAR_DATES, "%Y.%m.%d"]
    return f"""coalesce(
        CASE WHEN {cell}[5] IN ('-', '/') AND regexp_matches({cell}, '{_YEAR_FIRST}')
             THEN epoch_us(try_cast({cell} AS TIMESTAMPTZ))
             ELSE try_cast({counted} AS BIGINT) END,
        {_parsed(cell, dates)})"""


def is_undated_sql(cell: str) -> str:
    return f"lower(coalesce({cell}, '')) IN ({', '.join(map(literal, _UNDATED))})"


def _numeric_dates(order: str, separators: str) -> list[str]:
    # %Y would take 24 for the year 24.
    return [_ORDERS[order].format(mark) + year for mark in separators for year in ("%y", "%Y")]


def _parsed(cell: str, dates: Sequence[str]) -> str:
    patterns = [date + clock for date in dates for clock in _CLOCKS]
    # Kept apart, because one pattern with a zone makes them all take 30 February for 2 March.
    zoned = [f"{date} %H:%M:%S %z" for date in dates]
    tidy = f"regexp_replace(replace({cell}, ',', ''), ' (GMT|UTC)$', '')"
    return f"""coalesce(epoch_us(try_strptime({tidy}, {patterns})),
                        epoch_us(try_strptime({tidy}, {zoned})))"""
