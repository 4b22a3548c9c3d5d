"""The two kinds of table. Each declares its columns, with usual names as `cells.key` gives them."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from siren_service.files.cells import NO_WORDS, YES_WORDS, is_rating, is_time, key, mostly


@dataclass(frozen=True)
class Role:
    names: Sequence[str]  # the likeliest first
    # Given an unused column's name and first cells: might it be this one? Then the reader asks.
    resembles: Callable[[str, Sequence[str]], object] = lambda name, cells: False
    applies: Callable[[Set[str]], bool] = lambda found: True  # given the roles found before it


@dataclass(frozen=True)
class Form:
    noun: str
    roles: Mapping[str, Role]
    required: tuple[str, ...]
    file_names: re.Pattern[str]  # inside a zip file


_KIND_NAMES = {
    "view": "viewed pv pageview viewitem productview productviewed detail detailview detailpage",
    "click": "clicked clicks selectitem productclicked",
    "play": "played listen listened watch watched stream",
    "bookmark": "bookmarked fav favorite favourite save saved wishlist addtowishlist watchlist",
    "cart": "carts addtocart addedtocart addcart cartadd basket addtobasket productadded",
    "share": "shared",
    "like": "liked thumbsup upvote",
    "purchase": "purchased buy bought transaction order orders ordered sale ordercompleted",
    "complete": "completed finish finished",
    "skip": "skipped",
    "dislike": "disliked thumbsdown downvote",
    "return": "returned refund refunded",
    "hide": "hidden notinterested",
}
USUAL_KINDS = {name: kind for kind, more in _KIND_NAMES.items() for name in (kind, *more.split())}
ON_SALE = ("1", "in stock", "in_stock", "available", "active", "open")
OFF_SALE = ("0", "out of stock", "out_of_stock", "unavailable", "inactive", "closed", "sold out")
_STATES = {*YES_WORDS, *NO_WORDS, "t", "f", *ON_SALE, *OFF_SALE}
_RATING_WITH_UNIT = re.compile(r"(?i)\d[\d.,]* ?(/ ?\d+|%|(stars?|out of|of)\b.*)|[★☆⭐*]+")
_SALE_WORD = re.compile("(?i)open|clos|avail|stock|activ|stat[eu]|discont|delet|hid|sold|publish")


def _may_be_ratings(name: str, cells: Sequence[str]) -> object:
    words = {cell.lower() for cell in cells}
    return (
        mostly(cells, lambda cell: is_rating(cell) or _RATING_WITH_UNIT.fullmatch(cell))
        or re.search("(?i)(rating|stars|score|vote|liked?|sentiment)$", name)
        or words & {"dislike", "disliked", "thumbs down", "thumbs_down", "negative", "👎"}
        or words == {"t", "f"}
    )


def may_be_events(_: str, cells: Sequence[str]) -> object:
    words = set(map(key, cells))
    return 4 * len(words & USUAL_KINDS.keys()) >= len(words) and not all(map(is_rating, cells))


def _may_be_states(name: str, cells: Sequence[str]) -> object:
    return _SALE_WORD.search(name) and mostly(cells, lambda cell: cell.lower() in _STATES)


def _of_events(names: str) -> Role:
    return Role(names.split(), applies=lambda found: "event" in found)


def _id_names(nouns: str) -> list[str]:
    endings = ("id", "", "key", "no", "number", "code", "name")
    return [noun + ending for ending in endings for noun in nouns.split()]


USERS = _id_names("user customer member reviewer visitor account profile client person u")
_ITEMS = _id_names("item movie product book film sku asin isbn article song track video game")
_ITEMS += [*_id_names("anime business recipe content post joke show artist album i"), "stockcode"]
_EVENTS = "eventtype eventname event eventkind actiontype action behaviortype behavior behaviour"
_EVENTS += " interactiontype interaction activitytype activity kind type"
_RATINGS = "rating ratings bookrating userrating stars starrating score overall rate liked like"
_RATINGS += " vote thumb thumbs feedback label preference value"
_TIMES = "timestamp ratedat datetime date time ts daterated ratingdate ratingtimestamp updatedat"
_TIMES += " createdat created unixreviewtime reviewtime reviewdate eventtime epoch when eventdate"
_TIMES += " eventtimestamp occurredat invoicedate orderdate purchasedate transactiondate playedat"
_COUNTS = "count quantity qty units plays playcount listencount eventcount"
_TITLES = ["title", "name", "movietitle", "booktitle", "itemname", "productname"]
_AVAILABLE = "available availability isavailable instock active isactive open isopen"
_UNAVAILABLE = "unavailable discontinued closed isclosed deleted isdeleted soldout outofstock"

FEEDBACK = Form(
    "ratings or events",
    {
        "user": Role(USERS),
        "item": Role([*_ITEMS, "title"]),
        "event": Role(_EVENTS.split(), may_be_events),
        "value": _of_events("value eventvalue revenue total amount"),
        "rating": Role(_RATINGS.split(), _may_be_ratings),
        "time": Role(_TIMES.split(), lambda _, cells: mostly(cells, is_time)),
        "count": Role(
            _COUNTS.split(),
            lambda name, _: re.search("(?i)quantit|qty", name),
            lambda found: "event" in found or "rating" not in found,
        ),
        "price": _of_events("unitprice price"),
        "event_id": _of_events("eventid"),
        "name": _of_events("itemname productname title description"),
    },
    ("user", "item"),
    re.compile(r"(.*[-_ ])?(ratings?|events|interactions)\.\w+|u\.data"),
)
CATALOGUE = Form(
    "items",
    {
        "item": Role([_ITEMS[0], "id", *_ITEMS]),
        "title": Role(_TITLES),
        "description": Role(["description", "overview", "summary", "synopsis"]),
        "categories": Role(["categories", "category", "genres", "genre", "tags"]),
        "available": Role(_AVAILABLE.split(), _may_be_states),
        "unavailable": Role(_UNAVAILABLE.split(), applies=lambda found: "available" not in found),
    },
    ("item",),
    re.compile(r"(movies|items|products|catalog(ue)?)\.\w+|u\.item"),
)
