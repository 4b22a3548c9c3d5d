"""A made-up hobby shop: its customers each love a few departments and dislike one or two.

It comes in two forms: with ratings and a few events, or with events alone.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats
from siren_model.errors import InputError
from siren_service.csv_writer import write_csv

LABEL = "Generated sample"  # a category of every item, so the label goes wherever the data does
USERS = 800
DAYS = 240
DAY = 86_400

# Department: its two aisles. A customer who loves a department favours one of them.
DEPARTMENTS = {
    "Camping": (
        "Tent, Sleeping Bag, Camp Stove, Lantern, Hammock, Tarp, Camp Chair, Cooler, Fire Pit, Cot",
        "Backpack, Hiking Boots, Trekking Poles, Compass, Headlamp, Water Filter, Gaiters, "
        "Rain Shell, Map Case, Dry Bag",
    ),
    "Coffee": (
        "Espresso Machine, Burr Grinder, Tamper, Milk Frother, Espresso Cups, Knock Box, "
        "Portafilter, Moka Pot, Latte Jug, Espresso Beans",
        "French Press, Pour-Over Cone, Gooseneck Kettle, Coffee Scale, Cold Brew Jar, "
        "Paper Filters, Carafe, Bean Canister, Coffee Mug, Siphon Brewer",
    ),
    "Baking": (
        "Loaf Tin, Proofing Basket, Dough Scraper, Baking Stone, Bread Knife, Dutch Oven, "
        "Sourdough Kit, Flour Mill, Baguette Tray, Bread Box",
        "Cake Tin, Stand Mixer, Piping Set, Rolling Pin, Muffin Tray, Whisk, Cookie Cutters, "
        "Pie Dish, Cooling Rack, Cake Stand",
    ),
    "Garden": (
        "Raised Bed, Spade, Compost Bin, Wheelbarrow, Tomato Cage, Seed Tray, Cold Frame, Hoe, "
        "Garden Hose, Rake",
        "Watering Can, Plant Pot, Pruning Shears, Window Box, Trellis, Trowel, Bulb Planter, "
        "Hanging Basket, Plant Mister, Bird Bath",
    ),
    "Cycling": (
        "Road Bike, Cycling Jersey, Clip-In Pedals, Bike Computer, Bib Shorts, Racing Saddle, "
        "Bar Tape, Bottle Cage, Wheelset, Turbo Trainer",
        "City Bike, Bike Helmet, Bike Lock, Panniers, Bike Lights, Mudguards, Bike Bell, "
        "Floor Pump, Puncture Kit, Bike Basket",
    ),
    "Music": (
        "Guitar, Guitar Amp, Capo, Delay Pedal, Guitar Strap, Ukulele, Bass Guitar, Tuner, "
        "Banjo, Guitar Case",
        "Synthesizer, Drum Machine, Microphone, Studio Monitors, Headphones, Mixing Desk, "
        "Sampler, Audio Interface, Stage Piano, Pop Filter",
    ),
    "Photography": (
        "Camera, Zoom Lens, Tripod, Camera Bag, Flash, Softbox, Portrait Lens, Lens Filter, "
        "Memory Card, Reflector",
        "Film Camera, Colour Film, Light Meter, Developing Tank, Enlarger, Film Scanner, "
        "Photo Paper, Safelight, Loupe, Photo Album",
    ),
    "Painting": (
        "Oil Paints, Easel, Canvas, Palette Knife, Bristle Brushes, Palette, Varnish, Gesso, "
        "Acrylic Paints, Painter's Apron",
        "Watercolours, Sketchbook, Charcoal Set, Ink Pens, Pastels, Drawing Board, Water Brush, "
        "Pencil Set, Gouache, Brush Roll",
    ),
    "Fitness": (
        "Dumbbells, Kettlebell, Barbell, Weight Bench, Pull-Up Bar, Lifting Belt, Squat Rack, "
        "Medicine Ball, Weight Plates, Gym Rings",
        "Yoga Mat, Yoga Blocks, Foam Roller, Bolster, Stretch Strap, Pilates Ring, "
        "Balance Board, Meditation Cushion, Massage Ball, Yoga Towel",
    ),
    "Games": (
        "Chess Set, Go Board, Backgammon Set, Dominoes, Chess Clock, Playing Cards, "
        "Mahjong Set, Cribbage Board, Draughts Set, Jigsaw",
        "Game Controller, Arcade Stick, Gaming Mouse, Racing Wheel, Gaming Headset, "
        "Handheld Console, Gaming Chair, Flight Stick, VR Headset, Keypad",
    ),
}
STYLES = "Classic Compact Deluxe Essential Everyday Heritage Nordic Premium Signature Starter"
BRANDS = ("Alder", "Brightwell", "Corvo", "Dunmore", "Elvik", "Fernhill")
SUPPLY_SHARE = 0.2  # of the goods run out, and are bought again

HEADERS = {
    "items.csv": ("item_id", "title", "description", "categories", "brand", "price", "added"),
    "ratings.csv": ("user_id", "item_id", "rating", "timestamp"),
    "events.csv": ("user_id", "item_id", "event", "timestamp", "count", "value"),
}


class Product(NamedTuple):
    title: str
    department: str
    aisle: int  # counted over the whole shop, two to a department
    brand: str
    price: float
    is_supply: bool
    fame: float
    quality: float  # in stars, around 0


class Rating(NamedTuple):
    user: int
    item: int
    stars: int
    time: int


class Event(NamedTuple):
    user: int
    item: int
    kind: str
    time: int
    quantity: int = 1
    value: float | None = None


def write_sample(folder: Path, seed: int = 0, *, shop: bool = False) -> dict[str, int]:
    """Returns the number of rows in each file. A `shop` has more events, and no ratings."""
    for name in HEADERS:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already: name another folder")
    random, now = np.random.default_rng(seed), int(time.time())
    products = _products(random)
    ratings: list[Rating] = []
    events: list[Event] = []
    for user in range(1, USERS + 1):
        customer = Customer(user, products, now, random)
        if not shop:
            ratings += customer.ratings()
        events += customer.events(visits=1 + random.poisson(9 if shop else 1))
    tables: dict[str, Sequence[Sequence[object]]] = {"items.csv": list(_items(products, random))}
    if not shop:
        tables["ratings.csv"] = sorted(ratings, key=lambda rating: rating.time)
    tables["events.csv"] = sorted(events, key=lambda event: event.time)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with open(folder / name, "x") as stream:
            write_csv(stream, HEADERS[name], rows)
    return {name: len(rows) for name, rows in tables.items()}


def _products(random: np.random.Generator) -> list[Product]:
    aisles = [(name, goods) for name, both in DEPARTMENTS.items() for goods in both]
    products = []
    for aisle, (department, goods) in enumerate(aisles):
        for good in goods.split(", "):
            is_supply = random.random() < SUPPLY_SHARE
            for style in random.choice(STYLES.split(), 2, replace=False):
                brand, fame = str(random.choice(BRANDS)), random.lognormal(0, 0.6)
                whole = int(np.clip(random.lognormal(2.3 if is_supply else 3.6, 0.7), 4, 399))
                quality = random.normal(0, 0.25) + 0.2 * np.log(fame)
                details = (brand, round(whole + 0.99, 2), is_supply, fame, quality)
                products.append(Product(f"{style} {good}", department, aisle, *details))
    return [products[at] for at in random.permutation(len(products))]


def _items(products: list[Product], random: np.random.Generator) -> Iterator[Sequence[object]]:
    for number, (title, department, _, brand, price, *_) in enumerate(products, 1):
        description = f"A made-up {title.lower()} by {brand}, from the {department} department."
        added = date.today() - timedelta(DAYS + int(random.integers(500)))
        yield number, title, description, f"{department}|{LABEL}", brand, price, added


class Customer:
    def __init__(
        self, user: int, products: list[Product], now: int, random: np.random.Generator
    ) -> None:
        self._user, self._products, self._now, self._random = user, products, now, random
        self._aisles = np.array([product.aisle for product in products])
        self._taste = taste = _taste(random)[self._aisles]
        # People mostly try what they expect to love, and now and then what they turn out to hate.
        fame = np.array([product.fame for product in products])
        self._interest = fame * (1 + 30 * taste.clip(min=0) ** 2 + np.where(taste < 0, 3, 0))
        self._joined = now - int(DAYS * DAY * random.uniform(0.02, 1) ** 0.35)

    def ratings(self) -> Iterator[Rating]:
        count = int(np.clip(self._random.lognormal(3.55, 0.4), 8, 100))
        for at in self._pick(self._interest, count):
            moment = int(self._random.integers(self._joined, self._now))
            yield Rating(self._user, at + 1, self._stars(at), moment)

    def events(self, visits: int) -> Iterator[Event]:
        """On each visit they look round one aisle, and may stock up on supplies."""
        random, bought = self._random, set[int]()
        for start in sorted(random.integers(self._joined, self._now - 3600, visits).tolist()):
            aisle = self._aisles[self._pick(self._interest, 1)[0]]
            looks = self._interest * np.where(self._aisles == aisle, 20, 1)
            looks[list(bought)] = 0
            supplies = [at for at in sorted(bought) if self._products[at].is_supply]
            again = [at for at in supplies if random.random() < 0.3][:5]
            for step, at in enumerate([*again, *self._pick(looks, int(random.integers(2, 7)))]):
                for event in self._consider(at, start + 300 * step, is_repeat=at in bought):
                    if event.kind == "purchase":
                        bought.add(at)
                    yield event

    def _consider(self, at: int, moment: int, *, is_repeat: bool) -> Iterator[Event]:
        random, product, pair = self._random, self._products[at], (self._user, at + 1)
        yield Event(*pair, "view", moment)
        if not is_repeat and random.random() > 0.2 + 0.3 * max(self._taste[at], 0):
            if self._taste[at] > 0 and random.random() < 0.1:
                yield Event(*pair, "bookmark", moment + 30)
            return
        yield Event(*pair, "cart", moment + 60)
        if is_repeat or random.random() < 0.65:
            quantity = int(random.integers(1, 5)) if product.is_supply else 1
            value = round(quantity * product.price, 2)
            yield Event(*pair, "purchase", moment + 200, quantity, value)
            returned = moment + int(random.integers(2 * DAY, 14 * DAY))
            if not is_repeat and self._stars(at) <= 2 and returned < self._now:
                yield Event(*pair, "return", returned, quantity, -value)

    def _pick(self, weights: Floats, count: int) -> list[int]:
        picked = self._random.choice(len(weights), count, replace=False, p=weights / weights.sum())
        return [int(at) for at in picked]

    def _stars(self, at: int) -> int:
        opinion = 2.9 + 1.8 * self._taste[at] + self._products[at].quality
        return min(max(round(opinion + self._random.normal(0, 0.45)), 1), 5)


def _taste(random: np.random.Generator) -> Floats:
    """[aisles], from -1 for loathed to 1 for loved."""
    taste = np.zeros((len(DEPARTMENTS), 2))
    departments = random.permutation(len(taste))
    for loved in departments[: random.integers(2, 4)]:
        taste[loved] = random.permutation([1.0, 0.6])
    taste[departments[-random.integers(1, 3) :]] = -1
    return taste.ravel()
