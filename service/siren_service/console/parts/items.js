// Items as rows.

import { el } from "../core/dom.js";
import { capitalised, shorten, shortener } from "../core/format.js";
import { because } from "./events.js";
import { badge } from "./widgets.js";

const GOLDEN_ANGLE = 137.5; // keeps any number of hues far apart
const TITLE_LENGTH = 70;
const REASON_LENGTH = 40;
const hues = new Map();

export const titleOf = (item) => item.title ?? `Item ${item.item_id}`;

/** A function that draws the title of any of `items`, cut so that they still differ. */
export function titles(items, length = TITLE_LENGTH) {
  const cut = shortener(items.map(titleOf), length);
  return (tag, item, tip = titleOf(item)) =>
    el(tag, { dir: "auto", title: tip }, cut(titleOf(item)));
}

function tile(item) {
  const group = item.categories?.[0] ?? "";
  if (!hues.has(group)) hues.set(group, (265 + hues.size * GOLDEN_ANGLE) % 360);
  const words = item.title?.match(/\p{L}[\p{L}'’]*/gu) ?? ["#"];
  const initials = words.slice(0, 2).map((word) => [...word][0]).join("");
  return el("span.tile", { "aria-hidden": true, "--hue": hues.get(group) }, initials);
}

function reasons(item, isTried) {
  const title = titles(item.because, REASON_LENGTH);
  const named = (reason) => title(isTried(reason) ? "mark" : "bdi", reason,
    `${titleOf(reason)}: adds ${reason.contribution.toFixed(2)} to the score`);
  const groups = [...Map.groupBy(item.because, ({ event }) => because(event))];
  return el("p.because", {}, groups.map(([words, group], at) => [
    at ? `; ${words} ` : `${capitalised(words)} `,
    group.map((reason, nth) => [nth > 0 && " · ", named(reason)]), // titles hold commas
  ]));
}

function movement(place, before) {
  if (before < 0) return badge("info", "New");
  if (before === place) return null;
  const [tone, arrow, word] = before > place ? ["good", "↑", "Up"] : ["plain", "↓", "Down"];
  const steps = Math.abs(before - place);
  return el(`span.badge.${tone}`, { role: "img", "aria-label": `${word} ${steps}` }, arrow, steps);
}

/**
 * Rows have no key, so the keyboard's focus stays at its place when items move. `earlier` holds
 * the ids of the list to compare with. `mark` and `controls` add to an item's row.
 */
export function rankedList(label, items, { earlier, mark, controls, isTried = () => false }) {
  const title = titles(items);
  return el("ol.ranking", { "aria-label": label }, items.map((item, place) =>
    el("li.row.ranked", { "data-item": item.item_id },
      el("span.place", { "aria-hidden": true }, place + 1),
      tile(item),
      el("div.about", {},
        el("p.line", {},
          title("bdi.title", item, `${titleOf(item)} (id ${item.item_id})`),
          earlier && movement(place, earlier.indexOf(item.item_id)),
          mark?.(item),
          el("span.categories", {}, shorten(item.categories?.join(", ") ?? "", TITLE_LENGTH))),
        item.because?.length > 0 && reasons(item, isTried)),
      el("span.score", { title: "Score" }, item.score.toFixed(2)),
      controls?.(item))));
}

/** Runs `draw`, then slides each ranked item from the place where it stood. */
export function sliding(draw) {
  const rows = () => [...document.querySelectorAll("[data-item]")];
  const before = rows().map((row) => row.dataset.item);
  draw();
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  rows().forEach((row, place, all) => {
    const from = all[before.indexOf(row.dataset.item)];
    if (from === row) return;
    const start = from ? { translate: `0 ${from.offsetTop - row.offsetTop}px` } : { opacity: 0 };
    row.animate([{ ...start, offset: 0 }], { duration: 280, easing: "ease-out" });
  });
}
