// Models: the history of retrains, and an operator's say in which one serves.

import { path } from "../core/api.js";
import { el } from "../core/dom.js";
import { fullStop, moment, sentence } from "../core/format.js";
import { watch } from "../core/live.js";
import { legend } from "../parts/charts.js";
import { action, confirmed, operate } from "../parts/operations.js";
import {
  card, code, emptyState, failure, heading, loading, notice, quietButton, stack,
} from "../parts/widgets.js";
import { historyLine, runCard } from "./run.js";

const RUNS = { first: 25, most: 1000 };
const NO_ROLLBACK = { disabled: true, title: "There is no earlier model" };

let limit = RUNS.first;
let selected = null;

export function modelsPage(serving) {
  const models = watch("models", "models", { query: { limit }, every: 2000 });
  const registry = models.latest;
  return [
    heading("Models", "Every retrain, and how it compares with a plain trending list.",
      registry && [
        action("Roll back", () => rollBack(registry.rollback_to),
          registry.rollback_to ? {} : NO_ROLLBACK),
        action("Retrain", () => retrain(registry), { class: "primary" }),
      ]),
    stack(failure(models), loading(models), registry && [
      registry.warnings.map((warning) => notice("warn", sentence(warning))),
      registry.held && notice("warn",
        "The active model is held: retrains run, but do not replace it.",
        action("Release", release)),
      registry.runs.length ? history(registry, serving) : el("section.card", {},
        emptyState("No model yet", ["Everyone gets the trending list. Once there are ratings or " +
          "events, press Retrain or run ", code("siren train"), "."])),
    ]),
  ];
}

function history(registry, serving) {
  const { runs: newest, active, active_run: activeRun } = registry;
  const isListed = !activeRun || newest.some((run) => run.version === active);
  const runs = isListed ? newest : [activeRun, ...newest];
  const run = runs.find((each) => each.version === selected)
    ?? runs.find((each) => each.outcome !== "skipped" && !each.arm) ?? runs[0];
  const scores = runs.flatMap(({ validation: v }) => (v ? [v.ndcg, v.trending_ndcg] : []));
  const status = { active, serving: serving.model_version };
  const view = { status, selected: run.version, best: Math.max(...scores) || 1, select };
  const canActivate = run.has_bundle && !run.arm && run.version !== active;
  return el("div.registry", {},
    card("History", legend([["info", "Model"], ["plain", "Trending"]]),
      el("ol.runs", {}, runs.map((each) => historyLine(each, view))),
      newest.length >= limit && limit < RUNS.most &&
        quietButton("Show older", () => (limit = Math.min(2 * limit, RUNS.most)))),
    runCard(run, status, canActivate && action("Activate", () => activate(run, registry.held))));
}

function select(version) {
  selected = version;
  document.querySelector(".registry > :last-child").scrollIntoView({ block: "nearest" });
}

const showRun = (answer) => (selected = answer.version ?? answer.active);
const named = (run) => [`the model of ${moment(run.started_at)}, `, code(run.version)];

async function retrain({ held }) {
  const form = await confirmed("Train a new model?",
    `It learns from all stored ratings and events. ${held
      ? "It will be kept but not served, because of the hold."
      : "It goes into service if it passes the quality gate."}`,
    "Start training",
    el("label.check", {}, el("input", { type: "checkbox", name: "force" }),
      "Train even if nothing has changed"));
  if (!form) return;
  const body = { force: form.has("force") };
  operate("Starting the retrain", "models/retrain", { body }, showRun);
}

async function rollBack(run) {
  const text = ["This goes back to ", named(run), ". It serves within seconds, and no retrain " +
    "replaces it until you release the hold."];
  if (!await confirmed("Roll back?", text, "Roll back")) return;
  operate("Rolling back", "models/rollback", { body: { to: run.version } }, showRun);
}

async function release() {
  const text = "The active model serves on until the next retrain that passes the gate.";
  if (await confirmed("Release the hold?", text, "Release")) operate("Releasing", "models/release");
}

async function activate(run, isHeld) {
  const isRefused = run.outcome === "refused";
  const text = [
    isRefused && `The gate refused it: ${fullStop(run.reason)} `,
    "Within seconds, lists come from ", named(run), ". ",
    run.would_hold && "It is then held: no retrain replaces it until you release the hold.",
    !run.would_hold && isHeld && "This ends the hold: the next retrain can replace it.",
  ];
  const title = isRefused ? "Overrule the gate?" : "Serve this model?";
  if (!await confirmed(title, text, "Activate")) return;
  operate("Activating", path`models/${run.version}/activate`, {}, showRun);
}
