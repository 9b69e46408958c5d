import { call } from "./client";
import { ask, chip, chips } from "./dialog";
import { h } from "./dom";
import { moment, ordered } from "./format";
import { choice, empty, note, panel, pill } from "./parts";

/** @typedef {import("./client").Switch} Switch */

/** @param {Switch} chosen @param {string} state @param {import("./client").View} view */
function set(chosen, state, { switches, fleet }) {
  const others = switches.filter((s) => s !== chosen && s.may_set);
  const where = fleet ? "on every node" : "on this node";
  ask({
    title: state === "auto" ? `Set ${chosen.name} to auto` : `Turn ${chosen.name} ${state}`,
    effect: state === "auto" ? `Its conditions and schedule decide again, ${where}.` : `It holds ${where}, through reloads and restarts.`,
    verb: state === "auto" ? "Set to auto" : `Turn ${state}`,
    timed: state !== "auto",
    fields: others.length > 0 && chips("Together with", others.map(({ name }) => chip("checkbox", name, `with ${name}`, name))),
    send: ({ for: duration, reason, ...more }) =>
      call("PATCH", "switches", Object.fromEntries([chosen.name, ...Object.values(more)].map((name) => [name, { state, for: duration, reason }]))),
  });
}

/** @param {Switch} s @returns {string[]} */
const triggers = ({ when = [], from, until }) => [...when, from ? `from ${moment(from)}` : "", until ? `until ${moment(until)}` : ""].filter(Boolean);

/** @param {import("./client").View} view @returns {Element} */
export function switches(view) {
  const on = view.switches.filter((s) => s.on).length;
  if (view.switches.length === 0) return panel("switches", "Switches", "", empty("The configuration declares no switch."));
  return panel("switches", "Switches", `${on} of ${view.switches.length} on`, view.switches.map((s) =>
    h(s.on ? "div.item.lit" : "div.item", { "data-name": s.name },
      h("div.text", {},
        h("div.title", {}, h("b", {}, s.name), pill(s.on ? "warn" : "plain", s.on ? "on" : "off"), triggers(s).map((text) => h("code", {}, text))),
        s.description && h("div", {}, s.description),
        note(s.order ? `Set ${ordered(s.order, view.now)}` : `Since ${moment(s.since)}: ${s.cause}`)),
      choice(s.name, ["auto", "on", "off"], s.state, s.may_set, (state) => set(s, state, view)))));
}
