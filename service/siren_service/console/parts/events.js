// Words and tones for ratings and the kinds of event.

import { capitalised } from "../core/format.js";

// What the user did, as in "because you bought", and the tone of its badge.
const BUILT_IN = new Map([
  ["view", ["viewed", "plain"]],
  ["click", ["clicked", "plain"]],
  ["play", ["played", "plain"]],
  ["bookmark", ["bookmarked", "info"]],
  ["cart", ["added to your cart", "info"]],
  ["share", ["shared", "info"]],
  ["like", ["liked", "good"]],
  ["purchase", ["bought", "good"]],
  ["complete", ["finished", "good"]],
  ["skip", ["skipped", "warn"]],
  ["dislike", ["disliked", "bad"]],
  ["return", ["returned", "bad"]],
  ["hide", ["hid", "warn"]],
]);

/** The tone for what the server says that a rating means. */
export const SENTIMENTS = { dislike: "bad", neutral: "plain", like: "good" };

/** `kind` is null for a rating. A site's own kind has no known past tense. */
export function because(kind) {
  const verb = BUILT_IN.get(kind ?? "like")?.[0];
  return verb ? `because you ${verb}` : `because of your ${kind} on`;
}

/** `kinds` are the `event_kinds` of GET /serving. */
export function toneOf(kind, kinds) {
  const base = kinds.find(({ name }) => name === kind)?.base;
  return BUILT_IN.get(base)?.[1] ?? "plain";
}

export const kindChoices = (kinds) => kinds.map(({ name }) => [name, capitalised(name)]);

/** The usual lists that are narrowed by what the user did. */
export const ROWS = {
  all: { label: "Everything" },
  new: { label: "Only new things", options: { without_event: ["any"] } },
  again: { label: "Buy again", options: { with_event: ["purchase"] }, lacks: "bought" },
  saved: { label: "Watchlist", options: { with_event: ["bookmark"] }, lacks: "bookmarked" },
};
export const ROW_CHOICES = Object.entries(ROWS).map(([name, { label }]) => [name, label]);
