// Placements: saved list options, edited beside a live preview.

import { path } from "../core/api.js";
import { el } from "../core/dom.js";
import { counted, fullStop, moment } from "../core/format.js";
import { TYPING, watch } from "../core/live.js";
import { TRIAL_OPTIONS } from "../core/service.js";
import { rankedList } from "../parts/items.js";
import { asAdmin } from "../parts/lock.js";
import { action, confirmed, isOperating, operate } from "../parts/operations.js";
import { chosenUser, userPicker, whose } from "../parts/users.js";
import {
  aside, badge, button, cardHead, code, emptyState, failure, form, heading, hint, loading,
  nameField, notice, stack,
} from "../parts/widgets.js";
import { ruleFields } from "./placement_form.js";
import { Rules } from "./rules.js";

const NEW = ""; // stands for the placement that has no name yet

const drafts = new Map(); // Rules by name, so that looking at another placement loses nothing
const unnamed = { name: "" };
let chosen = null;

export function placementsPage() {
  const found = watch("placements", "placements");
  const placements = found.data?.placements;
  return [
    heading("Placements", "Saved rules for a list, so that a page can change without a deploy.",
      button("New placement", () => (chosen = NEW), { class: "primary" })),
    stack(failure(found), loading(found), placements && editor(placements)),
  ];
}

/** A draft follows what is saved until it is edited. */
function draftOf(name, saved) {
  const draft = drafts.get(name);
  const isBehind = draft && saved && !draft.isEdited && !draft.startedFrom(saved.options);
  if (!draft || isBehind) drafts.set(name, new Rules(saved?.options));
  return drafts.get(name);
}

function editor(placements) {
  const edited = [...drafts.keys()].filter((name) => drafts.get(name).isEdited);
  const names = [...new Set([...placements.map(({ name }) => name), ...edited])];
  if (chosen !== NEW && !names.includes(chosen)) chosen = names[0] ?? NEW;
  if (chosen === NEW && !names.includes(NEW)) names.push(NEW);
  const saved = placements.find(({ name }) => name === chosen);
  const rules = draftOf(chosen, saved);
  const picker = userPicker();
  const body = { ...rules.options, ...TRIAL_OPTIONS, user_id: chosenUser.id };
  const list = watch(JSON.stringify(["preview", chosen, chosenUser.id]), "recommendations",
    { body, delay: TYPING, every: 10_000 });
  return [
    el("div.chips", { role: "group", "aria-label": "Placements" }, names.map((name) =>
      button([name || "New", edited.includes(name) && " •"], () => (chosen = name),
        { key: name, class: "chip", "aria-pressed": name === chosen }))),
    el("div.editor", { key: chosen },
      placementForm(rules, saved, placements, list),
      preview(list, rules, picker)),
  ];
}

function placementForm(rules, saved, placements, list) {
  const [draft, name] = [chosen, chosen || unnamed.name];
  const isTaken = draft === NEW && placements.some((each) => each.name === name);
  const submit = () => isTaken || asAdmin(() => save(name, draft, rules))();
  return form("form.card", submit,
    cardHead(draft || "New placement",
      rules.isEdited && badge("warn", "Not saved"),
      saved && aside(`Saved on ${moment(saved.updated_at)}`)),
    draft === NEW && nameField(unnamed),
    !isOperating() && [ // during a save, the change is this page's own
      isTaken && el("p.error", { role: "alert" }, "A placement has this name already."),
      saved && !rules.startedFrom(saved.options) &&
        notice("warn", "Someone else has changed it since you began. Saving replaces that."),
      draft !== NEW && !saved && notice("warn", "Someone has deleted it. Saving brings it back."),
    ],
    ruleFields(rules, list),
    name && hint("Your site uses it with the list option ", code(`placement=${name}`), "."),
    el("div.actions", {},
      saved && action("Delete", asAdmin(() => remove(name))),
      rules.isEdited && button("Discard changes", () => drafts.delete(draft)),
      action("Save", null, { class: "primary" })));
}

function preview(list, rules, picker) {
  const isRefused = list.error?.status === 422;
  const items = list.latest?.items;
  const isPinned = (item) => rules.pins.some((pin) => pin.item_id === item.item_id);
  return el("section.card.preview", { "aria-label": "Preview" },
    cardHead(`Preview for ${whose(chosenUser.id)}`,
      list.latest?.source === "trending" && badge("plain", "Trending"),
      items && aside(counted(items.length, "item"))),
    picker,
    isRefused
      ? notice("warn", ["There is no preview until ", code(list.error.field ?? "an option"),
        ` is corrected: ${fullStop(list.error.message)}`])
      : failure(list),
    el("div.list", { id: "list", "aria-busy": list.isLoading },
      items?.length > 0 &&
        rankedList("Preview", items, { mark: (item) => isPinned(item) && badge("info", "Pinned") }),
      items?.length === 0 && emptyState("Nothing passes these rules",
        "No available item fits them for this visitor."),
      !items && loading(list)));
}

function save(name, draft, rules) {
  const body = rules.options;
  operate("Saving the placement", path`placements/${name}`, { method: "PUT", body }, (saved) => {
    rules.saved = saved.options; // what was typed meanwhile stays, as a further edit
    drafts.delete(draft);
    drafts.set(name, rules);
    if (draft === NEW) unnamed.name = "";
    if (chosen === draft) chosen = name;
  });
}

async function remove(name) {
  const text = "Every request that names it will be refused, so take it off your site first.";
  if (!await confirmed(`Delete ${name}?`, text, "Delete")) return;
  operate("Deleting the placement", path`placements/${name}`, { method: "DELETE" },
    () => drafts.delete(name));
}

addEventListener("beforeunload", (event) => {
  if (drafts.values().some((draft) => draft.isEdited)) event.preventDefault();
});
