from datetime import UTC, datetime

import pytest

from siren_model.errors import InputError

DAY = datetime(2021, 3, 14, tzinfo=UTC).timestamp()
EVENING = DAY + 18 * 3600

SPELLINGS = {
    "1615744800": EVENING,
    "1615744800000": EVENING,
    "1615744800000000": EVENING,
    "1615744800.25": EVENING + 0.25,
    "2021-03-14 18:00:00": EVENING,
    "2021-03-14T23:30:00+05:30": EVENING,
    "2021-03-14 19:00:00 +0100": EVENING,
    "2021-03-14 10:00:00 PST": EVENING,
    "2021-03-14 20:00 CEST": EVENING,
    "14 Mar 2021 2:00 PM edt": EVENING,
    "2021-03-14 18:00:00 UTC": EVENING,
    "2021-03-14 19:00:00 Europe/Paris": EVENING,
    "20210314180000": EVENING,
    "202103141800": EVENING,
    "2021-03-14 18:00:00 +0000 UTC": EVENING,
    "2021-03-14 19:00:00.5 +0100 CET": EVENING + 0.5,
    "202103": DAY - 13 * 86_400,
    "2021": DAY - 72 * 86_400,
    "2021/03/14": DAY,
    "20210314": DAY,
    "14/03/2021 18:00": EVENING,
    "3/14/21 6:00 PM": EVENING,
    "14.03.2021": DAY,
    "14-Mar-21": DAY,
    "March 14, 2021": DAY,
    "Sun, 14 Mar 2021 18:00:00 GMT": EVENING,
    "44269.75": EVENING,
    "100": 100,
    "NULL": None,
}


def table(*times):
    rows = "".join(f"u;{item};4;{time}\n" for item, time in enumerate(times))
    return "user;item;rating;date\n" + rows


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_usual_spellings_of_a_time_are_understood(read, spelling):
    assert read(table(spelling))[0][3] == SPELLINGS[spelling]


def test_one_date_settles_the_order_for_its_whole_column(read):
    times = read(table(*["03/04/2021"] * 150, "14/03/2021"))
    assert times[0][3] == datetime(2021, 4, 3, tzinfo=UTC).timestamp()


def test_dates_that_could_go_either_way_name_the_option_that_settles_them(read):
    with pytest.raises(InputError, match=r"'01/02/2024' on line 2.*--date-format day-first"):
        read(table("01/02/2024"), "--skip-bad-rows")
    for option, month, day in [("day-first", 2, 1), ("month-first", 1, 2), ("%d/%m/%Y", 2, 1)]:
        [(*_, seconds)] = read(table("01/02/2024"), "--date-format", option)
        assert seconds == datetime(2024, month, day, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("time", ["yesterday", "2021-02-30", "infinity", "2999-01-01", "9e18"])
def test_an_impossible_or_future_time_is_a_bad_row(read, time):
    with pytest.raises(InputError, match="line 3: the time"):
        read(table("2021-03-14", time))


@pytest.mark.parametrize("zone", ["BST", "IST", "cst", "ART"])
def test_a_zone_with_several_meanings_is_a_bad_row(read, zone):
    with pytest.raises(InputError, match=f"line 2: the time zone {zone.upper()}"):
        read(table(f"2021-03-14 18:00:00 {zone}"))


@pytest.mark.parametrize("names", ["Date,Time", "rated_at,time", "date,timestamp"])
@pytest.mark.parametrize("day", ["2021-03-14", "14/03/2021"])
def test_a_date_and_a_clock_in_two_columns_are_one_time(read, names, day):
    rows = f"user,item,rating,{names}\na,b,5,{day},18:00\na,b,1,{day},9:00:00\na,c,1,{day},\n"
    assert read(rows) == [("a", "b", 5, EVENING), ("a", "c", 1, DAY)]
