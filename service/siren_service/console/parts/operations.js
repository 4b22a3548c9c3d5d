// Changes to the service: the question before one, and its progress or failure on the page.

import { api } from "../core/api.js";
import { el, redraw, render } from "../core/dom.js";
import { fullStop } from "../core/format.js";
import { refresh } from "../core/live.js";
import { button, notice, quietButton } from "./widgets.js";

let underWay = null; // what is being done, as in "Rolling back"
let failed = null; // that text, and the error

/** Resolves to the dialog's form data, or to null if it was cancelled. */
export function confirmed(title, text, verb, ...options) {
  const dialog = document.getElementById("confirm");
  render(dialog); // so that no choice is left from the last question
  render(dialog, el("form", { method: "dialog" },
    el("h2", { id: "confirm-title" }, title),
    el("p.muted", { id: "confirm-text" }, text),
    options,
    el("div.actions", {},
      el("button", { value: "no" }, "Cancel"), el("button.primary", { value: "yes" }, verb))));
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    const answer = () => (dialog.returnValue === "yes" ? new FormData(dialog.children[0]) : null);
    dialog.addEventListener("close", () => resolve(answer()), { once: true });
  });
}

/**
 * Sends a change, and shows `doing` until the page has been read again. `done` gets the answer
 * if the change succeeds.
 */
export async function operate(doing, address, options, done) {
  [underWay, failed] = [doing, null];
  redraw();
  const answer = await api(address, { method: "POST", ...options }).catch((error) => {
    failed = { doing, error };
  });
  await refresh();
  underWay = null;
  if (answer) done?.(answer);
  redraw();
}

/**
 * A button that rests during a change: not `disabled`, which would drop the keyboard's focus.
 * With no `run`, it submits its form.
 */
export const action = (label, run, attributes) =>
  button(label, (event) => (underWay ? event.preventDefault() : run?.()),
    { type: run ? "button" : "submit", "aria-disabled": Boolean(underWay), ...attributes });

export const isOperating = () => underWay !== null;

export function forgetFailure({ onlyOutage = false } = {}) {
  if (!onlyOutage || failed?.error.isOutage) failed = null;
}

export function operationStatus() {
  const cause = failed && [failed.error.field, failed.error.message].filter(Boolean).join(": ");
  return el("div.operation", { role: "status" },
    underWay && notice("info", `${underWay}…`, el("progress", { "aria-label": underWay })),
    failed && notice("bad", `${failed.doing} failed: ${fullStop(cause)}`,
      quietButton("Dismiss", () => forgetFailure())));
}
