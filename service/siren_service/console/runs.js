// One training run: as a line of the history, and in full.

import { lineChart } from "./charts.js";
import { badge, card, code, el, fact, figure, muted, notice } from "./dom.js";
import { againstTrending, counted, duration, moment, sentence } from "./format.js";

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
};

const outcomeBadge = (run, active) =>
  (run.version === active ? badge("good", "Active") : badge(...OUTCOMES[run.outcome]));

/** `best` is the highest nDCG in the history, which fills the bar. */
export function historyLine(run, { active, selected, best, select }) {
  const { validation } = run;
  const meter = (tone, value) => el(`span.meter.${tone}`, { "--x": `${(100 * value) / best}%` });
  return el("li", {}, el("button.run", {
    type: "button",
    "data-key": run.version,
    "aria-current": String(run.version === selected),
    onclick: () => select(run.version),
  },
  el("span.run-head", {}, el("strong", {}, moment(run.started_at)),
    el("span.muted.small", {}, run.recipe), outcomeBadge(run, active)),
  validation && el("span.versus", {},
    el("span.meters", {}, meter("info", validation.ndcg), meter("plain", validation.trending_ndcg)),
    el("span.small", {}, `${againstTrending(validation)} trending`)),
  run.outcome !== "published" && run.reason && el("span.muted.small", {}, sentence(run.reason))));
}

function verdict({ outcome, reason }) {
  if (outcome === "running") {
    return notice("info", "Training. Lists are served as before until it has passed the gate.",
      el("progress", { "aria-label": "Training" }));
  }
  const [tone, word] = OUTCOMES[outcome];
  const text = [el("strong", {}, `${word}: `), reason, reason.endsWith(".") ? "" : "."];
  return notice(outcome === "published" ? "good" : tone, text);
}

function accuracy(validation) {
  const { ndcg, trending_ndcg: trending, standard_error: error, curve, users } = validation;
  const lead = `${ndcg < trending ? "−" : "+"}${Math.abs(ndcg - trending).toFixed(4)}`;
  return [
    el("dl.figures", {},
      figure("nDCG@10", ndcg.toFixed(4), `for ${counted(users, "user")}`),
      figure("Trending", trending.toFixed(4), "for the same users"),
      figure("Lift", againstTrending(validation), `${lead}, standard error ${error.toFixed(4)}`)),
    curve.length > 0 && [
      el("h3", {}, "Training curve: nDCG@10 by epoch"),
      lineChart(curve.map(([epoch, , value]) => [epoch, value]), trending, {
        columns: ["Epoch", "nDCG@10"],
        keys: [["info", "Model"], ["plain", "Trending"]],
      }),
    ],
    el("p.muted.small", {}, "nDCG@10 runs from 0 to 1, and is higher the nearer the top of their ",
      "list users find their held-out likes. It was measured on ",
      validation.by_time ? "the newest" : "randomly chosen",
      " ratings, before the model learnt from them."),
  ];
}

export function runCard(run, active, action) {
  const { counts, validation } = run;
  return card(`Run of ${moment(run.started_at)}`, [outcomeBadge(run, active), action],
    verdict(run),
    validation ? accuracy(validation) : counts && muted("Too few ratings to measure its accuracy."),
    el("dl", {},
      fact("Version", code(run.version)),
      fact("Recipe", run.recipe),
      fact("Learnt from", counts && `${counted(counts.ratings, "rating")} of ` +
        `${counted(counts.items, "item")} by ${counted(counts.users, "user")}`),
      fact("Started by", TRIGGERS[run.trigger] ?? `the scheduler (${run.trigger})`),
      fact("Took", run.seconds !== null && duration(run.seconds)),
      fact("Files", counts && !run.has_bundle && "pruned, so it cannot be activated")));
}
