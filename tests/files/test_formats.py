"""The same ratings, however they were saved."""

import gzip
import io
import zipfile
from datetime import UTC, datetime

import duckdb
import openpyxl
import pytest

from siren_model.errors import InputError
from siren_service.files import sources, text

HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "007,0042,4.5,1614852672\n7,AC/DC,2,1615744800\nJosé,nan,1,1637829000\n"
CLEAN = HEADER + BODY
ROWS = [
    ("007", "0042", 4.5, 1614852672),
    ("7", "AC/DC", 2, 1615744800),
    ("José", "nan", 1, 1637829000),
]
CELLS = [line.split(",") for line in CLEAN.splitlines()]
OBJECTS = [f'{{"Rating": {r}, "itemId": "{i}", "user": "{u}", "ts": {t}}}' for u, i, r, t in ROWS]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "no header": BODY,
    "numbered columns": "0,1,2,3\n" + BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "double colons": BODY.replace(",", "::"),
    "aligned with spaces": BODY.replace(",", "   "),
    "spaces and decimal commas": BODY.replace(",", " ").replace(".", ","),
    "semicolons and decimal commas": BODY.replace(",", ";").replace(".", ","),
    "space after the comma": CLEAN.replace(",", ", "),
    "all quoted": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in CELLS),
    "columns reversed": "".join(",".join(row[::-1]) + "\n" for row in CELLS),
    "other names": "Customer ID,ISBN,Book-Rating,Created At\n" + BODY,
    "title rows": "sep=,\nRatings report,,,\nYear,2021\n,,,\n" + CLEAN,
    "title and no header": "Ratings report\n\n" + BODY,
    "two files joined": CLEAN.replace("7,AC", "\ufeff" + HEADER + "7,AC"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("0\n", "0\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"ml/README.txt": "", "ml/tags.csv": "a,b", "ml/ratings.csv": CLEAN}),
    "json lines": "\n\n".join(OBJECTS),
    "typed header": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
    + BODY.replace(",", "\t"),
    "indented objects": "\n".join(OBJECTS).replace(", ", ",\n  ").replace("{", "{\n  "),
    "json array": f"[{', '.join(OBJECTS)}]",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_ratings(read, spelling):
    assert read(SPELLINGS[spelling]) == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_table(read):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "about this export"])
    sheet = book.create_sheet()
    for row in [["Report"], [], [None, "User", "Item", "Stars", "Date"]]:
        sheet.append(row)
    for user, item, rating, seconds in ROWS:
        date = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
        sheet.append([None, 7.0 if user == "7" else user, item, rating, date])
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()) == ROWS


def test_parquet_keeps_whole_ids_and_zones(read, tmp_path):
    duckdb.execute(
        f"""COPY (SELECT 12::DOUBLE AS user_id, ' a' AS item_id, 3.7::FLOAT AS rating,
                         '1970-01-02 01:00+01'::TIMESTAMPTZ AS time) TO '{tmp_path}/r.parquet'"""
    )
    assert read((tmp_path / "r.parquet").read_bytes()) == [("12", " a", 3.7, 86_400)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_the_file_settles_the_encoding(read, encoding):
    lines = [f"{n},{n},4\n" for n in range(20_000)] + ["Müller,Größe,5\n"]
    assert read("".join(lines).encode(encoding))[-1] == ("Müller", "Größe", 5, None)


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("é", "cp1252"),
        ("Mañana", "cp1252"),
        ("Война и мир", "cp1251"),
        ("千と千尋の神隠し", "cp932"),
    ],
)
def test_windows_encodings_are_told_apart(read, title, encoding):
    assert read(f"1,{title},4\n".encode(encoding))[0][1] == title


def test_the_encoding_can_be_named(read):
    assert read("1,Łuk,4\n".encode("cp1250"), "--encoding", "cp1250")[0][1] == "Łuk"


@pytest.mark.parametrize("shift", range(3))
def test_a_character_cut_by_the_end_of_the_sample_is_still_utf8(read, shift):
    lines = "x" * shift + "".join(f"{n},{'千と千尋' * 20},4\n" for n in range(1_000))
    assert {item for _, item, _, _ in read(lines)} == {"千と千尋" * 20}


