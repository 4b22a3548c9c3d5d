// Explore: one visitor's list, which follows their trial ratings.

import { api, latest, pause } from "./api.js";
import { badge, byId, code, el, emptyState, noRatingsYet, notice, show } from "./dom.js";
import { showFound, showRatings, showUsers } from "./explore_side.js";
import { number } from "./format.js";
import { rankedRow, sliding, titleOf } from "./items.js";
import { MOST_RATINGS, Visitor } from "./visitor.js";

const LIST_LENGTH = 10;
const USERS_SHOWN = 5;
const ITEMS_FOUND = 30;
const ITEMS_SAMPLED = 2000; // for the category filter, which also learns from every list
const TYPING_MILLISECONDS = 150;

const rater = { visitor: new Visitor(null), rate };
const categories = new Set();
let serving = {};
let users = { users: [] };
let found = null;
let listed = null; // the ids on show, from which the next list's movements are told

export async function openExplore(signal) {
  serving = await api("serving", { signal });
  showSide();
  findUsers(0);
  pick(rater.visitor);
  learnCategories((await api("items", { query: { limit: ITEMS_SAMPLED }, signal })).items);
}

function showSide() {
  showUsers(users, rater.visitor.userId, (userId) => pick(new Visitor(userId)));
  showFound(found, rater, serving.scale);
  showRatings(rater, serving.scale, () => {
    rater.visitor.trials.clear();
    changed();
  });
}

const pick = latest(async (signal, visitor) => {
  rater.visitor = visitor;
  listed = null;
  showSide();
  refreshList();
  await visitor.readRatings(signal);
  showSide();
  if (visitor.trials.size) refreshList();
});

function rate(item, liked) {
  rater.visitor.toggle(item, liked);
  changed();
}

function changed() {
  showSide();
  if (document.activeElement === document.body) byId("list-title").focus({ preventScroll: true });
  refreshList();
}

const findUsers = latest(async (signal, delay, pickFirst = false) => {
  await pause(delay, signal);
  const query = { search: byId("user-search").value, limit: USERS_SHOWN };
  users = await api("users", { query, signal });
  if (pickFirst && users.users.length) pick(new Visitor(users.users[0].user_id));
  else showSide();
});

const findItems = latest(async (signal) => {
  await pause(TYPING_MILLISECONDS, signal);
  const search = byId("item-search").value.trim();
  found = search ? await api("items", { query: { search, limit: ITEMS_FOUND }, signal }) : null;
  learnCategories(found?.items ?? []);
  showSide();
});

function learnCategories(items) {
  const select = byId("category");
  const [known, chosen] = [categories.size, select.value];
  items.flatMap((item) => item.categories ?? []).forEach((name) => categories.add(name));
  select.hidden = !categories.size;
  if (categories.size === known) return;
  const names = [...categories].sort(new Intl.Collator().compare);
  show(select, new Option("All categories", ""), names.map((name) => new Option(name, name)));
  select.value = chosen;
}

const refreshList = latest(async (signal) => {
  const { visitor } = rater;
  const category = byId("category").value;
  const options = {
    k: LIST_LENGTH,
    category: category ? [category] : [],
    diversity: byId("diversity").valueAsNumber,
    explain: true,
    titles: true,
  };
  show(byId("problem"));
  byId("list").ariaBusy = "true";
  const answer = await visitor.recommendations(options, serving, signal);
  learnCategories(answer.items);
  const isPersonal = answer.source === "personal";
  const who = visitor.userId === null ? "a new visitor" : `user ${visitor.userId}`;
  show(byId("list-title"), `For ${who}`);
  show(byId("source"), isPersonal ? badge("info", "Personal") : badge("plain", "Trending"));
  byId("diversity").disabled = !isPersonal;
  show(byId("list-notes"), answer.items.length > 0 && note(answer, visitor));
  // Closing the gap that a rated item leaves is no movement.
  const earlier = listed?.filter((id) => !visitor.trials.has(id));
  const rows = answer.items.map((item, place) => rankedRow(item, place, earlier, rater));
  sliding(byId("list"), () => show(byId("list"),
    rows.length ? el("ol", { "aria-label": "Recommendations" }, rows) : nothingLeft(category)));
  show(byId("announcement"), rows.length > 0 && `First for ${who}: ${titleOf(answer.items[0])}`);
  listed = answer.items.map((item) => item.item_id);
  byId("list").ariaBusy = "false";
});

/** Why the list is not what a first-time reader would expect, if it is not. */
function note(answer, visitor) {
  if (answer.degraded) {
    return notice("warn", "The database is down. This is the last trending list, and it may " +
      "hold items that were already rated.");
  }
  if (!answer.model_version) {
    return notice("warn", ["There is no model yet, so everyone gets the trending list. ",
      "Train one on ", el("a", { href: "#models" }, "Models"), ", or run ",
      code("siren train"), "."]);
  }
  if (serving.recipe === "paper") {
    return notice("warn", ["This model uses the ", code("paper"), " recipe, which cannot react ",
      "to new ratings or give reasons: a rated item only leaves the list. For both, run ",
      code("siren train --recipe live"), "."]);
  }
  if (visitor.trials.size && !visitor.stored) {
    return notice("warn", "This user's ratings have not been read, so the list cannot react yet.");
  }
  if (visitor.isTooLong) {
    return notice("warn", `Only the newest ${number(MOST_RATINGS)} ratings count in a trial.`);
  }
  if (answer.source === "personal") return null;
  return notice("info", visitor.trials.size || visitor.userId !== null
    ? "Nothing that the model knows has been rated, so this is still the trending list."
    : "A new visitor starts with what is trending. One like makes the list personal.");
}

function nothingLeft(category) {
  const { userId, trials } = rater.visitor;
  if (!category && userId === null && !trials.size && !users.users.length) return noRatingsYet();
  return emptyState("Nothing left to recommend", category
    ? "Everything in this category is rated or unavailable. Choose another one."
    : "Every item is rated or unavailable. Take a rating back, or add items to the catalogue.");
}

byId("user-search").oninput = () => findUsers(TYPING_MILLISECONDS);
byId("user-form").onsubmit = (event) => {
  event.preventDefault();
  findUsers(0, true);
};
byId("item-search").oninput = () => findItems();
byId("diversity").oninput = () => refreshList();
byId("category").onchange = () => {
  listed = null;
  refreshList();
};
learnCategories([]);
