// The pieces that every page is made of.

import { el } from "../core/dom.js";
import { sentence } from "../core/format.js";

export const icon = (name) =>
  el("svg.icon", { "aria-hidden": true }, el("use", { href: `#icon-${name}` }));

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);
export const quietButton = (label, onclick, attributes = {}) =>
  button(label, onclick, { class: "quiet", ...attributes });

/** A tone is "good", "bad", "warn", "info" or "plain". */
export const badge = (tone, text) => el(`span.badge.${tone}`, {}, text);
export const notice = (tone, text, action) =>
  el(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : null }, el("p", {}, text), action);
export const muted = (...text) => el("p.muted", {}, text);
export const hint = (...text) => el("p.muted.small", {}, text);
export const aside = (...text) => el("span.muted.small", {}, text);
export const code = (text) => el("code", {}, text);
export const link = (page, text) => el("a", { href: `#${page}` }, text);

/** Why a watched request has no current answer, for as long as that is so. */
export function failure({ data, error }) {
  if (!error) return null;
  const next = data ? " What is shown may be out of date." : "";
  return notice("bad", [sentence(error.message), error.isOutage && `${next} Trying again…`]);
}

export const loading = ({ isLoading }, text = "Loading…") =>
  isLoading && el("p.muted.loading", {}, text);

export const emptyState = (title, advice, ...commands) =>
  el("div.empty", {}, el("h3", {}, title), muted(advice),
    commands.length > 0 && el("pre", {}, commands.join("\n")));

export const noFeedbackYet = () =>
  emptyState("No ratings or events yet",
    ["To look around first, ", code("scripts/demo"), " serves a generated sample. Otherwise use ",
      code("POST /ratings"), " or ", code("POST /events"), ", or import a file, then train:"],
    "siren import ratings.csv", "siren train");

export const heading = (title, summary, ...actions) =>
  el("div.heading", {}, el("div", {}, el("h1", {}, title), muted(summary)),
    el("div.actions", {}, actions));

export const stack = (...parts) => el("div.stack", {}, parts);

export const cardHead = (title, ...beside) => el("div.card-head", {}, el("h2", {}, title), beside);

export const card = (title, beside, ...content) =>
  el("section.card", { "aria-label": title }, cardHead(title, beside), content);

export const figure = (label, value, detail) =>
  el("div.figure", {}, el("dt", {}, label), el("dd.value", {}, value),
    detail && el("dd.muted.small", {}, detail));

/** A line of a description list, left out if it has no value. */
export const fact = (name, value) =>
  value && el("div.fact", {}, el("dt", {}, name), el("dd", {}, value));

/** It scrolls sideways where it does not fit, so that no figure is broken. */
export const table = (label, columns, rows) =>
  el("div.table", { tabindex: 0, role: "group", "aria-label": label }, el("table", {},
    el("thead", {}, el("tr", {}, columns.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell)))))));

/** The attributes of a control that shows and edits `state[name]`. */
export const bound = (state, name) =>
  ({ value: state[name], oninput: ({ target }) => (state[name] = target.value) });

export const input = (state, name, attributes = {}) =>
  el("input", { type: "text", autocomplete: "off", ...bound(state, name), ...attributes });

/** `choices` are [value, text]. A value that is not among them is added, and so never hidden. */
export function select(state, name, choices, attributes = {}) {
  const chosen = state[name];
  const isOffered = choices.some(([value]) => value === chosen);
  const all = isOffered ? choices : [...choices, [chosen, chosen]];
  return el("select", { ...attributes, ...bound(state, name) },
    all.map(([value, text]) => el("option", { key: value, value }, text)));
}

export const choicesOf = (names) => names.map((name) => [name, name]);

export const field = (label, control) => el("label.field", {}, el("span", {}, label), control);

export const searchBox = (label, state, name, maxlength, onEnter) =>
  el("div.search", {}, icon("search"),
    input(state, name, {
      type: "search",
      "aria-label": label,
      placeholder: label,
      maxlength,
      onkeydown: (event) => {
        if (event.key !== "Enter") return;
        event.preventDefault(); // it would submit a form around the box
        onEnter?.();
      },
    }));

export const form = (tag, submit, ...content) =>
  el(tag, {
    onsubmit: (event) => {
      event.preventDefault();
      submit();
    },
  }, content);

/** For `state.name`, the name of a placement, an experiment or an arm. */
export const nameField = (state, attributes) => field("Name", input(state, "name", {
  required: true,
  maxlength: 64,
  pattern: "[A-Za-z0-9._\\-]+",
  title: "Letters, digits, dots, dashes and underscores",
  ...attributes,
}));

export const removeButton = (what, remove) => button(icon("remove"), remove,
  { class: "thumb", title: "Remove", "aria-label": `Remove ${what}` });
