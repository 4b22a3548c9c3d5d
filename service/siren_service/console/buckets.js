// Overview's counts, gathered into few enough bars to draw.

import { roundStep } from "./charts.js";
import { day, number } from "./format.js";

const DAY = 86_400_000;
const MOST_PERIODS = 120;
const MOST_VALUES = 21;
const DATE = { day: "numeric", month: "short", year: "numeric" };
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

/** Totals of ascending [value, count] pairs for each index from first to last, gaps included. */
function gather(pairs, indexOf) {
  const first = indexOf(pairs[0][0]);
  const totals = Array(indexOf(pairs.at(-1)[0]) - first + 1).fill(0);
  for (const [value, count] of pairs) totals[indexOf(value) - first] += count;
  return totals.map((count, at) => [first + at, count]);
}

/** By the shortest period that fits. */
export function byPeriod(ratingsByDay) {
  const dated = ratingsByDay.map(([date, count]) => [new Date(date), count]);
  const fits = ({ of }) => of(dated.at(-1)[0]) - of(dated[0][0]) < MOST_PERIODS;
  const { unit, of, start, parts, short } = PERIODS.find(fits) ?? PERIODS.at(-1);
  const bars = gather(dated, of).map(([index, count]) => (
    { name: day(start(index), parts), short: day(start(index), short), count }));
  return { unit, bars };
}

/** A bar for each rating, or for each range of continuous ones. None straddles the threshold. */
export function byValue(distribution, scale) {
  const tone = (value) => (scale ? (value > scale.like_above ? "good" : "bad") : "info");
  if (distribution.length <= MOST_VALUES) {
    return distribution.map(([value, count]) => (
      { name: number(value), short: number(value), count, tone: tone(value) }));
  }
  const step = roundStep(distribution.at(-1)[0] - distribution[0][0], MOST_VALUES);
  const origin = scale?.like_above ?? 0;
  return gather(distribution, (value) => Math.ceil((value - origin) / step)).map(([at, count]) => {
    const upper = origin + at * step;
    const name = `Above ${number(upper - step)}, up to ${number(upper)}`;
    return { name, short: `≤ ${number(upper)}`, count, tone: tone(upper) };
  });
}
