"""What a cell's text means, and how text is written so that it comes back the same."""

import re
from collections.abc import Callable, Sequence

import orjson

YES_WORDS = ("like", "liked", "true", "yes", "y", "up", "thumbs up", "thumbs_up", "positive", "👍")
NO_WORDS = (
    *("dislike", "disliked", "false", "no", "n", "down"),
    *("thumbs down", "thumbs_down", "negative", "👎"),
)
EMPTY_WORDS = ("null", "none", "na", "n/a", "nan", "nat")
NO_CATEGORY = "(no genres listed)"  # MovieLens

SPACES = " \t\r\n\xa0"
# Written behind an apostrophe: what a spreadsheet would run (a plain -5 is only a number), what
# the reader would trim, and such text behind apostrophes of its own. Both `re` and RE2 read this.
_BAD_START = f"^'*(?:[=+@{SPACES}]|-[0-9]*[^0-9])"
NEEDS_GUARD = f"{_BAD_START}|[{SPACES}]$"
_starts_badly, _BAD_ENDS = re.compile(_BAD_START).match, tuple(SPACES)  # quicker than a search
is_time = re.compile(  # since 1970, year first, with separators, or with the month by name
    r"((1\d|[89])\d{8}(\d{3})*|(19|20)\d{6,12})(\.\d+)?$|\d+[-/.]\d+[-/.]\d"
    r"|(?i:.{0,14}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]\d+\b.*\d$)"
).match


def guard(text: str) -> str:
    return "'" + text if _starts_badly(text) or text.endswith(_BAD_ENDS) else text


def key(name: str) -> str:
    """A name without its letter case, its punctuation, or a type as in `user_id:token`."""
    return re.sub(r":[a-z_]+$|[\W_]", "", name.strip().casefold())


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+([.,]\d*)?", cell.strip()))


def is_value(cell: str) -> bool:
    return cell.strip().lower() in YES_WORDS + NO_WORDS or is_number(cell)


def is_rating(cell: str) -> bool:
    return is_value(cell) and not re.match(r"\W?\d{4}", cell)


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def join_categories(names: Sequence[str]) -> str:
    """As a|b, or as a JSON array where that would not read back the same."""
    if any(re.search(f"[|,;]|^[{{[{SPACES}]|[{SPACES}]$", n) or n == NO_CATEGORY for n in names):
        return orjson.dumps(names).decode()
    return "|".join(names)


def unguard_sql(cell: str) -> str:
    """The inverse of `guard`; other text is trimmed."""
    pattern = NEEDS_GUARD.replace("'", "''")
    return f"""CASE WHEN ascii({cell}) BETWEEN 48 AND 122 AND ascii({cell}[-1]) BETWEEN 33 AND 126
                    THEN {cell}
                    WHEN starts_with({cell}, '''') AND regexp_matches({cell}[2:], '{pattern}')
                    THEN {cell}[2:]
                    ELSE trim({cell}, '{SPACES}') END"""


def number_sql(cell: str) -> str:
    """Also with a decimal comma or a typeset minus; NULL where it is no number."""
    respelled = f"translate(trim({cell}, '{SPACES}'), ',−', '.-')"
    return f"coalesce(try_cast({cell} AS DOUBLE), try_cast({respelled} AS DOUBLE))"


def amount_sql(cell: str) -> str:
    """Also with a currency sign or grouped thousands. NULL for 1,234, which has two meanings."""
    bare = f"regexp_replace({cell}, '[$€£¥ \xa0]', '', 'g')"
    return rf"""CASE WHEN regexp_matches({bare}, ',\d{{3}}\.') THEN {number_sql(f"replace({bare}, ',', '')")}
                     WHEN NOT regexp_matches({bare}, ',\d{{3}}$|(?i:nan|inf)') THEN {number_sql(bare)} END"""


def yes_no_sql(cell: str, yes: tuple[str, ...] = (), no: tuple[str, ...] = ()) -> str:
    word = f"lower(trim({cell}, '{SPACES}'))"
    return f"""CASE WHEN {word} IN {(*YES_WORDS, "t", *yes)} THEN true
                    WHEN {word} IN {(*NO_WORDS, "f", *no)} THEN false END"""


def shown_sql(cell: str) -> str:
    """For a message: short, quoted, and with control characters spelled out."""
    return f"to_json(left({cell}, 40))::VARCHAR"
