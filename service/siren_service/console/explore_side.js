// Explore's side column: users to pick from, search results, and the visitor's ratings.

import { badge, button, byId, el, muted, show } from "./dom.js";
import { counted, number } from "./format.js";
import { shortRow } from "./items.js";

const FIRST_SHOWN = 5;
const shownFor = new WeakMap(); // how many of each visitor's stored ratings are listed

/** `found` is a page of GET /users. */
export function showUsers(found, current, pick) {
  const ids = found.users.map((user) => user.user_id);
  const chip = (label, id) =>
    button(label, () => pick(id), {
      class: "chip", title: label, "data-key": `user ${id ?? ""}`,
      "aria-pressed": String(id === current),
    });
  show(byId("users"),
    chip("New visitor", null),
    (current === null || ids.includes(current) ? ids : [current, ...ids]).map((id) => chip(id, id)),
    !ids.length && byId("user-search").value && muted("No user's id starts with that."));
}

function storedBadge(stored, scale) {
  if (!stored) return null;
  const tone = scale ? (stored.rating > scale.like_above ? "good" : "bad") : "plain";
  return badge(tone, `Rated ${number(stored.rating)}`);
}

/** `found` is a page of GET /items, or null with nothing typed. */
export function showFound(found, rater, scale) {
  if (!found) return show(byId("found"));
  const rows = found.items.map((item) =>
    shortRow(item, item.item_id, rater, item.available
      ? storedBadge(rater.visitor.stored?.get(item.item_id), scale)
      : badge("plain", "Unavailable")));
  show(byId("found"),
    rows.length
      ? el("ul.scrolling", { "aria-label": "Search results" }, rows)
      : muted("Nothing matches. Try part of a title, or a whole item id."),
    found.next && el("p.muted.small", {}, "There are more. Keep typing to narrow them down."));
}

export function showRatings(rater, scale, reset) {
  const { visitor } = rater;
  const trials = [...visitor.trials.values()].reverse();
  const stored = [...(visitor.stored?.values() ?? [])];
  const shown = shownFor.get(visitor) ?? FIRST_SHOWN;
  const showMore = () => {
    shownFor.set(visitor, 4 * shown);
    showRatings(rater, scale, reset);
  };
  byId("ratings").hidden = false;
  show(byId("ratings"),
    el("div.card-head", {}, el("h2", {}, "Trying out"),
      trials.length > 0 && button("Clear", reset, { class: "quiet" })),
    trials.length
      ? el("ul", { "aria-label": "Trial ratings" },
        trials.map((item, at) => shortRow(item, `trial ${at}`, rater)))
      : muted("Your likes and dislikes collect here. Press one again to take it back."),
    stored.length > 0 && [
      el("div.card-head.divided", {}, el("h2", {}, "Already rated"),
        el("span.muted.small", {}, counted(stored.length, "rating"))),
      el("ul.scrolling", { "aria-label": "Stored ratings" }, stored.slice(0, shown).map((item) =>
        shortRow(item, `stored ${item.item_id}`, rater, storedBadge(item, scale)))),
      stored.length > shown && button("Show more", showMore, { class: "quiet" }),
    ]);
}
