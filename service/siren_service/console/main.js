// Which page is shown, the key, and the service's health.

import { ApiError, api, report, storedKey } from "./api.js";
import { button, byId, code, notice, show } from "./dom.js";
import { openExplore } from "./explore.js";
import { sentence } from "./format.js";
import { openModels } from "./models.js";
import { openOverview } from "./overview.js";

const HEALTH_MILLISECONDS = 3000;
const PAGES = { explore: openExplore, models: openModels, overview: openOverview };
const LOCKS = {
  api: { name: "API key", variable: "SIREN_API_KEY", flag: "", probe: "serving" },
  admin: { name: "admin key", variable: "SIREN_ADMIN_KEY", flag: " --admin", probe: "models" },
};

let visit = new AbortController(); // aborted when its page is left
let health;

function currentPage() {
  const name = location.hash.slice(1);
  return Object.hasOwn(PAGES, name) ? name : "explore";
}

function reveal(id) {
  visit.abort();
  visit = new AbortController();
  show(byId("problem"));
  byId("forget-key").hidden = !storedKey.get();
  for (const part of ["lock", ...Object.keys(PAGES).map((name) => `${name}-page`)]) {
    byId(part).hidden = part !== id;
  }
}

function openPage() {
  const name = currentPage();
  reveal(`${name}-page`);
  document.title = `${sentence(name)} · Siren`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  PAGES[name](visit.signal).catch(report);
}

function askForKey() {
  const { name, variable, flag, probe } = currentPage() === "models" ? LOCKS.admin : LOCKS.api;
  reveal("lock");
  show(byId("lock-title"), `Enter the ${name}`);
  show(byId("lock-help"), "It is the value of ", code(variable), ", or what ",
    code(`siren keys show${flag}`), " prints. The admin key opens every page.");
  show(byId("lock-error"));
  byId("key").focus();
  byId("lock").onsubmit = async (event) => {
    event.preventDefault();
    const key = byId("key").value.trim();
    try {
      await api(probe, { key }); // first, so that a wrong key never replaces a working one
    } catch (error) {
      const refusal = { api: "That key is not valid.", admin: "That is not the admin key." };
      show(byId("lock-error"), refusal[error.needs] ?? sentence(error.message));
      byId("key").select();
      return;
    }
    byId("key").value = "";
    storedKey.set(key);
    openPage();
  };
}

function showProblem({ detail: error }) {
  if (!(error instanceof ApiError)) reportError(error);
  if (!error.needs) {
    show(byId("problem"), notice("bad", sentence(error.message), button("Refresh", openPage)));
    byId("problem").scrollIntoView({ block: "nearest" });
  } else if (byId("lock").hidden) askForKey();
}

async function followHealth() {
  if (!document.hidden) {
    const signal = AbortSignal.timeout(3 * HEALTH_MILLISECONDS);
    const before = health;
    health = await api("health/ready", { signal }).catch(() => ({ status: "down" }));
    const [tone, text] = { ok: ["good", "Healthy"], degraded: ["warn", "Database down"],
      down: ["bad", "Not answering"] }[health.status];
    if (before?.status !== health.status) {
      byId("health").className = `health ${tone}`;
      show(byId("health"), text);
    }
    if (before && health.status === "ok" && byId("lock").hidden) {
      const swapped = before.model_version !== health.model_version;
      if (before.status !== "ok" || (swapped && currentPage() === "explore")) openPage();
    }
  }
  setTimeout(followHealth, HEALTH_MILLISECONDS);
}

byId("forget-key").onclick = () => {
  storedKey.forget();
  location.reload();
};
addEventListener("problem", showProblem);
addEventListener("hashchange", openPage);
openPage();
followHealth();
