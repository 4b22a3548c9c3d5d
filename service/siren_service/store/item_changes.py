"""What a batch of edits does to items, and to the attributes' types. No SQL."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from siren_model.data.text import ItemText
from siren_service.attributes import MOST_ATTRIBUTES, AttributeType, Value, fits, type_of
from siren_service.errors import FieldError
from siren_service.store.revisions import AVAILABLE, CATEGORIES, TEXT, TITLE, Field, Head

_IN_WORDS = {
    "number": "a number",
    "text": "text",
    "boolean": "a boolean",
    "date": "a date",
    "list": "a list",
}


class Item(NamedTuple):
    item_id: str
    title: str | None = None
    categories: Sequence[str] = ()
    available: bool = True
    description: str | None = None
    attributes: Mapping[str, Value] = {}

    def edited(self, edit: Mapping[str, Any], *, replace: bool) -> Item:
        """With `replace`, only availability is kept where the edit is silent."""
        base = Item(self.item_id, available=self.available) if replace else self
        attributes = {**base.attributes, **edit.get("attributes", {})}
        return Item(
            self.item_id,
            edit.get("title", base.title) or None,
            list(edit.get("categories", base.categories)),
            edit.get("available", base.available),
            edit.get("description", base.description) or None,
            {name: value for name, value in attributes.items() if value is not None},
        )

    def text(self, types: Mapping[str, AttributeType]) -> ItemText:
        kept = {name: v for name, v in self.attributes.items() if types.get(name) != "date"}
        return ItemText.of(self.title, self.description, self.categories, kept)


class Change(NamedTuple):
    before: Item
    after: Item
    is_new: bool  # workers may not know of the item yet


class Changes:
    """Compares items before and after. Raises FieldError if a value is of the wrong type."""

    def __init__(
        self, head: Head, changes: Sequence[Change], declared: Mapping[str, AttributeType]
    ) -> None:
        self.fields: dict[str, Field] = {}  # those that changed, as they will be
        self.items: list[Item] = []
        self.titles: dict[str, str | None] = {}
        self.new_texts: set[str] = set()  # ids of the items that the model would read differently
        self.dropped: list[str] = []  # attributes that no item has, and that make room for others
        self._head, self._declared = head, declared
        written: defaultdict[str, dict[str, Value | None]] = defaultdict(dict)
        self._growth: Counter[str] = Counter()
        for change in changes:
            self._compare(change, written)
        for name, values in written.items():
            self._settle_attribute(name, values)
        if self.new_texts:
            total = head.field(TEXT).total + len(self.new_texts)
            self.fields[TEXT] = Field(total=total)
        self._make_room()

    def _compare(self, change: Change, written: dict[str, dict[str, Value | None]]) -> None:
        before, after, is_changed = change
        item_id = after.item_id
        if is_changed or before.available != after.available:
            self.fields[AVAILABLE], is_changed = Field(), True
        if before.title != after.title:
            self.fields[TITLE], self.titles[item_id] = Field(), after.title
            self.new_texts.add(item_id)
        if list(before.categories) != list(after.categories):
            self.fields[CATEGORIES] = Field()
            self.new_texts.add(item_id)
        if before.description != after.description:
            self.new_texts.add(item_id)
        for name in {**before.attributes, **after.attributes}:
            old, new = before.attributes.get(name), after.attributes.get(name)
            if old != new or isinstance(old, bool) != isinstance(new, bool):  # True == 1
                written[name][item_id], is_changed = new, True
                if old is None or new is None:
                    self._growth[name] += 1 if old is None else -1
        if is_changed or item_id in self.new_texts:
            self.items.append(after)

    def _settle_attribute(self, name: str, written: dict[str, Value | None]) -> None:
        stored = self._head.field(name)
        values = {item_id: value for item_id, value in written.items() if value is not None}
        kind = stored.type
        if not kind or not (stored.total or all(fits(value, kind) for value in values.values())):
            kind = self._declared.get(name) or _common_type(list(values.values()))
        for item_id, value in values.items():
            if not fits(value, kind):
                raise FieldError(
                    f"attributes.{name}",
                    f"{name} is {_IN_WORDS[kind]}, but item {item_id!r} gives it "
                    f"{_IN_WORDS[type_of(value)]}: {value!r:.60}. An attribute's type can change "
                    "only when no item has it",
                )
        self.fields[name] = Field(kind, stored.total + self._growth[name])
        if kind in ("text", "list"):
            self.new_texts.update(written)

    def _make_room(self) -> None:
        every = {name: f for name, f in (self._head.fields | self.fields).items() if f.type}
        if len(every) <= MOST_ATTRIBUTES:
            return
        self.dropped = [name for name, field in every.items() if not field.total]
        if len(every) - len(self.dropped) > MOST_ATTRIBUTES:
            raise FieldError(
                f"attributes.{list(every)[-1]}",
                f"a catalogue has at most {MOST_ATTRIBUTES} attributes",
            )
        for name in self.dropped:
            self.fields.pop(name, None)


def _common_type(values: Sequence[Value]) -> AttributeType:
    """The first value's, unless that is a date among other text."""
    first = type_of(values[0])
    return "text" if first == "date" and "text" in map(type_of, values) else first
