// What became of the requests, and why.

import { stacked } from "./chart";
import { again, h } from "./dom";
import { clock, percent, rate, sum } from "./format";
import { choice, empty, note, panel } from "./parts";

/** @typedef {import("./client").View} View */

/** @type {import("./client").Result[]} */
const results = ["served", "cached", "degraded", "refused", "failed"];
const stopped = /** @type {const} */ (["degraded", "refused", "failed"]);

/** @type {Record<string, number>} */
const spans = { "1 min": 60, "5 min": 300 };
let span = "1 min";

/** @type {number | undefined} The slot under the pointer. */
let cursor;

/** @param {View} view @returns {Element} */
export function tiles({ node, nodes }) {
  const total = sum(Object.values(node.rates));
  const up = nodes.filter((n) => n.up);
  return h("div.tiles", {}, results.map((result) => h(`div.tile.${result}`, {},
    h("span.key", {}, result),
    h("b", {}, rate(node.rates[result]), h("small", {}, "/s")),
    note([
      h("span", {}, percent(total && node.rates[result] / total)),
      up.length > 1 && h("span", {}, `fleet ${rate(sum(up.map((n) => n.rates[result])))}/s`),
    ]))));
}

/** @param {import("./client").Second[]} seconds @param {import("./chart").Series[]} series @param {number} now @returns {import("./dom").Child} */
function chart(seconds, series, now) {
  const slots = spans[span];
  const end = seconds.length > 0 ? Date.parse(seconds[seconds.length - 1].time) : now;
  const at = (cursor ?? slots - 1) - (slots - seconds.length);
  /** @param {number} [slot] */
  const point = (slot) => {
    cursor = slot;
    again("draw");
  };
  return [
    stacked(series, { slots, cursor, point, labels: [1, 0.5, 0].map((back) => clock(end - back * slots * 1000)) }),
    h("div.legend", {},
      series.map(({ name, values }) => h(`span.key.${name}`, {}, name.replace("_", " "), h("b", {}, rate(values[at] ?? 0)))),
      cursor !== undefined && seconds[at] && h("span.note", {}, `at ${clock(seconds[at].time)}`)),
  ];
}

/** @param {View} view @returns {Element} */
export function traffic({ seconds: all, node, now }) {
  const seconds = all.slice(-spans[span]);
  const byResult = results.map((name) => ({
    name,
    values: seconds.map(({ [name]: n = 0 }) => (typeof n === "number" ? n : sum(Object.values(n)))),
  }));
  const reasons = new Set(seconds.flatMap((second) => stopped.flatMap((result) => Object.keys(second[result] ?? {}))));
  const byReason = [...reasons].sort().map((name) => ({
    name,
    values: seconds.map((second) => sum(stopped.map((result) => second[result]?.[name] ?? 0))),
  }));
  const spanChoice = choice("Span", Object.keys(spans), span, true, (chosen) => {
    span = chosen;
    again("draw");
  });
  return h("div.row.wide-left", {},
    panel("traffic", "Traffic", [`Requests a second on ${node.name}`, spanChoice], chart(seconds, byResult, now)),
    panel("reasons", "Why", "Degraded, refused or failed",
      reasons.size > 0 ? chart(seconds, byReason, now) : empty(`Nothing has stopped a request in this time.`)));
}
