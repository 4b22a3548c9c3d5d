// Building the page. Strings only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** `tag` may carry classes, as in "p.muted.small". An attribute "onclick" is a listener. */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** Replaces the content. Focus moves to the new control of the same `data-key`, if any. */
export function show(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...present(children));
  const keyed = [...container.querySelectorAll("[data-key]")];
  keyed.find((control) => control.dataset.key === key)?.focus({ preventScroll: true });
}

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", "data-key": label, onclick, ...attributes }, label);

/** A tone is "good", "bad", "warn", "info" or "plain". */
export const badge = (tone, text) => el(`span.badge.${tone}`, {}, text);
export const notice = (tone, text, action) =>
  el(`div.notice.${tone}`, {}, el("p", {}, text), action);
export const muted = (...text) => el("p.muted", {}, text);
export const code = (text) => el("code", {}, text);

export const emptyState = (title, advice, ...commands) =>
  el("div.empty", {}, el("h3", {}, title), muted(advice),
    commands.length > 0 && el("pre", {}, commands.join("\n")));

export const noRatingsYet = () =>
  emptyState("No ratings yet",
    ["To look around first, ", code("scripts/demo"), " serves a generated sample. Otherwise send ",
      "ratings to ", code("POST /ratings"), " or import a file, then train:"],
    "siren import ratings.csv", "siren train");

export const heading = (title, summary, ...actions) =>
  el("div.heading", {}, el("div", {}, el("h1", {}, title), muted(summary)),
    el("div.actions", {}, actions));

export const card = (title, aside, ...content) =>
  el("section.card", { "aria-label": title },
    el("div.card-head", {}, el("h2", {}, title), aside), content);

export const figure = (label, value, detail) =>
  el("div.figure", {}, el("dt", {}, label), el("dd.value", {}, value),
    detail && el("dd.muted.small", {}, detail));

/** A line of a description list, left out if it has no value. */
export const fact = (name, value) =>
  value && el("div.fact", {}, el("dt", {}, name), el("dd", {}, value));

/** Resolves to the dialog's form data, or to null if it was cancelled. */
export function confirmed(title, text, verb, ...options) {
  const dialog = byId("confirm");
  byId("confirm-title").textContent = title;
  byId("confirm-text").textContent = text;
  byId("confirm-yes").textContent = verb;
  show(byId("confirm-options"), options);
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    const answer = () => (dialog.returnValue === "yes" ? new FormData(dialog.children[0]) : null);
    dialog.addEventListener("close", () => resolve(answer()), { once: true });
  });
}
