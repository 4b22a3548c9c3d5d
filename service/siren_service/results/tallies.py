"""Adding the stored daily totals up, by any part of their group or by position."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from siren_service.store import item_samples
from siren_service.store.daily_totals import Totals
from siren_service.store.impressions import Group


@dataclass
class Tally:
    lists: int = 0
    items: int = 0
    new_items: int = 0
    events: Counter[str] = field(default_factory=Counter)
    values: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    samples: list[bytes] = field(default_factory=list)


def tallies_by_group(totals: Totals) -> dict[Group, Tally]:
    tallies = defaultdict[Group, Tally](Tally)
    for *group, lists, items, new_items in totals.lists:
        tallies[Group(*group)] = Tally(lists, items, new_items)
    for *group, kind, events, value in totals.credits:
        tally = tallies[Group(*group)]
        tally.events[kind], tally.values[kind] = events, value
    for *group, sample in totals.samples:
        if (key := Group(*group)) in tallies:  # it is not if all its lists were taken back
            tallies[key].samples.append(sample)
    return tallies


def tallies_by_position(totals: Totals) -> list[Tally]:
    """From the first position to the last of the longest list."""
    tallies, long_enough = [], sum(totals.lengths.values())
    for length in range(max(totals.lengths, default=0)):
        long_enough -= totals.lengths.get(length, 0)
        tallies.append(Tally(items=long_enough))
    for position, kind, events, value in totals.positions:
        if position:
            tally = tallies[position - 1]
            tally.events[kind], tally.values[kind] = events, value
    return tallies


def roll_up(tallies: Mapping[Group, Tally], *names: str) -> dict[Group, Tally]:
    """One tally for each combination of these parts of a group. Its other parts are left empty."""
    parts, others = defaultdict(list), {name: "" for name in Group._fields if name not in names}
    for group, tally in tallies.items():
        parts[group._replace(**others)].append(tally)
    return {group: add_up(each) for group, each in parts.items()}


def add_up(tallies: Collection[Tally]) -> Tally:
    total = Tally(samples=[item_samples.merge(s for each in tallies for s in each.samples)])
    for each in tallies:
        total.lists += each.lists
        total.items += each.items
        total.new_items += each.new_items
        total.events.update(each.events)
        for kind, value in each.values.items():
            total.values[kind] += value
    return total
