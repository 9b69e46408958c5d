import { call } from "./client";
import { ask, chip, chips, field } from "./dialog";
import { h } from "./dom";
import { count, ordered, percent } from "./format";
import { bar, button, empty, note, panel, table } from "./parts";

/** @typedef {import("./client").Limit} Limit */

const changeable = /** @type {const} */ (["rate", "capacity", "max"]);
const keysShown = 6;

/** @param {Limit} zone @param {string} [key] */
function change(zone, key) {
  ask({
    title: `Change ${zone.name}`, verb: "Change", timed: true,
    effect: "What you leave empty stays as it is, and “auto” returns a value to the configuration's.",
    fields: [
      zone.key && field("Key", "key", { value: key, placeholder: "The whole zone" }),
      changeable.filter((name) => zone[name]).map((name) => field(name, name, { placeholder: zone[name] })),
      chips("Count", [chip("checkbox", "Forget what has been counted", "reset", "yes")]),
    ],
    send: ({ reset, ...values }) => call("PUT", `limits/${encodeURIComponent(zone.name)}`, { ...values, reset: Boolean(reset) }),
  });
}

/** @param {Limit} zone @param {number} now @returns {import("./dom").Child} */
function rule(zone, now) {
  const words = /** @type {const} */ ([...changeable, "window", "store"]).filter((name) => zone[name]).map((name) => `${name}=${zone[name]}`);
  return [
    note([zone.algorithm, ...words].join(" ")),
    zone.overrides?.slice(0, keysShown).map((o) => h("div.override", {}, `${o.setting}=${o.value}${o.key ? ` for ${o.key}` : ""} ${ordered(o, now)}`)),
    (zone.overrides?.length ?? 0) > keysShown && note("“edge ctl limits” lists the other overrides."),
  ];
}

/** @param {import("./client").View} view @returns {Element} */
function limitedKeys({ limits, role }) {
  const keys = limits.flatMap((zone) => (zone.most_limited ?? []).map((key) => ({ ...key, zone }))).sort((a, b) => b.refused - a.refused);
  if (keys.length === 0) return empty("No key has been refused of late.");
  return h("div.keys", {}, keys.slice(0, keysShown).map(({ key, refused, zone }) => h("div", {},
    // A digest stands for a credential, and is no key.
    role === "admin" && !key.startsWith("sha256:")
      ? h("button.name", { type: "button", title: `Change ${key}`, onclick: () => change(zone, key) }, key)
      : h("span.name", { title: key }, key),
    note(zone.name), h("b", {}, count(refused)), bar(refused / keys[0].refused, "bad"))));
}

/** @param {import("./client").View} view @returns {import("./dom").Child} */
export function limits(view) {
  return view.limits.length > 0 && h("div.row.wide-left", {},
    panel("limits", "Limits", "", table(["Zone", ">Passed", ">Refused", ">In 10 s", ">"], view.limits.map((zone) => [
      [h("b", {}, zone.name), rule(zone, view.now)], count(zone.passed), count(zone.refused),
      [percent(zone.refused_share), bar(zone.refused_share, "bad")],
      view.role === "admin" && button("Change", () => change(zone)),
    ]))),
    panel("keys", "Most limited keys", "Refused of late", limitedKeys(view)));
}
