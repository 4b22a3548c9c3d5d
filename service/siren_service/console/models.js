// Models: the history of retrains, and an operator's say in which one serves.

import { api, latest, pause, report } from "./api.js";
import { legend } from "./charts.js";
import {
  button, byId, card, code, confirmed, el, emptyState, heading, notice, show,
} from "./dom.js";
import { historyLine, runCard } from "./runs.js";

const RUNS = { step: 25, most: 1000 };
const POLL_MILLISECONDS = { training: 1000, idle: 5000 };
const NO_ROLLBACK = { disabled: true, title: "There is no earlier model" };

let visit; // this page's signal, which ends the polling
let registry = null;
let limit = RUNS.step;
let selected = null;
let isBusy = false;

export async function openModels(signal) {
  visit = signal;
  await follow();
}

const isTraining = () => registry.runs.some((run) => run.outcome === "running");

const follow = latest(async (replaced) => {
  const signal = AbortSignal.any([replaced, visit]);
  for (;;) {
    const before = JSON.stringify(registry);
    registry = await api("models", { query: { limit }, signal });
    if (JSON.stringify(registry) !== before) draw();
    await pause(isTraining() ? POLL_MILLISECONDS.training : POLL_MILLISECONDS.idle, signal);
  }
});

/** Asks, posts, and shows the run that the answer is about. */
async function operate(path, question, bodyOf = () => ({})) {
  const form = !isBusy && await confirmed(...question);
  if (!form) return;
  show(byId("problem"));
  isBusy = true;
  draw();
  try {
    const answer = await api(`models/${path}`, { body: bodyOf(form) });
    selected = answer.version ?? answer.active;
  } catch (error) {
    report(error);
  }
  isBusy = false;
  draw();
  follow();
}

const retrain = () => operate("retrain", [
  "Train a new model?",
  registry.held
    ? "It learns from all stored ratings. It will be kept but not served, because of the hold."
    : "It learns from all stored ratings, and goes into service if it passes the quality gate.",
  "Start training",
  el("label.check", {}, el("input", { type: "checkbox", name: "force" }),
    "Train even if nothing has changed"),
], (form) => ({ force: form.has("force") }));

const rollBack = () => operate("rollback", [
  "Roll back to the previous model?",
  "It serves within seconds, and no retrain replaces it until you release the hold.",
  "Roll back",
]);

const release = () => operate("release", [
  "Release the hold?",
  "The active model serves on until the next retrain that passes the gate.",
  "Release",
]);

const activate = (run) => operate(`${encodeURIComponent(run.version)}/activate`, [
  run.outcome === "refused" ? "Overrule the gate?" : "Serve this model?",
  (run.outcome === "refused" ? `The gate refused this model: ${run.reason}. ` : "") +
    "It serves within seconds. If a newer model passed the gate, this one is then held.",
  "Activate",
]);

function select(version) {
  selected = version;
  draw();
  byId("models-page").querySelector(".registry > :last-child").scrollIntoView({ block: "nearest" });
}

function showOlder() {
  limit = Math.min(2 * limit, RUNS.most);
  follow();
}

// Not `disabled`, which would drop the keyboard's focus.
const action = (label, run, attributes) =>
  button(label, run, { "aria-disabled": String(isBusy), ...attributes });

function draw() {
  const { runs, active, held } = registry;
  const mayHaveOlder = runs.length === limit;
  const earlier = runs.slice(runs.findIndex((run) => run.version === active) + 1);
  const canRollBack =
    active && (mayHaveOlder || earlier.some((run) => run.has_served && run.has_bundle));
  show(byId("models-page"),
    heading("Models", "Every retrain, and how it compares with a plain trending list.",
      action("Roll back", rollBack, canRollBack ? {} : NO_ROLLBACK),
      action("Retrain", retrain, { class: "primary" })),
    el("div.stack", {},
      held && notice("warn", "The active model is held: retrains run, but do not replace it.",
        action("Release", release)),
      runs.length ? history(runs, active, mayHaveOlder) : el("section.card", {},
        emptyState("No model yet", ["Everyone gets the trending list. Once there are ratings, " +
          "press Retrain or run ", code("siren train"), "."]))));
}

function history(runs, active, mayHaveOlder) {
  const run = runs.find((each) => each.version === selected)
    ?? runs.find((each) => each.outcome !== "skipped") ?? runs[0];
  const scores = runs.flatMap(({ validation: v }) => (v ? [v.ndcg, v.trending_ndcg] : []));
  const view = { active, selected: run.version, best: Math.max(...scores) || 1, select };
  return el("div.registry", {},
    card("History", legend([["info", "Model"], ["plain", "Trending"]]),
      el("ol.runs", {}, runs.map((each) => historyLine(each, view))),
      mayHaveOlder && limit < RUNS.most && button("Show older", showOlder, { class: "quiet" })),
    runCard(run, active,
      run.has_bundle && run.version !== active && action("Activate", () => activate(run))));
}
