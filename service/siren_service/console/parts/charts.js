// Charts. Marks are placed in percentages, so they fit any width with no redraw.

import { el } from "../core/dom.js";
import { compact, number, sum } from "../core/format.js";
import { table } from "./widgets.js";

const X_LABELS = 5;
const NAMED_BARS = 12; // up to this many, each bar can have its own label

/** A round step that splits `span` into at most `parts`. */
export function roundStep(span, parts) {
  const power = 10 ** Math.floor(Math.log10(span / parts));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power * parts >= span);
}

function axis(highest, leastStep = 0) {
  const step = Math.max(roundStep(highest || 1, 5), leastStep);
  const steps = Math.max(Math.ceil(highest / step), 1);
  return { top: steps * step, ticks: Array.from({ length: steps + 1 }, (_, at) => at * step) };
}

const share = (part, whole) => `${(100 * part) / whole}%`;

/** `keys` are [tone, text]. */
export const legend = (keys) =>
  el("p.legend", {}, keys.map(([tone, text]) => el(`span.${tone}`, {}, text)));

/** A bar that fills `fraction` of its place. */
export const meter = (tone, fraction) =>
  el(`span.meter.${tone}`, { "--x": share(Math.max(fraction || 0, 0), 1) });

/** `labels` are [position from 0 to 1, text]. `rows` repeat the figures, under `columns`. */
function frame({ top, ticks }, marks, labels, { columns, rows, keys, tick = compact }) {
  return el("div.chart", {},
    el("div.plot", { "aria-hidden": true },
      ticks.map((value) =>
        el("div.tick", { "--y": share(value, top) }, el("span", {}, tick(value)))),
      marks,
      labels.map(([x, text]) =>
        el("span.x-label", { class: text.length > 6 && "long", "--x": share(x, 1) }, text))),
    keys && legend(keys),
    el("details", {}, el("summary", {}, "Show the figures"), table(columns[1], columns, rows)));
}

/**
 * A bar has a `name`, a `short` name and `parts`, which give a height for each tone.
 * `format` writes a height that is not a count.
 */
export function barChart(bars, { columns, keys, format, named = false }) {
  const heights = bars.map(({ parts }) => sum(Object.values(parts)));
  const scale = axis(Math.max(0, ...heights), heights.every(Number.isInteger) ? 1 : 0);
  const rows = bars.map(({ name }, at) => [name, (format ?? number)(heights[at])]);
  const marks = el("div.bars", {}, bars.map(({ parts }, at) =>
    el("div.slot", { title: rows[at].join(": ") }, Object.entries(parts).map(([tone, height]) =>
      height > 0 && el(`div.bar.${tone}`, { "--y": share(height, scale.top) })))));
  const isBrief = bars.every(({ short }) => short.length <= 4);
  const most = named && isBrief ? NAMED_BARS : X_LABELS - 1;
  const every = Math.ceil(bars.length / most);
  const labels = bars.map((bar, at) => [(at + 0.5) / bars.length, bar.short])
    .filter((_, at) => at % every === Math.floor((every - 1) / 2));
  return frame(scale, marks, labels, { columns, rows, keys, tick: format });
}

/** `points` are [x, y] by rising x. `baseline` is a level to compare them with. */
export function lineChart(points, baseline, { columns, keys }) {
  const scale = axis(Math.max(baseline, ...points.map(([, y]) => y)));
  const right = points.at(-1)[0] || 1;
  const height = (y) => 100 - (100 * y) / scale.top;
  const corners = points.map(([x, y]) => `${(100 * x) / right},${height(y)}`);
  const area = `${(100 * points[0][0]) / right},100 ${corners.join(" ")} 100,100`;
  const marks = [
    el("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      el("polygon.area", { points: area }),
      el("path.baseline", { d: `M0 ${height(baseline)}h100` }),
      el("polyline.curve", { points: corners.join(" ") })),
    points.map(([x, y]) => el("div.dot", {
      title: `${columns[0]} ${number(x)}: ${y.toFixed(4)}`,
      "--x": share(x, right),
      "--y": share(y, scale.top),
    })),
  ];
  const step = Math.max(roundStep(right, X_LABELS), 1);
  const labels = Array.from({ length: Math.floor(right / step) + 1 }, (_, at) =>
    [(at * step) / right, number(at * step)]);
  const rows = points.map(([x, y]) => [number(x), y.toFixed(4)]);
  return frame(scale, marks, labels, { columns, rows, keys });
}

/** Bars that lie down, the longest first. A row has a `name`, a `value` and its `text`. */
export function ranking(rows) {
  const sorted = rows.toSorted((a, b) => b.value - a.value);
  return el("ul.lying", {}, sorted.map(({ name, value, text, detail, tone = "info" }) =>
    el("li", {}, el("span", {}, name), el("strong", {}, text),
      meter(tone, value / sorted[0].value), detail && el("span.muted.small", {}, detail))));
}

/** An interval around 0, on an axis from -reach to reach. A null `high` has no bound. */
export function interval({ estimate, low, high }, reach) {
  const at = (value) => share(Math.min(Math.max(value, -reach), reach) + reach, 2 * reach);
  const upper = high ?? Infinity;
  const tone = (low > 0 && "good") || (upper < 0 && "bad") || "plain";
  return el(`div.interval.${tone}`, { "aria-hidden": true },
    el("span.span", { "--x": at(low), "--to": at(upper) }),
    estimate !== null && el("span.dot", { "--x": at(estimate), "--y": "50%" }));
}
