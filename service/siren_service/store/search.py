"""Finds items by title, best match first, in the database's own full-text index.

The order is:

1. Titles that have all the words: titles of one word, then of two, and so on.
2. The same, where a word may be only the start of the title's.
3. Titles that have them anywhere, as "man" in "Batman".

A search goes through that order in stages, and stops when its page is full. So it never reads all
the titles that have a common word.

The index has a term for each word, marked with the title's size ("2matrix" is "matrix" in a title
of two words), and one for every three letters in a row ("0mat", "0atr", and so on).
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import lru_cache, partial
from itertools import count, islice
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    and_,
    cast,
    column,
    delete,
    func,
    insert,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from siren_service.errors import FieldError
from siren_service.store.schema.catalogue import items, titles
from siren_service.store.sql import given, is_postgres, rows
from siren_service.store.words import is_unspaced, name_and_asides, words_of

MOST_WORDS = 32  # of a query. The others are passed over
LARGEST_SIZE = 8  # titles of more words count as this size
FEWEST_TERMS, MOST_TERMS = 3, 12  # groups of three letters, for a look-up to be quick
TERM_LENGTH = 40
BLOCK = 500  # matches of one stage that are read, and sorted, together

# How a title's words must hold one of the query's, as patterns for `str.format`.
WHOLE, START, ANYWHERE = " {} ", " {}", "{}"

_FTS5 = table("title_index", column("rowid"), column("title_index"))
_DELETE = delete(titles).where(titles.c.item_id.in_(select(given(item_id=Text))))
_INSERT = insert(titles).from_select(
    ["item_id", "words", "terms"],
    select(given(item_id=Text, words=Text, terms=titles.c.terms.type)),
)


class Match(NamedTuple):
    item_id: str
    cursor: str  # where to go on from


class _Stage(NamedTuple):
    pattern: str
    terms: tuple[str, ...]  # the index must have all of these
    are_prefixes: bool = False
    better_pattern: str | None = None  # titles that fit this one came in an earlier stage


def index_titles(connection: Connection, changed: Mapping[str, str | None]) -> None:
    """Replace what is known of these items' titles."""
    connection.execute(_DELETE, rows(zip(changed)))
    entries = [(item_id, *_entry(title)) for item_id, title in changed.items() if title]
    connection.execute(_INSERT, rows(entries))


def search_items(connection: Connection, text: str, after: str, limit: int) -> list[Match]:
    """The item whose id is `text`, then matching titles. `after` is a Match's cursor, or empty."""
    place = re.fullmatch(r"(\d{1,2})\.(\d{1,9})", after or "0.0", re.ASCII)
    if not place:
        raise FieldError("after", "send the `next` of the same search's page before")
    first_stage, passed = map(int, place.groups())
    found = []
    if not after:
        named = items.select().where(items.c.id == text, ~items.c.deleted)
        found = [Match(row.id, "0.0") for row in connection.execute(named)]
    if is_postgres(connection):  # it cannot tell that a rare term makes a scan of the table slow
        local = [func.set_config(name, "off", True) for name in ("enable_seqscan", "jit")]
        connection.execute(select(*local))
    words = list(dict.fromkeys(words_of(text)))[:MOST_WORDS]
    for cursor, item_id in _matches(connection, words, first_stage, passed):
        if item_id != text:
            found.append(Match(item_id, cursor))
        if len(found) >= limit:
            break
    return found[:limit]


def _entry(title: str) -> tuple[str, str]:
    """The row's `words`, such as " up | 2009 ", and its terms."""
    name, asides = name_and_asides(title)
    words = name + asides
    terms = " ".join(_sized(min(len(name), LARGEST_SIZE), words)) + "".join(map(_trigrams, words))
    return " ".join(["", *name, "|", *asides, ""]), terms


def _sized(size: int, words: list[str]) -> tuple[str, ...]:
    return tuple([f"{size}{word[:TERM_LENGTH]}" for word in words])


