// Experiments: how each arm does, and stopping one or adopting its winner.

import { path } from "../core/api.js";
import { el } from "../core/dom.js";
import { amount, change, counted, moment, percent, rate, sentence } from "../core/format.js";
import { watch } from "../core/live.js";
import { interval } from "../parts/charts.js";
import { asAdmin } from "../parts/lock.js";
import { action, confirmed, operate } from "../parts/operations.js";
import {
  aside, badge, button, card, emptyState, failure, heading, hint, loading, muted, notice, stack,
} from "../parts/widgets.js";
import { METRICS, experimentForm, goalLabel, newExperiment } from "./experiment_form.js";

const STATUSES = {
  preparing: ["info", "Training its models"],
  running: ["good", "Running"],
  stopped: ["plain", "Stopped"],
  adopted: ["plain", "Adopted"],
};
const VERDICTS = { winner: "good", sample_ratio_mismatch: "bad" };
const WIDEST_AXIS = 2; // a lift of 200%

let planned = null; // what the form holds, while it is open

export function experimentsPage({ event_kinds: kinds }) {
  const found = watch("experiments", "experiments", { isCostly: true });
  const experiments = found.data?.experiments;
  return [
    heading("Experiments", "Split users between arms, and see which lists earn more.",
      button("New experiment", asAdmin(() => (planned ??= newExperiment())), { class: "primary" })),
    stack(failure(found), loading(found),
      planned && experimentForm(planned, kinds, () => (planned = null)),
      experiments?.map(experimentCard),
      experiments?.length === 0 && !planned && el("section.card", {},
        emptyState("No experiments yet",
          "A good first one compares personal lists with trending, to see what they add."))),
  ];
}

function experimentCard(experiment) {
  const { name, status, arms, winner, adopted } = experiment;
  const isOn = status === "running" || status === "preparing";
  const winning = arms.find((arm) => arm.name === winner);
  const bounds = arms.flatMap(({ lift }) => (lift ? [lift.low, lift.high ?? WIDEST_AXIS] : []));
  const reach = Math.min(1.1 * Math.max(0.01, ...bounds.map(Math.abs)), WIDEST_AXIS);
  const buttons = el("div.actions", {},
    action(isOn ? "Stop" : "Delete", asAdmin(() => (isOn ? stop(name) : remove(experiment)))),
    winner && !adopted &&
      action("Adopt the winner", asAdmin(() => adopt(name, winning)), { class: "primary" }));
  const simulated = experiment.simulated && badge("warn", "Simulated traffic");
  return el("div", { key: name }, card(name, [badge(...STATUSES[status]), simulated, buttons],
    muted(summary(experiment)),
    notice(VERDICTS[experiment.verdict] ?? "info", sentence(experiment.message)),
    experiment.warnings.map((warning) => notice("warn", sentence(warning))),
    el("ul.arms", {}, arms.map((arm, at) => armRow(arm, at === 0, experiment, reach))),
    hint(`A bar is the lift's ${percent(experiment.confidence)} interval, and the upright line is `,
      "no change. The interval stays valid however often you look.")));
}

function summary({ goal, metric, placement, started_at: started, stopped_at: stopped }) {
  return [
    `Goal: ${goalLabel(goal)}, as ${METRICS[metric].toLowerCase()}. `,
    placement ? `On the placement ${placement}. ` : "On all personal lists. ",
    started && `From ${moment(started)}${stopped ? ` to ${moment(stopped)}` : ""}.`,
  ];
}

function differences({ source, placement, recipe, options }) {
  const parts = [source === "trending" && "the trending list",
    placement && `the placement ${placement}`, recipe && `the ${recipe} recipe`, ...options ?? []];
  return parts.filter(Boolean).join(", ") || "the usual lists";
}

function liftText({ estimate, low, high }) {
  const range = high === null ? `${change(low)} or more` : `${change(low)} to ${change(high)}`;
  return [estimate !== null && el("strong", {}, change(estimate)), " ", aside(range)];
}

function armRow(arm, isControl, { name, metric, status, winner, adopted }, reach) {
  const format = metric === "conversion" ? rate : amount;
  return el("li.arm", { key: arm.name },
    el("div", {},
      el("p.line", {}, el("strong", {}, arm.name),
        arm.name === winner && badge("good", "Winner"),
        arm.name === adopted && badge("info", "Adopted"),
        !winner && !adopted && status !== "preparing" &&
          action("Adopt", asAdmin(() => adopt(name, arm)),
            { class: "quiet", "aria-label": `Adopt ${arm.name}` })),
      hint(`${percent(arm.share)} of users get ${differences(arm)}`)),
    el("div", {}, el("strong", {}, arm.rate === null ? "–" : format(arm.rate)),
      hint(counted(arm.users, "user"))),
    el("div.lift", {}, arm.lift
      ? [el("p", {}, liftText(arm.lift)), interval(arm.lift, reach)]
      : muted(isControl ? "The control" : "Too early for a lift")));
}

async function stop(name) {
  const text = "Everyone gets the usual lists again. The figures stay, but it cannot be resumed.";
  if (!await confirmed(`Stop ${name}?`, text, "Stop")) return;
  operate("Stopping the experiment", path`experiments/${name}/stop`);
}

async function adopt(name, arm) {
  const text = `This ends ${name}, and all its users get ${differences(arm)}.`;
  if (!await confirmed(`Adopt ${arm.name}?`, text, "Adopt")) return;
  operate("Adopting the winner", path`experiments/${name}/adopt`, { body: { arm: arm.name } });
}

async function remove({ name, adopted, placement }) {
  const text = ["Its figures are lost for good.", adopted && !placement &&
    " Lists also stop using the adopted arm's source and placement."];
  if (!await confirmed(`Delete ${name}?`, text, "Delete")) return;
  operate("Deleting the experiment", path`experiments/${name}`, { method: "DELETE" });
}
