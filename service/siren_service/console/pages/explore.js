// Explore: one visitor's list, which follows their trial ratings and events.

import { el } from "../core/dom.js";
import { shortener } from "../core/format.js";
import { TYPING, watch } from "../core/live.js";
import { TRIAL_OPTIONS } from "../core/service.js";
import { ROWS, ROW_CHOICES } from "../parts/events.js";
import { rankedList, titleOf } from "../parts/items.js";
import { chosenUser, userPicker, whose } from "../parts/users.js";
import {
  badge, card, code, emptyState, failure, heading, hint, input, link, loading, muted,
  noFeedbackYet, notice, searchBox, select,
} from "../parts/widgets.js";
import { FIRST_SHOWN, historyCard, ratingBadge, watchRatings } from "./history.js";
import { Trials } from "./trials.js";

const LIST_LENGTH = 10;
const ITEMS_FOUND = 30;
const ALL_CATEGORIES = { name: "categories", limit: 100_000 };

const choices = { search: "", row: "all", category: "", diversity: "0" };
let visitor = {};

export function explorePage(serving) {
  const picker = userPicker();
  if (visitor.userId !== chosenUser.id) {
    const shown = { ratings: FIRST_SHOWN, events: FIRST_SHOWN };
    visitor = { userId: chosenUser.id, trials: new Trials(), shown };
  }
  return [
    heading("Explore", "Try a like, a dislike or an event, and watch the list change. " +
      "Trials are never stored."),
    el("div.explore", {},
      el("div.who", {}, card("Browse as", null, picker)),
      el("div.find", {}, card("Find something to try", null,
        searchBox("Search titles", choices, "search", 200), searchResults(serving))),
      listCard(serving),
      historyCard(visitor, serving.event_kinds)),
  ];
}

function searchResults({ event_kinds: kinds }) {
  const search = choices.search.trim();
  if (!search) return null;
  const found = watch("search", "items",
    { query: { search, limit: ITEMS_FOUND }, delay: TYPING, isCostly: true });
  const items = found.data?.items;
  const ratings = watchRatings(visitor).data?.ratings;
  const detail = (item) => (item.available
    ? ratingBadge(ratings?.find((rating) => rating.item_id === item.item_id))
    : badge("plain", "Unavailable"));
  return el("div.found", { id: "found", key: search },
    failure(found),
    loading(found, "Searching…"),
    items && (items.length
      ? visitor.trials.list("Search results", items, kinds, detail)
      : muted("Nothing matches. Try words of a title, or a whole item id.")),
    items?.length === ITEMS_FOUND && hint("These match best. Keep typing to narrow them down."));
}

function categoryFilter() {
  const found = watch("categories", "attributes", { query: ALL_CATEGORIES, isCostly: true });
  const names = found.data?.attributes[0]?.values.map(({ value }) => value) ?? [];
  if (!names.length && !choices.category) return null;
  const cut = shortener(names, 40);
  const options = names.sort(new Intl.Collator().compare).map((name) => [name, cut(name)]);
  return select(choices, "category", [["", "All categories"], ...options],
    { "aria-label": "Category" });
}

function listCard(serving) {
  const { userId, trials } = visitor;
  const body = {
    ...TRIAL_OPTIONS,
    ...ROWS[choices.row].options,
    ...trials.feedback(serving.scale),
    user_id: userId,
    k: LIST_LENGTH,
    category: choices.category ? [choices.category] : [],
    diversity: Number(choices.diversity),
  };
  // Named for all that the heading says, so that no list is ever left under another's heading.
  const list = watch(JSON.stringify([userId, choices.row, choices.category]), "recommendations",
    { body, every: 10_000 });
  const answer = list.latest;
  const isPersonal = answer?.source === "personal";
  return el("section.card.results", { "aria-labelledby": "list-title" },
    el("div.card-head", {},
      el("h2", { id: "list-title" }, `For ${whose(userId)}`),
      el("span", { id: "source" },
        answer && (isPersonal ? badge("info", "Personal") : badge("plain", "Trending"))),
      el("div.filters", {},
        select(choices, "row", ROW_CHOICES, { "aria-label": "Kind of list" }),
        categoryFilter(),
        el("label", {}, "Diversity", input(choices, "diversity",
          { type: "range", min: 0, max: 1, step: 0.1, disabled: answer && !isPersonal })))),
    failure(list),
    answer?.items.length > 0 && note(answer, serving),
    el("div.list", { id: "list", "aria-busy": list.isLoading },
      answer ? listOf(answer.items, list, serving) : loading(list)),
    el("p.unseen", { role: "status" },
      answer?.items.length > 0 && `First for ${whose(userId)}: ${titleOf(answer.items[0])}`));
}

function listOf(items, { data, earlier }, { event_kinds: kinds }) {
  if (!items.length) return nothingLeft();
  const { trials } = visitor;
  const isListed = ({ item_id: id }) => items.some((item) => item.item_id === id);
  // Closing the gap that a tried item leaves is no movement.
  const before = earlier?.items.filter((item) => isListed(item) || !trials.has(item));
  return rankedList("Recommendations", items, {
    earlier: data && before?.map((item) => item.item_id),
    isTried: (item) => trials.has(item),
    controls: (item) => trials.controls(`list ${item.item_id}`, item, kinds),
  });
}

/** Why the list is not what a first-time reader would expect, if it is not. */
function note(answer, serving) {
  if (answer.degraded) {
    return notice("warn", "The database is down, so this list may miss the latest changes and " +
      "hold items that were already rated.");
  }
  if (!answer.model_version) {
    return notice("warn", ["There is no model yet, so everyone gets the trending list. ",
      "Train one on ", link("models", "Models"), ", or run ", code("siren train"), "."]);
  }
  if (serving.recipe === "paper") {
    return notice("warn", ["This model uses the ", code("paper"), " recipe, which cannot react ",
      "to new ratings or give reasons: a rated item only leaves the list. For both, run ",
      code("siren train --recipe live"), "."]);
  }
  if (answer.source === "personal") return null;
  return notice("info", visitor.trials.items.length || visitor.userId !== null
    ? "The model knows nothing of this visitor's taste yet, so this is still the trending list."
    : "A new visitor starts with what is trending. One like makes the list personal.");
}

function nothingLeft() {
  const { lacks, label } = ROWS[choices.row];
  if (lacks) {
    return emptyState(`${label}: nothing to show`,
      `This visitor has ${lacks} nothing that can be listed here. Try that event on an item.`);
  }
  if (choices.category) {
    return emptyState("Nothing left to recommend",
      "Everything in this category is rated, hidden or unavailable. Choose another one.");
  }
  if (visitor.userId === null && !visitor.trials.items.length) return noFeedbackYet();
  return emptyState("Nothing left to recommend",
    "Every item is rated, hidden or unavailable. Take a trial back, or add to the catalogue.");
}
