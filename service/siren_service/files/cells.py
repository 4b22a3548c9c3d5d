"""What a cell's text means."""

import re
from collections.abc import Callable, Sequence

YES_WORDS = ("like", "liked", "true", "yes", "y", "up", "thumbs up", "thumbs_up", "positive", "👍")
DISLIKES = ("dislike", "disliked", "thumbs down", "thumbs_down", "negative", "👎")
NO_WORDS = (*DISLIKES, "false", "no", "n", "down")
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
EMPTY_WORDS = ("null", "none", "na", "n/a", "nan", "nat", "\\n")

SPACES = " \t\r\n\xa0"
# Written behind an apostrophe: what a spreadsheet would run (a plain -5 is only a number), what
# the reader would trim, and such text behind apostrophes of its own. Both `re` and RE2 read this.
NEEDS_GUARD = f"^'*(?:[=+@{SPACES}]|-[0-9]*[^0-9])|[{SPACES}]$"
is_time = re.compile(  # since 1970, year first, with separators, or with the month by name
    r"((1\d|[89])\d{8}(\d{3})*|(19|20)\d{6,12})(\.\d+)?$|\d+[-/.]\d+[-/.]\d"
    r"|(?i:.{0,14}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]\d+\b)"
).match


def key(name: str) -> str:
    """A name without its letter case, its punctuation, or a type as in `user_id:token`."""
    return name if is_number(name) else re.sub(r":[a-z_]+$|[\W_]", "", name.strip().casefold())


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+([.,]\d*)?", cell.strip()))


def is_value(cell: str) -> bool:
    return cell.strip().lower() in YES_WORDS + NO_WORDS or is_number(cell)


def is_rating(cell: str) -> bool:
    return is_value(cell) and not re.match(r"\W?\d{4}", cell)


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def unguard_sql(cell: str) -> str:
    """The inverse of the CSV writer's `guard`; other text is trimmed."""
    return f"""CASE WHEN ascii({cell}) BETWEEN 48 AND 122 AND ascii({cell}[-1]) BETWEEN 33 AND 126
                    THEN {cell}
                    WHEN {cell}[1] = '''' AND regexp_matches({cell}[2:], {literal(NEEDS_GUARD)})
                    THEN {cell}[2:]
                    ELSE trim({cell}, '{SPACES}') END"""


def number_sql(cell: str) -> str:
    """Also with a decimal comma or a typeset minus; NULL where it is no number."""
    respelled = f"translate(trim({cell}, '{SPACES}'), ',−', '.-')"
    return f"coalesce(try_cast({cell} AS DOUBLE), try_cast({respelled} AS DOUBLE))"


def amount_sql(cell: str) -> str:
    """Also with a currency sign or grouped thousands. NULL for 1,234, which has two meanings."""
    bare = rf"regexp_replace({cell}, ' ?[$€£¥] ?|[ \xa0\x{{202f}}](\d\d\d)', '\1', 'g')"
    plain = rf"""CASE WHEN regexp_matches({bare}, ',\d\d\d[.,]') THEN replace({bare}, ',', '')
                      WHEN regexp_matches({bare}, '\.\d\d\d,') THEN replace({bare}, '.', '')
                      WHEN NOT regexp_matches({bare}, '^-?[1-9]\d?\d?,\d\d\d$') THEN {bare} END"""
    return f"coalesce(try_cast({cell} AS DOUBLE), {number_sql(plain)})"


def empty_sql(cell: str) -> str:
    return f"({cell} IS NULL OR lower({cell}) IN ({', '.join(map(literal, EMPTY_WORDS))}))"


def literal(value: object) -> str:
    """Text as an SQL constant."""
    return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def shown_sql(cell: str) -> str:
    """For a message: short, quoted, and with control characters spelled out."""
    return f"to_json(left({cell}, 40))::VARCHAR"
