// Counts, gathered into few enough bars to draw.

import { day, number } from "../core/format.js";
import { roundStep } from "./charts.js";

const DAY = 86_400_000;
const MOST_PERIODS = 120;
const MOST_VALUES = 25;
const RATING_STEPS = [1, 0.5, 0.25, 0.1];
export const DATE = { day: "numeric", month: "short", year: "numeric" };
const MONTH = { month: "short", year: "numeric" };

const months = (size) => ({
  of: (date) => Math.floor((12 * date.getUTCFullYear() + date.getUTCMonth()) / size),
  start: (index) => Date.UTC(Math.floor((index * size) / 12), (index * size) % 12),
});
// 1970 began on a Thursday, three days into its week.
const days = (size, lead) => ({
  of: (date) => Math.floor((date / DAY + lead) / size),
  start: (index) => (index * size - lead) * DAY,
});
const PERIODS = [
  { unit: "day", ...days(1, 0), parts: DATE, short: { day: "numeric", month: "short" } },
  { unit: "week", ...days(7, 3), parts: DATE, short: MONTH },
  { unit: "month", ...months(1), parts: MONTH, short: MONTH },
  { unit: "quarter", ...months(3), parts: MONTH, short: MONTH },
  { unit: "year", ...months(12), parts: { year: "numeric" }, short: { year: "numeric" } },
];

/** [index, parts] for each index from `first` to `last`, from [value, count, tone] entries. */
function gather(entries, indexOf, first, last) {
  const [from, to] = [indexOf(first), indexOf(last)];
  const bars = Array.from({ length: to - from + 1 }, (_, at) => [from + at, {}]);
  for (const [value, count, tone = "info"] of entries) {
    const [, parts] = bars[indexOf(value) - from];
    parts[tone] = (parts[tone] ?? 0) + count;
  }
  return bars;
}

/** Ascending [day, count] pairs, by the shortest period that fits. */
export function byPeriod(byDay) {
  const dated = byDay.map(([date, count]) => [new Date(date), count]);
  const [first, last] = [dated[0][0], dated.at(-1)[0]];
  const fits = ({ of }) => of(last) - of(first) < MOST_PERIODS;
  const { unit, of, start, parts: long, short } = PERIODS.find(fits) ?? PERIODS.at(-1);
  const bars = gather(dated, of, first, last).map(([index, parts]) => (
    { name: day(start(index), long), short: day(start(index), short), parts }));
  return { unit, bars };
}

/** Every value of the scale, at the coarsest step that holds those in use. */
function valuesOf({ low, high }, used) {
  const within = [high, ...used.filter((value) => value >= low && value <= high)];
  const step = RATING_STEPS.find((size) => within.every((value) =>
    Math.abs((value - low) / size - Math.round((value - low) / size)) < 1e-6));
  const steps = Math.round((high - low) / step);
  if (!(steps < MOST_VALUES)) return null;
  return Array.from({ length: steps + 1 }, (_, at) => Number((low + at * step).toFixed(6)));
}

/** Ascending [rating, count, tone] entries: a bar for each value, or for each range of many. */
export function byValue(entries, scale) {
  const used = entries.map(([value]) => value);
  const possible = scale ? valuesOf(scale, used) : [];
  const values = [...new Set([...used, ...(possible ?? [scale.low, scale.high])])]
    .sort((a, b) => a - b);
  const [first, last] = [values[0], values.at(-1)];
  if (possible && values.length <= MOST_VALUES) {
    return gather(entries, (value) => values.indexOf(value), first, last).map(([at, parts]) => (
      { name: number(values[at]), short: number(values[at]), parts }));
  }
  const step = roundStep(last - first, MOST_VALUES);
  return gather(entries, (value) => Math.ceil(value / step), first, last).map(([at, parts]) => {
    const name = `Above ${number((at - 1) * step)}, up to ${number(at * step)}`;
    return { name, short: `≤ ${number(at * step)}`, parts };
  });
}
