// Bar and line charts. Marks are placed in percentages, so they fit any width with no redraw.

import { el, svg } from "./dom.js";
import { compact, number } from "./format.js";

const X_LABELS = 5;
const NAMED_BARS = 12; // up to this many, each bar has its own label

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

/** `labels` are [position from 0 to 1, text]. `rows` repeat the figures, under `columns`. */
function frame({ top, ticks }, marks, labels, { columns, rows, keys }) {
  const cells = (tag, values) => el("tr", {}, values.map((value) => el(tag, {}, value)));
  return el("div.chart", {},
    el("div.plot", { "aria-hidden": "true" },
      ticks.map((tick) =>
        el("div.tick", { "--y": share(tick, top) }, el("span", {}, compact(tick)))),
      marks,
      labels.map(([x, text]) => el("span.x-label", { "--x": share(x, 1) }, text))),
    keys && legend(keys),
    el("details", {}, el("summary", {}, "Show the figures"),
      el("div.scrolling", { tabindex: 0 },
        el("table", {}, el("thead", {}, cells("th", columns)),
          el("tbody", {}, rows.map((row) => cells("td", row)))))));
}

/** Bars have a `name`, a `short` name, a `count` and maybe a `tone`. `divider` is [bars, text]. */
export function barChart(bars, { columns, keys, divider, named = false }) {
  const scale = axis(Math.max(...bars.map((bar) => bar.count)), 1);
  const marks = el("div.bars", {}, bars.map(({ name, count, tone = "info" }) =>
    el("div.slot", { title: `${name}: ${number(count)}` },
      count > 0 && el(`div.bar.${tone}`, { "--y": share(count, scale.top) }))));
  const every = named && bars.length <= NAMED_BARS ? 1 : Math.ceil(bars.length / (X_LABELS - 1));
  const labels = bars.map((bar, at) => [(at + 0.5) / bars.length, bar.short])
    .filter((_, at) => at % every === Math.floor((every - 1) / 2));
  const line = divider &&
    el("div.divider", { "--x": share(divider[0], bars.length) }, el("span", {}, divider[1]));
  const rows = bars.map((bar) => [bar.name, number(bar.count)]);
  return frame(scale, [marks, line], labels, { columns, rows, keys });
}

/** `points` are [x, y] by rising x. `baseline` is a level to compare them with. */
export function lineChart(points, baseline, { columns, keys }) {
  const scale = axis(Math.max(baseline, ...points.map(([, y]) => y)));
  const right = points.at(-1)[0] || 1;
  const height = (y) => 100 - (100 * y) / scale.top;
  const corners = points.map(([x, y]) => `${(100 * x) / right},${height(y)}`);
  const area = `${(100 * points[0][0]) / right},100 ${corners.join(" ")} 100,100`;
  const marks = [
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon", { class: "area", points: area }),
      svg("path", { class: "baseline", d: `M0 ${height(baseline)}h100` }),
      svg("polyline", { class: "curve", points: corners.join(" ") })),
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
