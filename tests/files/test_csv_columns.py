"""Whole columns give the lines that a writer of rows would."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from siren_service.csv_columns import lines, number, numbers, order_by, texts, times
from siren_service.csv_writer import write_csv

TEXTS = (
    st.text("-1a._", max_size=4)
    | st.text("'\"=+-@ \r\n,1", max_size=4)
    | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4)
)
TIMES = st.none() | st.integers(-2 * 10**15, 2 * 10**15) | st.sampled_from([0, -(10**6), 10**12])
ROWS = st.lists(st.tuples(TIMES, TEXTS, st.floats(-1e9, 1e9).map(lambda x: x + 0.0)), min_size=1)


def spelled(microseconds):
    if microseconds is None:
        return ""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
    return moment.isoformat().replace("+00:00", "Z")


class Plain:
    """A number, which the writer of rows does not guard."""

    def __init__(self, value):
        self.value = value

    def __str__(self):
        return number(self.value)


@given(ROWS)
@example([(0, "", 1.0), (None, "", 2.5)])
@example([(0, "-a", 1.0), (0, "-5", 1.0), (0, "a-b", 1.0)])
def test_lines_are_spelled_and_sorted_as_rows_would_be(rows):
    moments, names, values = zip(*rows, strict=True)
    moments, names = np.array(moments, float), texts(names)
    columns = times(moments), names.spelled, numbers(np.array(values))
    written = lines(columns, order_by(moments, names.stored))

    rows = sorted(rows, key=lambda row: (row[0] is not None, row[0] or 0, row[1].encode()))
    write_csv(
        expected := io.StringIO(), ["header"], [(spelled(t), n, Plain(v)) for t, n, v in rows]
    )
    assert "header\n" + written == expected.getvalue()
