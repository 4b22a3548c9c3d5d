// The fields of a placement: its filter, boosts, pins and limits.

import { el } from "../core/dom.js";
import { sentence, shorten } from "../core/format.js";
import { TYPING, watch } from "../core/live.js";
import { ROW_CHOICES } from "../parts/events.js";
import { titleOf, titles } from "../parts/items.js";
import {
  badge, choicesOf, code, failure, field, hint, input, loading, muted, quietButton, removeButton,
  searchBox, select,
} from "../parts/widgets.js";
import { expressionField } from "./expression.js";

const VALUES_OFFERED = 1000;
const ITEMS_FOUND = 5;
const SOURCES = [["", "Personal"], ["trending", "Trending"]];
const COUNT = { type: "number", min: 1, step: 1 };
const AMOUNT = { type: "number", min: 0, step: "any" };

const pinning = { search: "" };

/** From the watch of the preview, an objection is shown at the field that it names. */
export function ruleFields(rules, { error: failed, data: preview }) {
  const error = failed?.status === 422 ? failed : null;
  const attributes = watch("attributes", "attributes",
    { query: { limit: VALUES_OFFERED }, every: 30_000, isCostly: true }).data?.attributes ?? [];
  const errorAt = (...names) =>
    (names.some((name) => `${error?.field}.`.startsWith(`${name}.`)) ? error : null);
  return [
    el("div.fields", {},
      field("Items", input(rules, "k", { ...COUNT, placeholder: "20" })),
      field("Kind of list", select(rules, "row", ROW_CHOICES)),
      field("Source", select(rules, "source", SOURCES)),
      field("Diversity, 0 to 1", input(rules, "diversity", { ...AMOUNT, placeholder: "0" })),
      field("Rotation, in days", input(rules, "rotate", { ...AMOUNT, placeholder: "None" }))),
    hint("Rotation leaves out what the user was shown in those days and ignored."),
    problem(errorAt("k", "diversity", "rotate")),
    part("Filter", ["Only items that pass it are listed. For example: ",
      code('price < 20 and not "Horror" in categories')],
    expressionField("Items must match", rules, attributes, errorAt("filter"))),
    boosts(rules, attributes, errorAt),
    pins(rules, preview, errorAt("pins")),
    limits(rules, attributes, errorAt("max_per")),
    others(rules),
  ];
}

const part = (title, help, ...content) =>
  el("fieldset", {}, el("legend", {}, title), hint(help), content);

const problem = (error) => error && el("p.error", { role: "alert" }, sentence(error.message));

function boosts(rules, attributes, errorAt) {
  const row = (boost, at) => {
    const sent = `boosts.${rules.writtenBoosts.indexOf(boost)}`;
    return el("div.entry", {},
      expressionField(`Boost ${at + 1}: items that match`, boost, attributes,
        errorAt(`${sent}.filter`)),
      el("div.narrow", {}, field("Factor", input(boost, "factor", AMOUNT)),
        problem(errorAt(`${sent}.factor`))),
      removeButton(`boost ${at + 1}`, () => rules.boosts.splice(at, 1)));
  };
  return part("Boosts",
    "The factor multiplies an item's odds. Above 1 promotes, and under 1 buries.",
    rules.boosts.map(row),
    quietButton("Add a boost", () => rules.boosts.push({ filter: "", factor: "2" })));
}

function pins(rules, preview, error) {
  const query = rules.pins.map(({ item_id: id }) => ["id", id]);
  const pinned = query.length ? watch("pinned", "items", { query }) : {};
  const row = (pin, at) => {
    const item = pinned.latest?.items.find(({ item_id: id }) => id === pin.item_id);
    const isMissing = preview?.items.every(({ item_id: id }) => id !== pin.item_id);
    return el("div.entry.centred", { key: pin.item_id },
      el("p.line", {}, el("bdi", {}, shorten(titleOf(item ?? pin), 70)),
        isMissing &&
          badge("warn", item?.available === false ? "Unavailable" : "Not in preview")),
      el("div.narrow", {}, field("Position", input(pin, "position", COUNT))),
      removeButton(`pin ${at + 1}`, () => rules.pins.splice(at, 1)));
  };
  return part("Pins", "A pinned item takes its position, unless it is unavailable, fails the " +
    "filter, or is ruled out for the user.",
  rules.pins.map(row), problem(error),
  searchBox("Find an item to pin", pinning, "search", 200), itemsToPin(rules));
}

function itemsToPin(rules) {
  const search = pinning.search.trim();
  if (!search) return null;
  const found = watch("to pin", "items",
    { query: { search, limit: ITEMS_FOUND }, delay: TYPING, isCostly: true });
  const items = found.data?.items.filter((item) =>
    !rules.pins.some((pin) => pin.item_id === item.item_id));
  const pin = ({ item_id }) => {
    let position = 1;
    while (rules.pins.some((each) => Number(each.position) === position)) position += 1;
    rules.pins.push({ item_id, position: String(position) });
    pinning.search = "";
  };
  const title = titles(items ?? []);
  return [failure(found), loading(found, "Searching…"),
    items?.length === 0 && muted("Nothing else matches."),
    el("ul", {}, items?.map((item) => el("li.entry.centred", { key: item.item_id },
      title("span", item),
      quietButton("Pin", () => pin(item), { "aria-label": `Pin ${titleOf(item)}` }))))];
}

function limits(rules, attributes, error) {
  const free = attributes.map(({ name }) => name)
    .filter((name) => !rules.limits.some((limit) => limit.name === name));
  const row = (limit, at) => el("div.entry", {},
    field("For each value of",
      select(limit, "name", choicesOf([limit.name, ...free].sort()))),
    el("div.narrow", {}, field("At most", input(limit, "most", COUNT))),
    removeButton(`limit ${at + 1}`, () => rules.limits.splice(at, 1)));
  return part("Limits", "Keeps one brand or category from filling the list.",
    rules.limits.map(row), problem(error),
    free.length > 0 &&
      quietButton("Add a limit", () => rules.limits.push({ name: free[0], most: "2" })));
}

function others(rules) {
  const entries = Object.entries(rules.others);
  return entries.length > 0 && part("Other options", "They were set through the API, and are kept.",
    entries.map(([name, value]) => el("div.entry.centred", { key: name },
      el("p", {}, code(`${name}: ${shorten(JSON.stringify(value), 120)}`)),
      removeButton(name, () => delete rules.others[name]))));
}
