"""The two kinds of table, and their usual column names, in lower case without punctuation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    noun: str
    names: Mapping[str, Sequence[str]]  # role: its usual column names, the likeliest first
    required: tuple[str, ...]
    file_names: re.Pattern[str]  # inside a zip file


def _id_names(nouns: str) -> list[str]:
    endings = ("id", "", "key", "no", "number", "code", "name")
    return [noun + ending for ending in endings for noun in nouns.split()]


_USERS = _id_names("user customer member reviewer visitor account profile client person u")
_ITEMS = _id_names("item movie product book film sku asin isbn article song track video game")
_ITEMS += _id_names("anime business recipe content post joke show artist album i")
_RATINGS = "rating ratings bookrating userrating stars starrating score overall rate liked like"
_RATINGS += " vote thumb thumbs feedback label preference value"
_TIMES = "timestamp ratedat datetime date time ts daterated ratingdate ratingtimestamp updatedat"
_TIMES += " createdat created unixreviewtime reviewtime reviewdate eventtime epoch when"

RATINGS = Form(
    "ratings",
    {
        "user": _USERS,
        "item": [*_ITEMS, "title"],
        "rating": _RATINGS.split(),
        "time": _TIMES.split(),
    },
    ("user", "item"),
    re.compile(r"(.*[-_ ])?ratings?\.\w+|u\.data"),
)
CATALOGUE = Form(
    "items",
    {
        "item": [_ITEMS[0], "id", *_ITEMS],
        "title": ["title", "name", "movietitle", "booktitle", "itemname", "productname"],
        "categories": ["categories", "category", "genres", "genre", "tags"],
        "available": ["available", "availability", "isavailable", "instock", "active"],
    },
    ("item",),
    re.compile(r"(movies|items|products|catalog(ue)?)\.\w+|u\.item"),
)
