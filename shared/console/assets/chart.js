// @ts-check
// Draws a grouped result as bars, with the node's margins as whiskers.
import { html, shorten, svg } from "./dom.js";

/** @typedef {{label: string, value: number}} Bar */
/** @typedef {{label: string, size: number}} Margin */

const maxBars = 30;

/** @param {unknown} value @returns {value is Record<string, any>} */
const isObject = value => typeof value === "object" && value !== null;

/**
 * Finds the series in {group: n}, {group: {field: n}}, [[group, n]] or [{name: group, field: n}].
 * @param {unknown} result @returns {Map<string, Bar[]>}
 */
function seriesOf(result) {
  /** @type {Map<string, Bar[]>} */
  const series = new Map();
  if (!isObject(result)) return series;
  const groups = Object.entries(result);
  if (groups.length === 1) return seriesOf(groups[0][1]);
  for (const [key, group] of groups) {
    let label = key;
    let fields = isObject(group) ? Object.entries(group) : [["", group]];
    if (Array.isArray(result)) {
      const name = fields.find(([, value]) => typeof value === "string") ?? fields[0];
      if (!name) continue;
      label = String(name[1]);
      fields = fields.filter(field => field !== name).map(([field, value]) => [Array.isArray(group) && group.length === 2 ? "" : field, value]);
    }
    for (const [field, value] of fields) {
      if (typeof value !== "number") continue;
      if (!series.has(field)) series.set(field, []);
      series.get(field)?.push({ label, value });
    }
  }
  return new Map([...series].filter(([, bars]) => bars.length > 1));
}

/** Reads lines such as "line 2: sum of age ±1,200, as a mean ±0.4 to ±0.9". @param {string[]} lines @returns {Margin[]} */
function marginsOf(lines) {
  const figure = String.raw`\d(?:[\d,.]*\d)?(?:e[+-]\d+)?`;
  const pattern = new RegExp(`(±${figure} to )?±(${figure})`, "g");
  return lines.flatMap(line =>
    [...line.matchAll(pattern)].map(([, from, size], index) => ({
      label: `${line.split(" ±")[0]}${index ? ", as a mean" : ""} ±${size}${from ? " at most" : ""}`,
      size: Number(size.replaceAll(",", "")),
    })));
}

/** @param {Bar[]} bars @param {number} margin @param {number} width */
function draw(bars, margin, width) {
  const rowHeight = 26;
  const left = Math.min(width * 0.32, (Math.max(...bars.map(bar => bar.label.length)) + 2) * 8);
  const right = width - (margin ? 120 : 80);
  const low = Math.min(0, ...bars.map(bar => bar.value - margin));
  const high = Math.max(0, ...bars.map(bar => bar.value + margin));
  const x = (/** @type {number} */ value) => left + ((value - low) / (high - low || 1)) * (right - left);
  const format = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 }).format;
  const height = bars.length * rowHeight;

  const rows = bars.map(({ label, value }, index) => {
    const y = (index + 0.5) * rowHeight;
    const text = format(value) + (margin ? ` ±${format(margin)}` : "");
    const row = svg("g", {},
      svg("title", {}, `${label}: ${text}`),
      svg("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, shorten(label, Math.floor(left / 8))),
      svg("rect", { class: "bar", x: x(Math.min(0, value)), y: y - 9, width: Math.abs(x(value) - x(0)), height: 18, rx: 2 }),
      svg("text", { class: "muted", x: width, y: y + 4, "text-anchor": "end" }, text));
    if (margin) row.append(svg("path", { class: "whisker", d: `M${x(value - margin)} ${y - 5}v10m0 -5H${x(value + margin)}m0 -5v10` }));
    return row;
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Bar chart of the result" },
    svg("line", { class: "axis", x1: x(0), x2: x(0), y1: 0, y2: height }), ...rows);
}

/**
 * Returns a chart of the result, or null if it is not grouped.
 * @param {unknown} result @param {string[]} marginLines
 */
export function chart(result, marginLines) {
  const series = [...seriesOf(result)];
  if (series.length === 0) return null;
  const margins = marginsOf(marginLines);
  const field = html("select", { id: "field" }, ...series.map(([name]) => html("option", {}, name)));
  const whiskers = html("select", { id: "whiskers" }, html("option", {}, "none: choose the figure that the bars show"),
    ...margins.map(margin => html("option", {}, margin.label)));

  // A margin belongs to an aggregate that the program read, not to a figure that it
  // returned. So it is chosen unasked only for whole numbers from a lone count.
  if (series.length === 1 && margins.length === 1 && /(^|: )count ±/.test(margins[0].label) &&
    series[0][1].every(bar => Number.isInteger(bar.value))) whiskers.selectedIndex = 1;

  const plot = html("p", { id: "chart" });
  function redraw() {
    const bars = series[field.selectedIndex][1];
    plot.replaceChildren(draw(bars.slice(0, maxBars), margins[whiskers.selectedIndex - 1]?.size ?? 0, plot.clientWidth || 600));
    if (bars.length > maxBars) plot.append(`The first ${maxBars} of ${bars.length} groups.`);
  }
  whiskers.onchange = redraw;
  field.onchange = () => {
    whiskers.selectedIndex = 0;
    redraw();
  };
  redraw();
  new ResizeObserver(redraw).observe(plot);

  const controls = html("div", { class: "row" });
  if (series.length > 1) controls.append(html("label", {}, "Bars", field));
  if (margins.length > 0) controls.append(html("label", {}, "95% margin, if the program returns this figure unscaled", whiskers));
  return html("div", {}, plot, controls);
}
