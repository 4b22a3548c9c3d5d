"""The two kinds of table. Each declares its columns, with usual names as `cells.key` gives them."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

from siren_service.files.cells import DISLIKES, NO_WORDS, YES_WORDS, is_rating, is_time, key, mostly


class Role(NamedTuple):
    names: str  # the likeliest first
    # Given an unused column's name and first cells: might it be this one? Then the reader asks.
    resembles: Callable[[str, Sequence[str]], object] = lambda name, cells: False
    applies: Callable[[Set[str]], bool] = lambda found: True  # given the roles found before it


class Form(NamedTuple):
    noun: str
    required: Set[str]
    file_names: str  # a pattern, for the members of a zip file
    roles: Mapping[str, Role]


_KIND_NAMES = {
    "view": "viewed pv pageview viewitem productview productviewed detail detailview detailpage",
    "click": "clicked clicks selectitem productclicked",
    "play": "played listen listened watch watched stream",
    "bookmark": "bookmarked fav favorite favourite save saved wishlist addtowishlist watchlist",
    "cart": "carts addtocart addedtocart addcart cartadd basket addtobasket productadded",
    "purchase": "purchased buy bought transaction order orders ordered sale ordercompleted",
    "complete": "completed finish finished",
    "return": "returned refund refunded",
}
USUAL_KINDS = {name: kind for kind, more in _KIND_NAMES.items() for name in (kind, *more.split())}
USUAL_KINDS |= {"shared": "share", "liked": "like", "thumbsup": "like", "skipped": "skip"}
USUAL_KINDS |= {"disliked": "dislike", "thumbsdown": "dislike", "notinterested": "hide"}
USUAL_KINDS |= {kind: kind for kind in USUAL_KINDS.values()}
STATES = dict.fromkeys([*YES_WORDS, "t", "1", "in stock", "available", "active", "open"], True)
STATES |= dict.fromkeys([*NO_WORDS, "f", "0", "out of stock", "unavailable", "inactive"], False)
STATES |= {"in_stock": True, "out_of_stock": False, "closed": False, "discontinued": False}
NO_CATEGORY = "(no genres listed)"  # MovieLens
EXPORTED = ("item_id", "title", "categories", "available")  # a header that implies a|b categories
_RATING_WITH_UNIT = re.compile(r"(?i)\d[\d.,]* ?(/ ?\d+|%|(stars?|out of|of)\b.*)|[★☆⭐*]+")
_SALE_WORD = re.compile("(?i)open|clos|avail|stock|activ|stat[eu]|discont|delet|hid|sold|publish")


def _may_be_ratings(name: str, cells: Sequence[str]) -> object:
    words = {cell.lower() for cell in cells}
    return (
        mostly(cells, lambda cell: is_rating(cell) or _RATING_WITH_UNIT.fullmatch(cell))
        or re.search("(?i)(rating|stars|score|vote|liked?|sentiment)$", name)
        or words & {*DISLIKES}
        or words == {"t", "f"}
    )


def may_be_events(_: str, cells: Sequence[str]) -> object:
    words = set(map(key, cells))
    return 4 * len(words & USUAL_KINDS.keys()) >= len(words) and not all(map(is_rating, cells))


def _may_be_states(name: str, cells: Sequence[str]) -> object:
    return _SALE_WORD.search(name) and mostly(cells, lambda cell: cell.lower() in STATES)


def _id_names(nouns: str) -> str:
    endings = ("id", "", "key", "no", "number", "code", "name")
    return " ".join(noun + ending for ending in endings for noun in nouns.split())


USERS = _id_names("user customer member reviewer visitor account profile client person u")
USER_IDS = [name for name in USERS.split() if name.endswith("id")]
_ITEMS = _id_names("item movie product book film sku asin isbn article song track video game")
_ITEMS += " stockcode " + _id_names("anime business recipe content post joke show artist album i")
KINDS_OF_ITEM = {*_ITEMS.split(), "tv", "tvshow", "series", "tvseries", "music", "podcast"}
_EVENTS = """eventtype eventname event eventkind actiontype action behaviortype behavior behaviour
    interactiontype interaction activitytype activity kind type"""
_RATINGS = """rating ratings bookrating userrating stars starrating score overall rate liked like
    vote thumb thumbs feedback label preference value"""
_TIMES = """timestamp ratedat datetime date time ts daterated ratingdate ratingtimestamp updatedat
    createdat created unixreviewtime reviewtime reviewdate eventtime epoch when eventdate
    eventtimestamp occurredat invoicedate orderdate purchasedate transactiondate playedat"""
_AVAILABLE = "available availability isavailable instock active isactive open isopen"
_UNAVAILABLE = "unavailable discontinued closed isclosed deleted isdeleted soldout outofstock"
_of_events = partial(Role, applies=lambda found: "event" in found)

FEEDBACK = Form(
    "ratings or events",
    {"user", "item"},
    r"(.*[-_ ])?ratings?\.\w+|u\.data",
    {
        "user": Role(USERS),
        "item": Role(f"{_ITEMS} title"),
        "event": Role(_EVENTS, may_be_events),
        "value": _of_events("value eventvalue revenue total amount"),
        "rating": Role(_RATINGS, _may_be_ratings),
        "time": Role(_TIMES, lambda _, cells: mostly(cells, is_time)),
        "count": Role(
            "count quantity qty units plays playcount listencount eventcount",
            lambda name, _: re.search("(?i)quantit|qty", name),
            lambda found: "event" in found or "rating" not in found,
        ),
        "price": _of_events("unitprice price"),
        "event_id": _of_events("eventid"),
        "name": _of_events("itemname productname title description"),
    },
)
CATALOGUE = Form(
    "items",
    {"item"},
    r"(movies|items|products|catalog(ue)?)\.\w+|u\.item",
    {
        "item": Role(f"itemid id {_ITEMS}"),
        "title": Role("title name movietitle booktitle itemname productname"),
        "description": Role("description overview summary synopsis"),
        "categories": Role("categories category genres genre tags"),
        "available": Role(_AVAILABLE, _may_be_states),
        "unavailable": Role(_UNAVAILABLE, applies=lambda found: "available" not in found),
    },
)