def test_a_file_without_ratings_is_a_list_of_likes(read):
    assert read("user,item,note\na,b,nice\n") == [("a", "b", 1, None)]
    assert read("1,2,1614852672\n") == [("1", "2", 1, 1614852672)]


def test_a_sentence_above_a_table_of_numbers_is_a_title(read):
    assert read("Ratings of this site\n1 2 4\n1 3 5\n") == [
        ("1", "2", 4, None),
        ("1", "3", 5, None),
    ]


def test_a_first_row_of_0_1_2_is_a_header_unless_user_0_goes_on(read):
    assert read("0,1,2\n196,242,3\n") == [("196", "242", 3, None)]
    assert read("0,1,2\n0,5,4\n") == [("0", "1", 2, None), ("0", "5", 4, None)]


def test_words_are_likes_and_dislikes(read):
    assert read("a,b,Like\na,c,dislike\n") == [("a", "b", 1, None), ("a", "c", 0, None)]


@pytest.mark.parametrize("name", ["liked", "Like", "rating"])
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("true", "false"), ("t", "f")])
@pytest.mark.parametrize("other", ["y", "2021", "note"])
def test_a_header_may_hold_names_that_are_also_values(read, name, yes, no, other):
    content = f"item_id,user_id,{name},{other}\nx,a,{yes},-\nx,b,{no},-\n"
    assert read(content) == [("a", "x", 1, None), ("b", "x", 0, None)]


def test_a_word_is_a_rating_when_the_ids_are_given_by_position(read):
    options = ("--user-column", "2", "--item-column", "1")
    assert read("x,a,like\nx,b,dislike\n", *options) == [("a", "x", 1, None), ("b", "x", 0, None)]


def test_options_name_or_number_unusual_columns(read):
    options = ("--user-column", "Wer", "--item-column", "1", "--rating-column", "punkte")
    assert read("was,wer,punkte\n1,2,3\n", *options) == [("2", "1", 3, None)]
    assert read("1,2,3\n", "--user-column", "2", "--item-column", "1") == [("2", "1", 3, None)]


def test_an_option_gives_the_user_of_one_persons_file(read):
    content = "Date,Name,Year,Rating\n1970-01-02,Film One,1999,4.5\n"
    options = ("--user-id", "me", "--item-column", "Name")
    assert read(content, *options) == [("me", "Film One", 4.5, 86_400)]
    assert read("x,4\ny,2\n", *options[:2]) == [("me", "x", 4, None), ("me", "y", 2, None)]


def test_an_option_for_a_column_never_changes_the_separator(read):
    content = "p1,buy,Lamp\np1,buy,Desk\np2,buy,Chair\nU 3,buy,Shelf 2\np2,view,Lamp\n"
    options = ("--item-column", "3", "--rating-column", "none")
    with pytest.raises(InputError, match="is 'column 2' the event column"):
        read(content, *options)
    found = read(content, *options, "--event-column", "none")
    assert (len(found), found[0]) == (5, ("U 3", "Shelf 2", 1, None))


def test_quotes_are_plain_text_between_double_colons(read):
    assert read('1::"a" b::4\n') == [("1", '"a" b', 4, None)]


