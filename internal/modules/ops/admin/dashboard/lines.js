// Request queues and waiting rooms.

import { call } from "./client";
import { ask, field, toast } from "./dialog";
import { h } from "./dom";
import { count, lasting, moment, ordered, rate } from "./format";
import { bar, button, figure, note, panel, pill, table } from "./parts";

/**
 * @typedef {import("./client").View} View
 * @typedef {import("./client").Queue} Queue
 * @typedef {import("./client").Room} Room
 */

/** @param {"queues" | "rooms"} kind @param {string} name @returns {string} */
const pathOf = (kind, name) => `${kind}/${encodeURIComponent(name)}`;

const whilePaused = {
  queues: "Nothing is delivered. Requests are still taken, until the queue is full.",
  rooms: "Nobody more is let in. Those inside stay, and those who wait keep their places.",
};

/** @param {"queues" | "rooms"} kind @param {Queue | Room} line @returns {Element} */
function pauseButton(kind, { name, state }) {
  const pausing = state === "running";
  const verb = pausing ? "Pause" : "Resume";
  return button(verb, () => ask({
    title: `${verb} ${name}`, verb, timed: pausing, effect: pausing ? whilePaused[kind] : "The line moves again.",
    send: (terms) => call("PUT", pathOf(kind, name), { state: pausing ? "paused" : "running", ...terms }),
  }));
}

/** @param {Queue | Room} line @param {import("./dom").Child} detail @param {number} now @returns {Element} */
const heading = ({ name, state, order }, detail, now) => h("div.text", {},
  h("div.title", {}, h("b", {}, name), pill(state === "running" ? "good" : "warn", state)), detail, order && note(`Paused ${ordered(order, now)}`));

/** @param {Queue} queue @param {"Retry" | "Drop"} verb */
async function settleParked({ name }, verb) {
  /** @type {{parked: import("./client").Parked[]} | void} */
  const list = await call("GET", `${pathOf("queues", name)}/parked?limit=50`).catch((error) => toast(error.message, true));
  if (!list) return;
  ask({
    title: `${verb} the parked requests of ${name}`, verb, grave: verb === "Drop",
    effect: verb === "Drop" ? "They will never be delivered. This cannot be undone." : "They go back in line, with all their tries.",
    fields: [
      table(["Id", "Request", "Since", "Cause"], list.parked.map((p) => [h("code", {}, p.id), [`${p.method} ${p.path}`, p.key && note(`key ${p.key}`)], moment(p.enqueued), p.cause])),
      field("Which", "id", { placeholder: "An id, or “all”", required: true }),
    ],
    send: ({ id, reason }) => call("POST", `${pathOf("queues", name)}/${verb.toLowerCase()}`, id === "all" ? { all: true, reason } : { id, reason }),
  });
}

/** @param {Queue} q @param {View} view @returns {Element} */
const queue = (q, { role, now }) => h("div.item", { "data-name": q.name },
  heading(q, note(`Delivers to ${q.upstream}`), now),
  role === "admin" && h("div.actions", {},
    q.parked > 0 && [button("Retry", () => settleParked(q, "Retry")), button("Drop", () => settleParked(q, "Drop"))], pauseButton("queues", q)),
  h("div.figures", {},
    figure("depth", count(q.depth)), figure("oldest", lasting(q.age)), figure("in /s", rate(q.rates.enqueued)),
    figure("out /s", rate(q.rates.delivered)), figure("parked", count(q.parked), q.parked > 0 ? "bad" : "plain")));

/** @param {Room} room */
const resize = ({ name, active }) => ask({
  title: `Resize ${name}`, verb: "Resize", timed: true, effect: "“auto” returns it to the configuration's.",
  fields: field("How many may be inside", "active", { placeholder: active, required: true }),
  send: (values) => call("PUT", pathOf("rooms", name), values),
});

/** @param {Room} r @param {View} view @returns {Element} */
const room = (r, { role, now }) => h("div.item", { "data-name": r.name },
  heading(r, [
    r.opens && Date.parse(r.opens) > now && note(`Opens at ${moment(r.opens)}`),
    note(r.active_order ? `Resized ${ordered(r.active_order, now)}` : r.auto ? "As many as the upstream bears" : "A fixed number of places"),
  ], now),
  role === "admin" && h("div.actions", {}, button("Resize", () => resize(r)), pauseButton("rooms", r)),
  h("div.figures", {},
    figure("inside", [`${count(r.inside)} / ${count(r.active)}`, bar(r.inside / r.active, "plain")]), figure("waiting", count(r.waiting)),
    figure("expected wait", lasting(r.wait)), figure("admitted /s", rate(r.rate))));

/** @param {View} view @returns {import("./dom").Child} */
export const lines = (view) => view.queues.length + view.rooms.length > 0 && h("div.row", {},
  view.queues.length > 0 && panel("queues", "Queues", "", view.queues.map((q) => queue(q, view))),
  view.rooms.length > 0 && panel("rooms", "Waiting rooms", "", view.rooms.map((r) => room(r, view))));
