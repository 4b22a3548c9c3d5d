// Items as rows, each with its like and dislike buttons.

import { badge, el, icon } from "./dom.js";

const GOLDEN_ANGLE = 137.5; // keeps any number of hues far apart
const hues = new Map();

export const titleOf = (item) => item.title ?? `Item ${item.item_id}`;

function tile(item) {
  const group = item.categories?.[0] ?? "";
  if (!hues.has(group)) hues.set(group, (265 + hues.size * GOLDEN_ANGLE) % 360);
  const words = item.title?.match(/\p{L}[\p{L}'’]*/gu) ?? ["#"];
  const initials = words.slice(0, 2).map((word) => [...word][0]).join("");
  return el("span.tile", { "aria-hidden": "true", "--hue": hues.get(group) }, initials);
}

/** `key` names the place, so that focus stays there when the row is drawn again. */
function thumbs(item, key, { visitor, rate }) {
  const thumb = (verb, liked) =>
    el(`button.thumb.${verb.toLowerCase()}`, {
      type: "button",
      title: verb,
      "aria-label": `${verb} ${titleOf(item)}`,
      "aria-pressed": String(visitor.trials.get(item.item_id)?.liked === liked),
      "data-key": `${verb} ${key}`,
      onclick: () => rate(item, liked),
    }, icon("thumb"));
  return el("span.thumbs", {}, thumb("Like", true), thumb("Dislike", false));
}

/** `rater` is the visitor, and the function that rates for them. */
export function shortRow(item, key, rater, detail) {
  return el("li.row", {},
    el("span.name", { title: titleOf(item) }, titleOf(item)), detail, thumbs(item, key, rater));
}

function reasons(because, trials) {
  const named = because.map((reason) =>
    el(trials.has(reason.item_id) ? "mark" : "bdi", {
      dir: "auto",
      title: `Adds ${reason.contribution.toFixed(2)} to the score`,
    }, titleOf(reason)));
  return el("p.because", {}, "Because you liked ",
    named.map((name, at) => [at > 0 && " · ", name])); // titles hold commas of their own
}

function movement(place, before) {
  if (before < 0) return badge("info", "New");
  if (before === place) return null;
  const [tone, arrow, word] = before > place ? ["good", "↑", "Up"] : ["plain", "↓", "Down"];
  const steps = Math.abs(before - place);
  return el(`span.badge.${tone}`, { role: "img", "aria-label": `${word} ${steps}` }, arrow, steps);
}

/** `earlier` holds the ids of the list before the last rating, if there was one. */
export function rankedRow(item, place, earlier, rater) {
  return el("li.row.ranked", { "data-item": item.item_id },
    el("span.place", { "aria-hidden": "true" }, place + 1),
    tile(item),
    el("div.about", {},
      el("p.line", {},
        el("bdi.title", { title: `Item ${item.item_id}` }, titleOf(item)),
        earlier && movement(place, earlier.indexOf(item.item_id)),
        el("span.categories", {}, item.categories?.join(", "))),
      item.because?.length > 0 && reasons(item.because, rater.visitor.trials)),
    el("span.score", { title: "Score" }, item.score.toFixed(2)),
    thumbs(item, place, rater));
}

/** Runs `redraw`, then slides each row from where it stood. */
export function sliding(container, redraw) {
  const rows = () => [...container.querySelectorAll("[data-item]")];
  const tops = new Map(rows().map((row) => [row.dataset.item, row.offsetTop]));
  redraw();
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const row of rows()) {
    const from = tops.has(row.dataset.item)
      ? { translate: `0 ${tops.get(row.dataset.item) - row.offsetTop}px` }
      : { opacity: 0 };
    row.animate([{ ...from, offset: 0 }], { duration: 280, easing: "ease-out" });
  }
}
