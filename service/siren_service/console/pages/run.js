// One training run: as a line of the history, and in full.

import { el } from "../core/dom.js";
import {
  againstTrending, capitalised, counted, duration, fullStop, moment, shorten,
} from "../core/format.js";
import { lineChart, meter } from "../parts/charts.js";
import { aside, badge, card, code, fact, figure, hint, muted, notice } from "../parts/widgets.js";

const OUTCOMES = {
  running: ["info", "Training"],
  published: ["plain", "Published"],
  held: ["warn", "Held back"],
  refused: ["bad", "Refused"],
  skipped: ["plain", "Skipped"],
  failed: ["bad", "Failed"],
};
const TRIGGERS = {
  api: "the API or this console",
  command: "the command line",
  schedule: "the schedule",
  experiment: "an experiment",
};

/** `active` is the version that should serve, and `serving` the one that does. */
function badges(run, { active, serving }) {
  const overruled = run.overruled && badge("warn", "Overruled");
  if (run.version === active) {
    return [overruled,
      active === serving ? badge("good", "Active") : badge("warn", "Active, not loaded")];
  }
  if (run.version === serving) return [overruled, badge("warn", "Still serving")];
  if (run.rolled_back) return [overruled, badge("plain", "Rolled back")];
  return overruled || badge(...OUTCOMES[run.outcome]);
}

/** `best` is the highest nDCG in the history, which fills the bar. */
export function historyLine(run, { status, selected, best, select }) {
  const { validation } = run;
  return el("li", { key: run.version }, el("button.run", {
    type: "button",
    "aria-current": run.version === selected,
    onclick: () => select(run.version),
  },
  el("span.run-head", {}, el("strong", {}, moment(run.started_at)),
    aside(run.recipe), el("span.badges", {}, badges(run, status))),
  run.arm && aside(`For the experiment arm ${run.arm}`),
  validation && el("span.versus", {},
    el("span.meters", {},
      meter("info", validation.ndcg / best), meter("plain", validation.trending_ndcg / best)),
    el("span.small", {}, `${againstTrending(validation)} trending`)),
  run.outcome !== "published" && run.reason && aside(capitalised(shorten(run.reason, 160)))));
}

function verdict({ outcome, reason, overruled }) {
  if (outcome === "running") {
    return notice("info", "Training. Lists are served as before until it has passed the gate.",
      el("progress", { "aria-label": "Training" }));
  }
  const [tone, word] = overruled ? ["warn", "Overruled"] : OUTCOMES[outcome];
  const lead = overruled && outcome === "refused" &&
    "an operator activated this model after the gate refused it: ";
  return notice(outcome === "published" && !overruled ? "good" : tone,
    [el("strong", {}, `${word}: `), lead, fullStop(reason)]);
}

const REPLAY = "This is a replay of the next item: the newest likes or events were held back " +
  "from training, and each had to be found from what came before it.";
const RANDOM = "Likes or events were hidden at random and had to be found again. That is easier " +
  "than finding the next item, which the live recipe is measured on when the data have dates.";

function accuracy(validation) {
  const { ndcg, trending_ndcg: trending, standard_error: error, curve, users } = validation;
  const lead = `${ndcg < trending ? "−" : "+"}${Math.abs(ndcg - trending).toFixed(4)}`;
  return [
    el("dl.figures", {},
      figure("nDCG@10", ndcg.toFixed(4), `for ${counted(users, "user")}`),
      figure("Trending", trending.toFixed(4), "for the same users"),
      figure("Lift", againstTrending(validation), `${lead}, standard error ${error.toFixed(4)}`)),
    hint("nDCG@10 runs from 0 to 1, and is higher the nearer the top of the list the right item ",
      "stands. ", validation.by_time ? REPLAY : RANDOM),
    curve.length > 0 && [
      el("h3", {}, "Training curve: nDCG@10 by epoch"),
      lineChart(curve.map(([epoch, , value]) => [epoch, value]), trending, {
        columns: ["Epoch", "nDCG@10"],
        keys: [["info", "Model"], ["plain", "Trending"]],
      }),
      hint("The curve differs from the figure above. It is measured during training, on a sample ",
        "of the users, before popularity, recency and dislikes are weighed in."),
    ],
  ];
}

function learntFrom({ ratings, events, items, users }) {
  const parts = [ratings > 0 && counted(ratings, "rating"), events > 0 && counted(events, "event")];
  return `${parts.filter(Boolean).join(" and ")} of ${counted(users, "user")}, ` +
    `on ${counted(items, "item")}`;
}

export function runCard(run, status, action) {
  const { counts, validation } = run;
  return card(`Run of ${moment(run.started_at)}`, [badges(run, status), action],
    verdict(run),
    validation ? accuracy(validation) : counts && muted("Too little data to measure its accuracy."),
    el("dl", {},
      fact("Version", code(run.version)),
      fact("Recipe", run.recipe),
      fact("Experiment", run.arm),
      fact("Learnt from", counts && learntFrom(counts)),
      fact("Started by", TRIGGERS[run.trigger] ?? `the scheduler (${run.trigger})`),
      fact("Took", run.seconds !== null && duration(run.seconds)),
      fact("Files", counts && !run.has_bundle && "pruned, so it cannot be activated")));
}
