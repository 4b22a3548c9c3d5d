// Numbers and times as people read them.

const LOCALE = "en-GB";
const UNITS = [["year", 31_557_600], ["month", 2_629_800], ["day", 86_400], ["hour", 3600],
  ["minute", 60]];

export const number = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 3 }).format;
export const compact =
  new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat(LOCALE, { style: "percent" }).format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const moment = (time) =>
  new Date(time).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });

/** The store counts days in UTC. */
export const day = (time, parts) =>
  new Date(time).toLocaleDateString(LOCALE, { ...parts, timeZone: "UTC" });

/** In the largest unit that fits, rounded down. */
export function duration(seconds) {
  const [unit, size] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["second", 1];
  return counted(Math.floor(Math.max(seconds, 0) / size), unit);
}

export const secondsSince = (time) => (Date.now() - new Date(time)) / 1000;

export function againstTrending({ ndcg, trending_ndcg: trending }) {
  return trending ? `${(ndcg / trending).toFixed(2)}×` : "–";
}
