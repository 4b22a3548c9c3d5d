// Results: which lists were shown, and the events and value that are credited to them.

import { el } from "../core/dom.js";
import { amount, capitalised, counted, day, number, rate, sum } from "../core/format.js";
import { watch } from "../core/live.js";
import { DATE, byPeriod } from "../parts/buckets.js";
import { barChart, ranking } from "../parts/charts.js";
import {
  aside, card, choicesOf, code, emptyState, failure, field, figure, heading, hint, link, loading,
  muted, notice, select, stack,
} from "../parts/widgets.js";

const DAY = 86_400_000;
const DEFAULT_DAYS = "30"; // the server's
const PERIODS = [7, 30, 90, 365].map((days) => [String(days), `Last ${days} days`]);
const allEvents = ({ events }) => sum(Object.values(events));
const MEASURES = {
  ":events": { label: "Credited events", of: allEvents },
  ":value": { label: "Credited value", of: ({ value }) => value, isMoney: true },
  ":lists": { label: "Lists", of: ({ lists }) => lists, isExposure: true },
  ":items": { label: "Items shown", of: (row) => row.items_shown, isExposure: true },
};

let today = Date.now(); // once the server has said, in its time zone
const choices = { days: DEFAULT_DAYS, placement: "", model: "", measure: ":events" };
const seen = { placement: new Set(), model: new Set() }; // a filtered answer lacks the others

/** The measure's name is one of MEASURES, or a kind of event. */
const measureOf = (name) => (Object.hasOwn(MEASURES, name) ? MEASURES[name] : {
  label: `${capitalised(name)} events`,
  of: ({ events }) => (Object.hasOwn(events, name) ? events[name] : 0),
});

export function resultsPage() {
  const { days, placement, model } = choices;
  const from = days !== DEFAULT_DAYS &&
    new Date(today - (days - 1) * DAY).toISOString().slice(0, 10);
  const query = Object.entries({ from, placement, model }).filter(([, value]) => value);
  const results = watch("results", "results", { query, isCostly: true });
  const report = results.data;
  if (report) today = Date.parse(report.to);
  const kinds = Object.keys(results.latest?.total.events ?? {});
  return [
    heading("Results", "How many lists were shown, and what people did next."),
    stack(
      el("div.fields", {},
        field("Period", select(choices, "days", PERIODS)),
        field("Placement", filter("placement", report)),
        field("Model", filter("model", report)),
        field("Measure", select(choices, "measure",
          [...Object.keys(MEASURES), ...kinds].map((name) => [name, measureOf(name).label])))),
      failure(results),
      loading(results),
      report && [notices(report), report.total.lists ? charts(report) : nothingYet()]),
  ];
}

function filter(name, report) {
  for (const row of report?.[`by_${name}`] ?? []) if (row[name]) seen[name].add(row[name]);
  return select(choices, name, [["", "All"], ...choicesOf([...seen[name]].sort())]);
}

const notices = ({ simulated, logging, dropped }) => [
  simulated && notice("warn", [el("strong", {}, "Simulated traffic. "),
    "These figures include made-up visits, so they say nothing about real people."]),
  !logging && notice("warn", ["Lists are not being logged, because ", code("SIREN_IMPRESSIONS"),
    " is off."]),
  dropped > 0 && notice("warn", `The log lost ${counted(dropped, "list")}, so the counts are low.`),
];

const nothingYet = () => el("section.card", {}, emptyState("No lists in this period",
  "Each list that your site asks for is counted here. The console's own lists never are."));

function charts(report) {
  const { total } = report;
  const measure = measureOf(choices.measure);
  const { unit, bars } = byPeriod(report.by_day.map((row) => [row.day, measure.of(row)]));
  const perList = (value) => `${amount((100 * value) / total.lists)} per 100 lists`;
  return [
    el("dl.figures.cards", {},
      figure("Lists", number(total.lists), `${counted(total.items_shown, "item")} shown`),
      figure("Credited events", number(allEvents(total)), perList(allEvents(total))),
      figure("Credited value", amount(total.value), perList(total.value)),
      figure("Catalogue shown", rate(total.catalogue_share),
        counted(total.distinct_items, "different item")),
      figure("New items", rate(total.new_item_share), "of the items shown")),
    el("div.pair", {},
      card(`By ${unit}`, aside(`${day(report.from, DATE)} to ${day(report.to, DATE)}`),
        barChart(bars, { columns: [`${capitalised(unit)} starting`, measure.label] })),
      byPosition(report.by_position, measure.isExposure ? MEASURES[":events"] : measure)),
    el("div.columns", {},
      byKind(total),
      breakdown(report, "placement", "No placement", measure),
      breakdown(report, "model", "No model", measure),
      breakdown(report, "source", "Other", measure)),
    hint("An event is credited to the list that it names, or else to the latest list that showed ",
      `the user that item within ${counted(report.attribution_hours, "hour")}. Some of those `,
      "events would have happened anyway: to measure what the lists add, run an ",
      link("experiments", "experiment"), "."),
  ];
}

function byPosition(rows, { label, of, isMoney }) {
  const bars = rows.map((row) => ({
    name: number(row.position),
    short: number(row.position),
    parts: { info: of(row) / (row.items_shown || 1) },
  }));
  const about = `${label} per item shown`;
  return card("By position", aside(about),
    barChart(bars, { columns: ["Position", about], format: isMoney ? number : rate, named: true }));
}

function byKind({ events, value_by_event: values }) {
  const rows = Object.entries(events).map(([kind, value]) => ({
    name: capitalised(kind),
    value,
    text: number(value),
    detail: Object.hasOwn(values, kind) && `Worth ${amount(values[kind])}`,
  }));
  return card("By kind", aside("Credited events"),
    rows.length ? ranking(rows) : muted("None yet."));
}

function breakdown(report, name, none, { label, of, isExposure }) {
  const rows = report[`by_${name}`].map((row) => ({
    name: row[name] ?? none,
    value: of(row),
    text: amount(of(row)),
    detail: !isExposure && row.lists > 0 &&
      `${amount((100 * of(row)) / row.lists)} per 100 lists, of ${number(row.lists)}`,
  }));
  return card(`By ${name}`, aside(label), ranking(rows));
}