@lru_cache(4096)
def _trigrams(word: str) -> str:
    """As terms, each after a space."""
    return "".join([f" 0{word[at : at + 3]}" for at in range(len(word) - 2)])


def _matches(
    connection: Connection, words: list[str], first_stage: int, passed: int
) -> Iterator[tuple[str, str]]:
    """The cursor and the id of each match, after the first `passed` of `first_stage`."""
    if not words:
        return
    read = lru_cache(1)(partial(_read_block, connection, words))
    for number, stage in islice(enumerate(_stages(words, read)), first_stage, None):
        for start in count(passed - passed % BLOCK, BLOCK):
            block = read(stage, start)
            for position, item_id in enumerate(_best_first(block, words), start + 1):
                if position > passed:
                    yield f"{number}.{position}", item_id
            if len(block) < BLOCK:
                break
        passed = 0


def _stages(words: list[str], read: Callable[[_Stage, int], Sized]) -> Iterator[_Stage]:
    sizes = range(1, LARGEST_SIZE + 1)
    for size in sizes:
        yield _Stage(WHOLE, _sized(size, words))
    if all(map(is_unspaced, words)):
        return
    trigrams = "".join(map(_trigrams, words)).split()[:MOST_TERMS]
    rest = _Stage(ANYWHERE, tuple(trigrams), better_pattern=WHOLE)
    if len(trigrams) >= FEWEST_TERMS and len(read(rest, 0)) < BLOCK:
        yield rest  # one block holds all the other stages, and sorting it puts them in order
        return
    # The start of a word is slow to look up, and the longest two narrow the search enough.
    longest = sorted(words, key=len, reverse=True)[:2]
    starts = [word for word in longest if len(word) > 1] or longest[:1]
    for size in sizes:
        yield _Stage(START, _sized(size, starts), True, WHOLE)
    yield rest._replace(better_pattern=START)


def _best_first(block: list[tuple[str, str]], words: list[str]) -> list[str]:
    phrase = " ".join(words)
    whole, start = ([pattern.format(word) for word in words] for pattern in (WHOLE, START))

    def distance(row: tuple[str, str]) -> tuple[bool, bool, int, bool, bool, int, str]:
        item_id, stored = row
        name, _, asides = stored.partition("| ")
        title = name + asides
        return (
            not all(word in title for word in whole),
            not all(word in title for word in start),
            name.count(" "),
            not title.startswith(phrase, 1),
            phrase not in title,
            len(title),
            item_id,
        )

    return [item_id for item_id, _ in sorted(block, key=distance)]


def _read_block(
    connection: Connection, words: list[str], stage: _Stage, start: int
) -> list[tuple[str, str]]:
    """In the order of storage, since sorting would mean reading every match."""

    def has_all(pattern: str) -> ColumnElement[bool]:
        return and_(*(titles.c.words.like(f"%{pattern.format(word)}%") for word in words))

    query = select(titles.c.item_id, titles.c.words).where(has_all(stage.pattern))
    if stage.better_pattern:
        query = query.where(~has_all(stage.better_pattern))
    # Terms hold no punctuation, so they can stand in either query language.
    if stage.terms and is_postgres(connection):
        ending = ":*" if stage.are_prefixes else ""
        terms = " & ".join(f"'{term}'{ending}" for term in stage.terms)
        query = query.where(titles.c.terms.bool_op("@@")(cast(terms, TSQUERY)))
    elif stage.terms:
        ending = "*" if stage.are_prefixes else ""
        terms = " AND ".join(f'"{term}"{ending}' for term in stage.terms)
        query = query.join(_FTS5, _FTS5.c.rowid == titles.c.key)
        query = query.where(_FTS5.c.title_index.match(terms))
    found = connection.execute(query.limit(BLOCK).offset(start))
    return [(item_id, title) for item_id, title in found]
