// Explore's card of what the visitor has done: in trials, and for real.

import { path } from "../core/api.js";
import { el } from "../core/dom.js";
import { capitalised, counted, moment, number, shorten } from "../core/format.js";
import { watch } from "../core/live.js";
import { SENTIMENTS, toneOf } from "../parts/events.js";
import { titleOf } from "../parts/items.js";
import { confirmed, operate } from "../parts/operations.js";
import { whose } from "../parts/users.js";
import { aside, badge, cardHead, failure, hint, muted, quietButton } from "../parts/widgets.js";

export const FIRST_SHOWN = 5;
const LARGEST_PAGE = 10_000;

/** All of them, since the API lists ratings by item and the newest are wanted first. */
export const watchRatings = ({ userId }) => (userId === null ? {} :
  watch("ratings", path`users/${userId}/ratings`,
    { query: { limit: LARGEST_PAGE }, pages: "ratings", isCostly: true }));

export const ratingBadge = (stored) => stored &&
  el(`span.badge.${SENTIMENTS[stored.sentiment] ?? "plain"}`,
    { title: stored.sentiment && capitalised(stored.sentiment) }, `Rated ${number(stored.rating)}`);

export function historyCard(visitor, kinds) {
  return el("section.card.ratings", { id: "ratings", "aria-label": "Ratings and events" },
    trialsPart(visitor, kinds),
    visitor.userId !== null && el("div.stored", { key: visitor.userId },
      ratingsPart(visitor, kinds), eventsPart(visitor, kinds)));
}

function trialsPart({ trials }, kinds) {
  const { items } = trials;
  const events = (item) => trials.eventsOf(item).map((kind) => [
    badge(toneOf(kind, kinds), capitalised(kind)),
    kind === "hide" && quietButton("Unhide", () => trials.toggle(item, kind)),
  ]);
  return [
    cardHead("Trying out", items.length > 0 && quietButton("Clear", () => trials.clear())),
    items.length
      ? trials.list("Trials", items, kinds, events)
      : muted("Your likes, dislikes and events collect here. Press one again to take it back."),
  ];
}

const showMore = (visitor, list) =>
  quietButton("Show more", () => (visitor.shown[list] *= 4), { "aria-label": `Show more ${list}` });

function ratingsPart(visitor, kinds) {
  const stored = watchRatings(visitor);
  const time = ({ timestamp }) => (timestamp ? Date.parse(timestamp) : -Number.MAX_VALUE);
  const ratings = stored.data?.ratings.sort((a, b) => time(b) - time(a)) ?? [];
  if (!ratings.length) return failure(stored);
  return [
    cardHead("Already rated", aside(counted(ratings.length, "rating"))),
    visitor.trials.list("Stored ratings", ratings.slice(0, visitor.shown.ratings), kinds,
      ratingBadge),
    ratings.length > visitor.shown.ratings && showMore(visitor, "ratings"),
  ];
}

function eventsPart(visitor, kinds) {
  const { userId, shown, trials } = visitor;
  const limit = Math.min(shown.events, LARGEST_PAGE);
  const stored = watch(`events of ${userId}`, path`users/${userId}/events`, { query: { limit } });
  const { events = [], next } = stored.data ?? stored.earlier ?? {};
  if (!events.length) return null;
  const detail = (event) => [
    badge(toneOf(event.event, kinds),
      [capitalised(event.event), event.count > 1 && ` × ${number(event.count)}`]),
    event.event === "hide" && quietButton("Unhide", () => unhide(userId, event)),
    event.timestamp && aside(moment(event.timestamp)),
  ];
  return [
    cardHead("Events", aside("The newest first")),
    trials.list("Stored events", events, kinds, detail, (_, at) => at),
    next && (limit < LARGEST_PAGE ? showMore(visitor, "events") : hint("There are older ones.")),
  ];
}

async function unhide(userId, event) {
  const text = "This is not a trial. It deletes the stored hide, so " +
    `"${shorten(titleOf(event), 60)}" can be recommended to ${whose(userId)} again.`;
  if (!await confirmed("Unhide this item?", text, "Unhide")) return;
  const query = { item_id: event.item_id, event: "hide" };
  operate("Unhiding", path`users/${userId}/events`, { method: "DELETE", query });
}