REFUSALS = {
    "user,item,points\n1,2,3\n": "--rating-column 'points'",
    "user,item,disliked\na,b,1\n": "is 'disliked' the rating",
    "user,item,mark\na,b,4/5\n": "is 'mark' the rating",
    "user,item,review\na,b,1 star\n": "is 'review' the rating",
    "user,item,is_good\na,b,t\na,c,f\n": "is 'is_good' the rating",
    "user,item,My Rating\na,b,awful\n": "is 'My Rating' the rating",
    "user,item,what\na,b,view\na,c,view\na,d,dislike\n": "is 'what' the event",
    "buyer_email,product_handle\na@x,mug\n": "among: buyer_email, product_handle",
    "user,app,item,good\n1,5,a,no\n2,6,b,no\n": "is 'good' the rating",
    '"user" "item" "rating"\n"1" 101 1 5\n': "row numbers too",
    "kunde,artikel,liked\na,b,1\n": "among: kunde, artikel, liked",
    "Kunde;Artikel\n" + "".join(f"K{n};A{n}\n" for n in range(5)): "among: Kunde, Artikel",
    "7:\n9001,5,2004-03-01\n9002,1,2004-03-02\n8:\n9001,2,2004-04-11\n": "Netflix",
    "Movie 7:\n9001,5,2004-03-01\n": "grouped under headings",
    "p1,4,5,2\np2,1,3,5\np3,5,5,1\n": "like a matrix",
    ",p1,p2,p3\nFilm One,4,,2\nFilm Two,,3,5\n": "a cell for each rating",
    "user,item,rating,seen\na,b,4,2021-03-14\n": "--time-column 'seen'",
    "user,item,rating,zeit\na,b,4,1615744800\n": "--time-column 'zeit'",
    "user,item,rating,x\na,b,4,14 Mar 2021\n": "--time-column 'x'",
    "Date,Name,Year,Rating\n2023-01-05,Film One,1999,4.5\n": "--user-id",
    "wer,was,punkte\n1,2,3\n": "--user-column and --item-column",
    "movieId,title,genres\n1,Heat,Crime\n": "--items",
    HEADER: "no ratings",
    "": "no table",
    HEADER + '\n1,2,3,\n"a\nb",2,3,\n1,2,good,\n': 'line 6: the rating "good" is not a number',
    HEADER + "\r\n\r\n1,2,NaN,\r\n": 'line 4: the rating "NaN"',
    HEADER + "1,2,4,5,1614852672\n": "line 2: it has 5 values",
    HEADER + ",2,3,\n": "line 2: the user id is empty",
    HEADER + "1,2\0,3,\n": "holds a NUL",
    HEADER + f"1,{'x' * 257},3,\n": "line 2: the item id is longer than 256",
    HEADER + '1,"Weird Al" live,3,\n': "line 2: a quote",
    HEADER + "1,2,3,\n1,3,55,\n": "line 3, rated 55",
    OBJECTS[0] + "\n\n{broken\n": "line 3: it is not a JSON object",
    f"[{OBJECTS[0]}, {{broken": "cannot be read",
    gzip.compress(CLEAN.encode())[:-20]: "cannot be unpacked",
    zipped({"a.csv": CLEAN, "b.csv": CLEAN}): "a.csv, b.csv",
    zipped({"xl/workbook.xml": "damaged"}): "cannot be read",
    b"PAR1 cut short": "cannot be read",
    b"\x89PNG\r\n\x1a\n" + bytes(range(256)): "is not text",
}


@pytest.mark.parametrize(("content", "cause"), REFUSALS.items(), ids=REFUSALS.values())
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert cause in str(refusal.value)


def test_an_open_quote_cannot_be_skipped_because_it_swallows_good_rows(read):
    with pytest.raises(InputError, match="line 2: a quote is left open"):
        read('1,2,3\n1,"3,4\n1,4,5\n', "--skip-bad-rows")


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read):
    content = 'user,item,review,rating\nu1,a,"Best mug,5\nu2,b,fine,3\nu3,c,my 32",1\n'
    with pytest.raises(InputError, match=r"line 2: a quoted value runs on to line 4.*--quotes"):
        read(content, "--skip-bad-rows")
    assert [row[2] for row in read(content, "--quotes", "text")] == [5, 3, 1]
    assert read(content, "--quotes", "csv") == [("u1", "a", 1, None)]


def test_a_review_may_have_several_lines_and_commas(read):
    content = 'user,item,review,rating\nu1,a,"Good, I think\nwell, yes, fine",5\n'
    assert read(content) == [("u1", "a", 5, None)]


def test_a_repeated_header_is_not_a_like(read):
    assert read("u,i\nu1,i1\nu,i\nu,i2\n") == [("u", "i2", 1, None), ("u1", "i1", 1, None)]


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="a line of over 1,000,000"):
        read(CLEAN + "x" * (text.LINE_LENGTH + 1))


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"ratings.csv": data})])
def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(sources, "ALWAYS_ALLOWED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over 1 MB"):
        read(pack(b"1,2,3\n" * 500_000))
