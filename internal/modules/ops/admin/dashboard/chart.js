// Charts are SVG that stretches to fit. Their labels are HTML, which does not.

import { h } from "./dom";
import { short, sum } from "./format";

/** @typedef {{name: string, values: number[]}} Series Its name picks its colour. */

/** @param {number} n @returns {number} The next round number whose half is round too. */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return power * ((power > 1 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8]).find((step) => step * power >= Math.max(n, 2)) ?? 10);
}

/** The last value is at the right edge. @param {number[]} values @param {number} slots @param {number} top @returns {string[]} */
const points = (values, slots, top) => values.map((value, i) => `${slots - values.length + i},${(100 - (100 * value) / top).toFixed(1)}`);

/** @param {string} name @param {number} slots @param {import("./dom").Children} shapes @returns {Element} */
const canvas = (name, slots, ...shapes) => h(name, { viewBox: `0 0 ${slots - 1} 100`, preserveAspectRatio: "none", "aria-hidden": "true" }, shapes);

/**
 * Areas, one on another.
 * @param {Series[]} series
 * @param {{slots: number, labels: string[], cursor?: number, point: (slot?: number) => void}} axis
 * @returns {Element}
 */
export function stacked(series, { slots, labels, cursor, point }) {
  const length = series[0]?.values.length ?? 0;
  const level = (/** @type {number} */ n) => Array.from({ length }, (_, i) => sum(series.slice(0, n).map((s) => s.values[i])));
  const top = ceiling(Math.max(0, ...level(series.length)));
  const areas = series.map(({ name, values }, n) => {
    const [below, above] = [points(level(n), slots, top), points(level(n + 1), slots, top)];
    // The outline leaves out where the series is zero, or it would cover the one below.
    const outline = above.map((at, i) => (i > 0 && values[i] + values[i - 1] > 0 ? "L" : "M") + at).join("");
    return length > 1 && [h(`path.area.${name}`, { d: `M${above.join("L")}L${below.reverse().join("L")}Z` }), h(`path.line.${name}`, { d: outline })];
  });
  /** @param {PointerEvent & {currentTarget: Element}} event */
  const onpointermove = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(Math.round(((clientX - left) / width) * (slots - 1)));
  };
  return h("div.chart", {},
    h("div.y", {}, [top, top / 2, 0].map((value) => h("span", {}, short(value)))),
    h("div.plot", { onpointermove, onpointerleave: () => point() }, canvas("svg", slots,
      [0, 50, 100].map((y) => h("line.grid", { x1: 0, x2: slots - 1, y1: y, y2: y })),
      areas,
      cursor !== undefined && h("line.cursor", { x1: cursor, x2: cursor, y1: 0, y2: 100 }))),
    h("div.x", {}, labels.map((label) => h("span", {}, label))));
}

/** Lines on one scale, the first of them filled. @param {Series[]} series @returns {Element} */
export function spark(...series) {
  const slots = Math.max(series[0].values.length, 2);
  const top = 1.15 * Math.max(...series.flatMap((s) => s.values)) || 1;
  return canvas("svg.spark", slots, series.map(({ name, values }, n) => {
    const d = `M${points(values.length > 1 ? values : [values[0], values[0]], slots, top).join("L")}`;
    return [n === 0 && h(`path.area.${name}`, { d: `${d}V100H0Z` }), h(`path.line.${name}`, { d })];
  }));
}
