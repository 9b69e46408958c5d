import { h } from "./dom";
import { lasting, moment, percent, rate, sum } from "./format";
import { bar, note, panel, pill, table } from "./parts";

/** @param {number} share @returns {import("./dom").Child} */
const usage = (share) => [percent(share), bar(share, share > 0.8 ? "bad" : "plain")];

/** @param {import("./client").View} view @returns {Element} */
export function nodes({ nodes: all, fleet, now }) {
  const summary = fleet ? `${all.filter((n) => n.up).length} of ${all.length} up` : "Not in a fleet";
  return panel("nodes", "Nodes", summary, table(["Node", ">Requests /s", ">Stopped", ">CPU", ">Memory", "Switches on"], all.map((n) => {
    const total = sum(Object.values(n.rates));
    const name = [
      h("div.title", {}, h("b", {}, n.name), pill(n.up ? "good" : "bad", n.up ? "up" : "down"), n.self && all.length > 1 && pill("plain", "this one")),
      note(`${n.version} · ${n.up ? `running for ${lasting(Math.max((now - Date.parse(n.started)) / 1000, 1))}` : `last heard at ${moment(n.seen)}`}`),
    ];
    if (!n.up) return [name, "–", "–", "–", "–", "–"];
    return [name, rate(total), percent(total && 1 - (n.rates.served + n.rates.cached) / total), usage(n.cpu), usage(n.memory), n.switches_on?.join(", ") ?? "–"];
  })));
}
