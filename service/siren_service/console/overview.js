// Overview: what the store holds, and how the service is doing.

import { api, latest } from "./api.js";
import { byPeriod, byValue } from "./buckets.js";
import { barChart } from "./charts.js";
import {
  badge, button, byId, card, code, el, emptyState, figure, heading, muted, noRatingsYet, notice,
  show,
} from "./dom.js";
import {
  againstTrending, counted, duration, moment, number, percent, secondsSince, sentence,
} from "./format.js";

let counts = null; // kept between visits, because counting reads every rating

export async function openOverview() {
  await load(!counts);
}

const load = latest(async (signal, recount) => {
  if (recount) {
    draw("Counting the ratings…");
    counts = { ...(await api("overview", { signal })), at: Date.now() };
  }
  const health = await api("health/ready", { signal });
  draw(`Counted on ${moment(counts.at)}.`, health);
});

function draw(summary, health) {
  const isStale = health && health.model_version !== (counts.model?.version ?? null);
  show(byId("overview-page"),
    heading("Overview", summary, button("Count again", () => load(true))),
    counts && el("div.stack", { "aria-busy": String(!health) },
      isStale && notice("info", "The model in service is not the one counted here. Count again."),
      counts.warnings.map((warning) => notice("warn", sentence(warning))),
      totals(counts),
      counts.ratings
        ? el("div.pair", {}, overTime(counts), distribution(counts))
        : el("section.card", {}, noRatingsYet()),
      health && healthCard(health, counts)));
}

const sum = (pairs) => pairs.reduce((total, [, count]) => total + count, 0);

function totals({ users, items, ratings, model, ratings_since_model: fresh, ...rest }) {
  const each = (count) =>
    count > 0 && `${counted(Math.round(ratings / count), "rating")} each, on average`;
  const likes = rest.scale && sum(rest.distribution.filter(([r]) => r > rest.scale.like_above));
  return el("dl.figures.cards", {},
    figure("Users", number(users), each(users)),
    figure("Items", number(items), each(items)),
    figure("Ratings", number(ratings), ratings > 0 && rest.scale && `${percent(likes / ratings)} are likes`),
    model
      ? figure("Model age", duration(secondsSince(model.started_at)), `${counted(fresh, "rating")} since`)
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
    options.legend = [["bad", "Dislikes"], ["good", "Likes"]];
    options.divider =
      [bars.filter((bar) => bar.tone === "bad").length, `Like above ${number(scale.like_above)}`];
  }
  const aside = scale ? `Scale ${number(scale.low)} to ${number(scale.high)}` : "Scale unknown";
  return card("Rating distribution", el("span.muted.small", {}, aside), barChart(bars, options));
}

function healthCard({ database, redis, model_version: version }, { model }) {
  const state = (isUp) => (isUp ? badge("good", "Up") : badge("bad", "Down"));
  const validation = model?.version === version && model?.validation;
  const line = (name, mark, ...text) =>
    el("div.fact", {}, el("dt", {}, name), el("dd", {}, mark, muted(text)));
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
