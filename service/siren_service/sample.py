"""A made-up hobby shop: its customers each love a few departments and dislike one or two."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siren_model.arrays import Floats
from siren_model.errors import InputError
from siren_service.files.cells import join_categories
from siren_service.files.writing import write_csv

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


class Product(NamedTuple):
    title: str
    department: str
    aisle: int  # counted over the whole shop, two to a department


def write_sample(folder: Path, seed: int = 0) -> tuple[int, int]:
    """Write ratings.csv and items.csv. Returns the numbers of items and of ratings."""
    for name in ("ratings.csv", "items.csv"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already: name another folder")
    random = np.random.default_rng(seed)
    products = _products(random)
    now = int(time.time())
    ratings = sorted(
        ((user, item, stars, now - age) for user, item, stars, age in _ratings(products, random)),
        key=lambda rating: rating[3],
    )
    items = [
        (number, product.title, join_categories([product.department, LABEL]))
        for number, product in enumerate(products, 1)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "items.csv", "x") as stream:
        write_csv(stream, ("item_id", "title", "categories"), items)
    with open(folder / "ratings.csv", "x") as stream:
        write_csv(stream, ("user_id", "item_id", "rating", "timestamp"), ratings)
    return len(items), len(ratings)


def _products(random: np.random.Generator) -> list[Product]:
    aisles = [(name, goods) for name, both in DEPARTMENTS.items() for goods in both]
    products = [
        Product(f"{style} {good}", department, aisle)
        for aisle, (department, goods) in enumerate(aisles)
        for good in goods.split(", ")
        for style in random.choice(STYLES.split(), 2, replace=False)
    ]
    return [products[at] for at in random.permutation(len(products))]


def _ratings(
    products: list[Product], random: np.random.Generator
) -> Iterator[tuple[int, int, int, int]]:
    """User, item, stars, and seconds before now."""
    aisles = np.array([product.aisle for product in products])
    fame = random.lognormal(0, 0.6, len(products))
    quality = random.normal(0, 0.25, len(products)) + 0.2 * np.log(fame)
    for user in range(1, USERS + 1):
        taste = _taste(random)[aisles]
        # People mostly try what they expect to love, and now and then what they turn out to hate.
        interest = fame * (1 + 30 * taste.clip(min=0) ** 2 + 3 * (taste < 0))
        count = int(np.clip(random.lognormal(3.55, 0.4), 8, 100))
        tried = random.choice(len(products), count, replace=False, p=interest / interest.sum())
        opinion = 2.9 + 1.8 * taste[tried] + quality[tried] + random.normal(0, 0.45, count)
        joined = DAYS * DAY * random.uniform(0.02, 1) ** 0.35
        ages = random.uniform(0, joined, count).astype(int)
        stars = opinion.round().clip(1, 5).astype(int)
        yield from zip(itertools.repeat(user), (tried + 1).tolist(), stars.tolist(), ages.tolist())


def _taste(random: np.random.Generator) -> Floats:
    """[aisles], from -1 for loathed to 1 for loved."""
    taste = np.zeros((len(DEPARTMENTS), 2))
    departments = random.permutation(len(taste))
    for loved in departments[: random.integers(2, 4)]:
        taste[loved] = random.permutation([1.0, 0.6])
    taste[departments[-random.integers(1, 3) :]] = -1
    return taste.ravel()
