// Asking for a key.

import { api, storedKey } from "../core/api.js";
import { el, redraw } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { missingKey, refresh } from "../core/live.js";
import { watchServing } from "../core/service.js";
import { button, code, field, form, hint, input, muted } from "./widgets.js";

const KEYS = {
  api: { name: "API key", variable: "SIREN_API_KEY", flag: "" },
  admin: { name: "admin key", variable: "SIREN_ADMIN_KEY", flag: " --admin" },
};

const entry = { key: "", error: null };
let waiting = null; // what to do once the admin key is given

/** Wraps `run` so that it first asks for the admin key, if that is lacking. */
export const asAdmin = (run) => () => {
  if (watchServing().data?.is_admin === false) waiting = run;
  else run();
};

export function closeLock() {
  waiting = null;
  Object.assign(entry, { key: "", error: null });
}

/** The key is tried first, so that a wrong one never replaces one that works. */
async function unlock(role) {
  const key = entry.key.trim();
  try {
    const { is_admin: isAdmin } = await api("serving", { key });
    entry.error = role === "admin" && !isAdmin ? "That is not the admin key." : null;
  } catch (error) {
    entry.error = error.needs ? "That key is not valid." : sentence(error.message);
  }
  if (entry.error) document.getElementById("key")?.select();
  else {
    storedKey.set(key);
    await refresh();
    const run = waiting;
    closeLock();
    run?.();
  }
  redraw();
}

/** What stands in for the page while it lacks a key, or null. */
export function lockView() {
  const role = missingKey() ?? (waiting && "admin");
  const { data: serving, error } = watchServing();
  if (!role || error?.status === 403) return null; // no key helps there, and the error says why
  const back = waiting && button("Go back", closeLock);
  if (role === "admin" && serving?.has_admin_key === false) {
    return el("section.card.lock", {}, el("h1", {}, "This server has no admin key"),
      muted("This needs one. Set ", code("SIREN_ADMIN_KEY"), " or run ", code("siren keys init"),
        ", then start the server again."), back);
  }
  const { name, variable, flag } = KEYS[role];
  return form("form.card.lock", () => unlock(role),
    el("h1", {}, `Enter the ${name}`),
    el("p.muted", { id: "lock-help" }, "It is the value of ", code(variable), ", or what ",
      code(`siren keys show${flag}`), " prints."),
    field("Key", input(entry, "key", {
      id: "key", type: "password", required: true, autofocus: true, "aria-describedby": "lock-help",
    })),
    entry.error && el("p.error", { role: "alert" }, entry.error),
    el("button.primary", {}, "Unlock"),
    back,
    hint("The key stays in this tab, and is forgotten when you close it."));
}
