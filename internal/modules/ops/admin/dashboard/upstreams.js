import { spark } from "./chart";
import { call } from "./client";
import { ask } from "./dialog";
import { h } from "./dom";
import { count, lasting, ordered, percent } from "./format";
import { choice, empty, figure, note, panel, pill } from "./parts";

/** @typedef {import("./client").Upstream} Upstream */

const readingsKept = 60;

/** @type {Map<string, Upstream[]>} By node and name, since a balancer may send each request to another node. */
const pasts = new Map();

/** @param {import("./client").View} view */
export function rememberUpstreams({ node, upstreams }) {
  for (const u of upstreams) {
    const key = `${node.name} ${u.name}`;
    pasts.set(key, [...(pasts.get(key) ?? []), u].slice(-readingsKept));
  }
}

/** @type {Record<string, [title: string, effect: string]>} */
const forcings = {
  open: ["Hold open", "Requests that are not critical stop going to the upstream."],
  closed: ["Hold closed", "Requests go to the upstream, however it answers."],
  auto: ["Release", "The breaker decides for itself again."],
};

/** @param {string} name @param {string} state */
function force(name, state) {
  const [verb, effect] = forcings[state];
  ask({
    title: `The breaker of ${name}`, effect, verb, timed: state !== "auto",
    send: (terms) => call("PUT", `upstreams/${encodeURIComponent(name)}/breaker`, { state, ...terms }),
  });
}

/** @param {Upstream} u @returns {Element[]} */
function health({ breaker, degraded }) {
  const state = breaker ? pill(breaker === "closed" ? "good" : breaker === "open" ? "bad" : "warn", `breaker ${breaker}`) : pill("plain", "no breaker");
  return degraded && (breaker ?? "closed") === "closed" ? [state, pill("warn", "shedding")] : [state];
}

/** @param {Upstream} u @param {import("./client").View} view @returns {Element} */
function upstream(u, { node, role, now }) {
  const past = pasts.get(`${node.name} ${u.name}`) ?? [u];
  const share = (/** @type {"errors" | "timeouts" | "retries" | "shed"} */ name) => figure(name, percent(u.recent[name]), u.recent[name] > 0.05 ? "bad" : "plain");
  return h("div.item", { "data-name": u.name },
    h("div.text", {}, h("div.title", {}, h("b", {}, u.name), health(u)), u.order && note(`Held ${u.order.value} ${ordered(u.order, now)}`)),
    u.breaker && choice(`The breaker of ${u.name}`, Object.keys(forcings).sort(), u.order?.value ?? "auto", role === "admin", (state) => force(u.name, state)),
    h("div.trends", {},
      h("div", {}, figure(u.limit > 0 ? "in flight / limit" : "in flight", u.limit > 0 ? `${count(u.inflight)} / ${count(u.limit)}` : count(u.inflight)),
        spark({ name: "served", values: past.map((p) => p.inflight) }, ...(u.limit > 0 ? [{ name: "bound", values: past.map((p) => p.limit) }] : []))),
      h("div", {}, figure("p99 latency", lasting(u.recent.p99)), spark({ name: "latency", values: past.map((p) => p.recent.p99) }))),
    h("div.figures", {}, figure("calls", count(u.recent.calls)), figure("queued", count(u.queued)), share("errors"), share("timeouts"), share("retries"), share("shed")));
}

/** @param {import("./client").View} view @returns {Element} */
export const upstreams = (view) => panel("upstreams", "Upstreams", "The last ten seconds",
  view.upstreams.length > 0 ? view.upstreams.map((u) => upstream(u, view)) : empty("The configuration has no upstream block."));
