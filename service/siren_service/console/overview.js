// Overview: what the store holds, and how the service is doing.

import { api, latest } from "./api.js";
import { byPeriod, byValue } from "./buckets.js";
import { barChart } from "./charts.js";
import {
  badge, button, byId, card, code, el, emptyState, fact, figure, heading, muted, noRatingsYet,
  notice, show,
} from "./dom.js";
import {
  againstTrending, counted, duration, moment, number, percent, secondsSince, sentence,
} from "./format.js";

// Counting reads every rating, so a count is reused for this many times as long as it took.
const REUSE = 50;

let counts = null;

export async function openOverview() {
  await load(!counts || Date.now() > counts.reusableUntil);
}

const load = latest(async (signal, recount) => {
  show(byId("problem"));
  const health = await api("health/ready", { signal });
  if (recount && health.database) {
    draw(health, true);
    const started = Date.now();
    try {
      const answer = await api("overview", { signal });
      const at = Date.now();
      counts = { ...answer, at, reusableUntil: at + REUSE * (at - started) };
    } finally {
      if (!signal.aborted) draw(health, false);
    }
  } else draw(health, false);
});

function draw(health, isCounting) {
  const summary = counts ? `Counted on ${moment(counts.at)}.` : "The store could not be counted.";
  const isStale = counts && health.model_version !== (counts.model?.version ?? null);
  show(byId("overview-page"),
    heading("Overview", isCounting ? "Counting the ratings…" : summary,
      button("Count again", () => load(true))),
    el("div.stack", { "aria-busy": String(isCounting) },
      isStale && !isCounting &&
        notice("info", "The model in service is not the one counted here. Count again."),
      counts && [
        counts.warnings.map((warning) => notice("warn", sentence(warning))),
        totals(counts),
        counts.ratings
          ? el("div.pair", {}, overTime(counts), distribution(counts))
          : el("section.card", {}, noRatingsYet()),
      ],
      healthCard(health, counts?.model)));
}

const sum = (pairs) => pairs.reduce((total, [, count]) => total + count, 0);

function totals({ users, items, ratings, scale, distribution: values, model, ...rest }) {
  const each = (count) =>
    count > 0 && `${counted(Math.round(ratings / count), "rating")} each, on average`;
  const likes = scale && sum(values.filter(([value]) => value > scale.like_above));
  return el("dl.figures.cards", {},
    figure("Users", number(users), each(users)),
    figure("Items", number(items), each(items)),
    figure("Ratings", number(ratings),
      ratings > 0 && scale && `${percent(likes / ratings)} are likes`),
    model
      ? figure("Model age", duration(secondsSince(model.started_at)),
        `${counted(rest.ratings_since_model, "new rating")} since`)
      : figure("Model age", "No model", el("a", { href: "#models" }, "Train the first one")));
}

function overTime({ ratings, ratings_by_day: days }) {
  if (!days.length) {
    return card("Ratings over time", null, emptyState("These ratings have no dates",
      "Import a file with a timestamp column to see them here. Posted ratings are always dated."));
  }
  const { unit, bars } = byPeriod(days);
  const undated = ratings - sum(days);
  const aside = `By ${unit}${undated > 0 ? `, without ${number(undated)} undated` : ""}`;
  return card("Ratings over time", el("span.muted.small", {}, aside),
    barChart(bars, { columns: [`${sentence(unit)} starting`, "Ratings"] }));
}

function distribution({ distribution: values, scale }) {
  const bars = byValue(values, scale);
  const options = { columns: ["Rating", "Ratings"], named: true };
  if (scale) {
    options.keys = [["bad", "Dislikes"], ["good", "Likes"]];
    options.divider =
      [bars.filter((bar) => bar.tone === "bad").length, `Like above ${number(scale.like_above)}`];
  }
  const aside = scale ? `Scale ${number(scale.low)} to ${number(scale.high)}` : "Scale unknown";
  return card("Rating distribution", el("span.muted.small", {}, aside), barChart(bars, options));
}

function healthCard({ database, redis, model_version: version }, model) {
  const state = (isUp) => (isUp ? badge("good", "Up") : badge("bad", "Down"));
  const validation = model?.version === version && model?.validation;
  const line = (name, mark, ...text) => fact(name, [mark, muted(text)]);
  return card("Health", null, el("dl", {},
    line("Database", state(database), database
      ? "It holds the ratings, the catalogue and the model history."
      : "Writes are refused, and lists are marked as degraded."),
    redis === null
      ? line("Redis", badge("plain", "Not used"), "Each worker keeps a cache of its own.")
      : line("Redis", state(redis), "The shared cache. Lists are the same without it."),
    version
      ? line("Model", badge("good", "Serving"), code(version),
        validation && ` scores ${againstTrending(validation)} trending on held-out ratings.`)
      : line("Model", badge("warn", "None"), "Everyone gets the trending list.")));
}
