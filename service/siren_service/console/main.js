// The frame around the pages: which one is shown, and the service's health.

import { storedKey } from "./core/api.js";
import { el, mount, redraw, render } from "./core/dom.js";
import { capitalised } from "./core/format.js";
import { refresh, watching } from "./core/live.js";
import { watchHealth, watchServing } from "./core/service.js";
import { experimentsPage } from "./pages/experiments.js";
import { explorePage } from "./pages/explore.js";
import { modelsPage } from "./pages/models.js";
import { overviewPage } from "./pages/overview.js";
import { placementsPage } from "./pages/placements.js";
import { resultsPage } from "./pages/results.js";
import { sliding } from "./parts/items.js";
import { closeLock, lockView } from "./parts/lock.js";
import { forgetFailure, operationStatus } from "./parts/operations.js";
import { failure, quietButton } from "./parts/widgets.js";

const PAGES = {
  explore: explorePage,
  placements: placementsPage,
  results: resultsPage,
  experiments: experimentsPage,
  models: modelsPage,
  overview: overviewPage,
};

let lastHealth = null;

function currentPage() {
  const name = location.hash.slice(1);
  return Object.hasOwn(PAGES, name) ? name : "explore";
}

function forgetKey() {
  storedKey.forget();
  location.reload();
}

/** A new model, an outage or a recovery changes what every answer would say. */
function followHealth({ data, error, isLoading }) {
  if (isLoading) return;
  const health = JSON.stringify(error ? error.status : [data.status, data.model_version]);
  if (lastHealth && health !== lastHealth) {
    if (!error && data.status === "ok") forgetFailure({ onlyOutage: true });
    refresh();
  }
  lastHealth = health;
}

function healthMark({ data, error }, serving) {
  if (error) return ["bad", error.status === 503 ? "Not ready" : "Not answering"];
  if (!data) return ["plain", ""];
  if (!data.database) return ["warn", "Database down"];
  const isBehind = serving?.active_model && serving.active_model !== serving.model_version;
  return isBehind ? ["warn", "Model not loaded"] : ["good", "Healthy"];
}

function header(current, [tone, text]) {
  return el("header.top", {}, el("div.top-inner", {},
    el("span.brand", {},
      el("img", { src: "console/logo.svg", alt: "", width: 28, height: 28 }), "Siren"),
    el("nav", { "aria-label": "Pages" }, Object.keys(PAGES).map((name) =>
      el("a", { href: `#${name}`, "aria-current": name === current ? "page" : null },
        capitalised(name)))),
    el("div.top-end", {},
      storedKey.get() && quietButton("Forget key", forgetKey),
      el(`span.health.${tone}`, { id: "health", role: "status" }, text))));
}

function view() {
  const [name, health, serving] = [currentPage(), watchHealth(), watchServing()];
  followHealth(health);
  document.title = `${capitalised(name)} · Siren`;
  const page = serving.data ? PAGES[name](serving.data) : el("div.heading", {}, failure(serving));
  return [
    header(name, healthMark(health, serving.data)),
    el("main", {}, lockView() ?? el("div", { key: name }, page), operationStatus()),
  ];
}

// The second half of a double click, or a held key, would press whatever has moved into place.
for (const type of ["click", "keydown"]) {
  addEventListener(type, (event) => {
    const isRepeat = event.detail > 1 || (event.repeat && event.key === "Enter");
    if (!isRepeat || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
addEventListener("hashchange", () => {
  closeLock();
  forgetFailure();
  redraw();
});
mount(() => sliding(() => render(document.getElementById("console"), watching(view))));
