// Numbers, times and long names as people read them.

const LOCALE = "en-GB";
const UNITS = [["year", 31_557_600], ["month", 2_629_800], ["day", 86_400], ["hour", 3600],
  ["minute", 60]];

export const number = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 3 }).format;
export const compact =
  new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat(LOCALE, { style: "percent" }).format;
export const rate = new Intl.NumberFormat(LOCALE,
  { style: "percent", maximumSignificantDigits: 3 }).format;
export const change = new Intl.NumberFormat(LOCALE,
  { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" }).format;
export const amount = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 2 }).format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const fullStop = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);
export const sentence = (text) => capitalised(fullStop(text));
export const sum = (values) => values.reduce((total, value) => total + value, 0);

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

/**
 * A function that cuts any of `texts` to about `length` characters. It keeps both ends and each
 * place where the text parts from another, so that no two look the same.
 */
export function shortener(texts, length) {
  const head = Math.floor(0.6 * length);
  const start = (letters) => letters.slice(0, head).join("");
  const alike = Map.groupBy([...new Set(texts)].map((text) => [...text]), start);
  return (text) => {
    const letters = [...text];
    if (letters.length <= length) return text;
    const partings = [...new Set(alike.get(start(letters))?.map((other) =>
      letters.findIndex((letter, at) => letter !== other[at])))];
    const isKept = (at) => at < head || at >= letters.length - length / 4 ||
      partings.some((parting) => Math.abs(at - parting) <= 2);
    return letters.map((letter, at) => {
      if (isKept(at)) return letter;
      return isKept(at - 1) ? "…" : "";
    }).join("");
  };
}

export const shorten = (text, length) => shortener([], length)(text);
