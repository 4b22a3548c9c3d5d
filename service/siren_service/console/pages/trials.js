// Trial ratings and events, and the buttons that make them. They stay in this page, and leave it
// only in a request for a list.

import { el } from "../core/dom.js";
import { capitalised } from "../core/format.js";
import { titleOf, titles } from "../parts/items.js";
import { button, icon } from "../parts/widgets.js";

const THUMBS = ["like", "dislike"];

export class Trials {
  #made = []; // {item, kind}, the oldest first
  #opened = null; // the row whose other kinds of event are on show

  has(item, kind) {
    return this.#made.some((each) =>
      each.item.item_id === item.item_id && (!kind || each.kind === kind));
  }

  /** Those with a trial, the last one to be tried first. */
  get items() {
    return [...new Map(this.#made.map(({ item }) => [item.item_id, item])).values()].reverse();
  }

  /** The kinds tried on the item, but for the thumbs. */
  eventsOf(item) {
    return this.#made
      .filter((each) => each.item.item_id === item.item_id && !THUMBS.includes(each.kind))
      .map(({ kind }) => kind);
  }

  /** The same kind twice takes it back, and one thumb replaces the other. */
  toggle(item, kind) {
    const isNew = !this.has(item, kind);
    const replaced = THUMBS.includes(kind) ? THUMBS : [kind];
    this.#made = this.#made.filter((each) =>
      each.item.item_id !== item.item_id || !replaced.includes(each.kind));
    if (isNew) this.#made.push({ item, kind });
  }

  clear() {
    this.#made = [];
  }

  /** For POST /recommendations. A thumb is an end of the scale, or with no scale an event. */
  feedback(scale) {
    const isRating = ({ kind }) => scale && THUMBS.includes(kind);
    return {
      ratings: this.#made.filter(isRating).map(({ item, kind }) => (
        { item_id: item.item_id, rating: kind === "like" ? scale.high : scale.low })),
      events: this.#made.filter((each) => !isRating(each)).map(({ item, kind }) => (
        { item_id: item.item_id, event: kind })),
    };
  }

  /** The end of an item's row. `row` tells it from the item's rows elsewhere on the page. */
  controls(row, item, kinds) {
    const trial = (content, kind, attributes) => button(content, () => this.toggle(item, kind),
      { "aria-pressed": this.has(item, kind), ...attributes });
    const named = (name, title) => (
      { class: `thumb ${name}`, title, "aria-label": `${title} ${titleOf(item)}` });
    const isOpen = this.#opened === row;
    return [
      el("span.thumbs", {},
        THUMBS.map((kind) => trial(icon("thumb"), kind, named(kind, capitalised(kind)))),
        button(icon("more"), () => (this.#opened = isOpen ? null : row),
          { ...named("more", "Try an event on"), title: "Try an event", "aria-expanded": isOpen })),
      isOpen && el("div.chips.kinds", { role: "group", "aria-label": "Events" },
        kinds.filter(({ name }) => !THUMBS.includes(name))
          .map(({ name }) => trial(capitalised(name), name, { class: "chip" }))),
    ];
  }

  /** Short rows, each with `detail(item)` and the controls. `keyOf` tells the rows apart. */
  list(label, items, kinds, detail, keyOf = (item) => item.item_id) {
    const title = titles(items);
    return el("ul.scrolling", { "aria-label": label }, items.map((item, at) => {
      const key = keyOf(item, at);
      return el("li.row", { key },
        el("div.about.line", {}, title("span.name", item), detail(item)),
        this.controls(`${label} ${key}`, item, kinds));
    }));
  }
}
