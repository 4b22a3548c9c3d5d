// Overview: what the store holds, and how the service is doing.

import { el } from "../core/dom.js";
import {
  againstTrending, capitalised, counted, duration, number, percent, secondsSince, sentence, sum,
} from "../core/format.js";
import { watch } from "../core/live.js";
import { watchHealth } from "../core/service.js";
import { byPeriod, byValue } from "../parts/buckets.js";
import { barChart, ranking } from "../parts/charts.js";
import { SENTIMENTS, toneOf } from "../parts/events.js";
import {
  aside, badge, card, code, emptyState, fact, failure, figure, heading, link, loading, muted,
  noFeedbackYet, notice, stack,
} from "../parts/widgets.js";

export function overviewPage({ event_kinds: kinds }) {
  const overview = watch("overview", "overview", { isCostly: true });
  const counts = overview.data;
  return [
    heading("Overview", "What the store holds, and how the service is doing."),
    stack(failure(overview), loading(overview, "Counting…"),
      counts && [
        counts.warnings.map((warning) => notice("warn", sentence(warning))),
        totals(counts),
        counts.ratings > 0 && el("div.pair", {},
          overTime("Ratings", counts.ratings, counts.ratings_by_day), distribution(counts)),
        counts.events > 0 && el("div.pair", {},
          overTime("Events", counts.events, counts.events_by_day), byKind(counts, kinds)),
        !counts.ratings && !counts.events && el("section.card", {}, noFeedbackYet()),
      ],
      healthCard(watchHealth(), counts?.model)),
  ];
}

const total = (pairs) => sum(pairs.map(([, count]) => count));

function totals({ users, items, ratings, events, model, distribution: values, ...rest }) {
  const noun = (ratings && events && "ratings and events") || (events ? "events" : "ratings");
  const each = (count) =>
    count > 0 && `${number(Math.round((ratings + events) / count))} ${noun} each, on average`;
  const likes = total(values.filter((_, at) => rest.sentiments[at] === "like"));
  return el("dl.figures.cards", {},
    figure("Users", number(users), each(users)),
    figure("Items", number(items), each(items)),
    (ratings > 0 || !events) && figure("Ratings", number(ratings),
      rest.sentiments.length > 0 && `${percent(likes / ratings)} are likes`),
    events > 0 &&
      figure("Events", number(events), `of ${counted(rest.events_by_kind.length, "kind")}`),
    model
      ? figure("Model age", duration(secondsSince(model.started_at)),
        `${number(rest.ratings_since_model)} new ${noun} since`)
      : figure("Model age", "No model", link("models", "Train the first one")));
}

function overTime(name, count, days) {
  const title = `${name} over time`;
  if (!days.length) {
    return card(title, null, emptyState(`These ${name.toLowerCase()} have no dates`,
      "Import a file with a timestamp column to see them here. What is posted is always dated."));
  }
  const { unit, bars } = byPeriod(days);
  const undated = count - total(days);
  return card(title, aside(`By ${unit}`, undated > 0 && `, without ${number(undated)} undated`),
    barChart(bars, { columns: [`${capitalised(unit)} starting`, name] }));
}

function distribution({ distribution: values, sentiments, scale }) {
  const entries = values.map((pair, at) => [...pair, SENTIMENTS[sentiments[at]]]);
  const keys = Object.entries(SENTIMENTS).filter(([name]) => sentiments.includes(name))
    .map(([name, tone]) => [tone, capitalised(name)]);
  const about = scale
    ? `${number(scale.low)} to ${number(scale.high)}, a like above ${number(scale.like_above)}`
    : "Scale unknown";
  return card("Rating distribution", aside(about),
    barChart(byValue(entries, scale), { columns: ["Rating", "Ratings"], keys, named: true }));
}

const byKind = ({ events_by_kind: pairs }, kinds) =>
  card("Events by kind", null, ranking(pairs.map(([kind, value]) => (
    { name: capitalised(kind), value, text: number(value), tone: toneOf(kind, kinds) }))));

function healthCard({ data, error }, model) {
  const line = (name, mark, ...text) => fact(name, [mark, muted(text)]);
  if (error) {
    return card("Health", null,
      el("dl", {}, line("Service", badge("bad", "Down"), sentence(error.message))));
  }
  if (!data) return null;
  const { database, redis, model_version: version } = data;
  const state = (isUp) => (isUp ? badge("good", "Up") : badge("bad", "Down"));
  const validation = model?.version === version && model?.validation;
  return card("Health", null, el("dl", {},
    line("Database", state(database), database
      ? "It holds the ratings, the events, the catalogue and the model history."
      : "Writes are refused, and lists are marked as degraded."),
    redis === null
      ? line("Redis", badge("plain", "Not used"), "Each worker keeps a cache of its own.")
      : line("Redis", state(redis), "The shared cache. Lists are the same without it."),
    version
      ? line("Model", badge("good", "Serving"), code(version),
        validation && ` scores ${againstTrending(validation)} trending on held-out data.`)
      : line("Model", badge("warn", "None"), "Everyone gets the trending list.")));
}
