// What the panels are made of.

import { h } from "./dom";

/**
 * @typedef {import("./dom").Child} Child
 * @typedef {"good" | "warn" | "bad" | "plain"} Tone
 */

/** @param {string} id @param {string} title @param {Child} aside @param {Child[]} content @returns {Element} */
export const panel = (id, title, aside, ...content) =>
  h("section.panel", { id, "aria-label": title }, h("div.head", {}, h("h2", {}, title), h("div.aside", {}, aside)), content);

/** @param {Tone} tone @param {string} text @returns {Element} */
export const pill = (tone, text) => h(`span.pill.${tone}`, {}, text);

/** @param {Child} text @returns {Element} */
export const note = (text) => h("div.note", {}, text);

/** @param {string} text @returns {Element} */
export const empty = (text) => h("p.empty", {}, text);

/** @param {string} text @param {() => void} onclick @returns {Element} */
export const button = (text, onclick) => h("button", { type: "button", onclick }, text);

/** @param {number} share From 0 to 1. @param {Tone} tone @returns {Element} */
export const bar = (share, tone) =>
  h(`svg.bar.${tone}`, { "aria-hidden": "true" }, h("rect", { width: `${100 * Math.min(share || 0, 1)}%`, height: "100%", rx: 3 }));

/** @param {string} label @param {Child} value @param {Tone} [tone] @returns {Element} */
export const figure = (label, value, tone = "plain") => h(`div.figure.${tone}`, {}, h("b", {}, value), h("span", {}, label));

/** @param {string} label @param {string[]} options @param {string} chosen @param {boolean} enabled @param {(option: string) => void} choose @returns {Element} */
export const choice = (label, options, chosen, enabled, choose) =>
  h("div.choice", { role: "group", "aria-label": label }, options.map((option) =>
    h("button", { type: "button", value: option, "aria-pressed": String(option === chosen), disabled: !enabled, onclick: () => choose(option) }, option)));

/**
 * A head that starts with ">" is that of numbers. On a phone each row becomes a card, and the heads its labels.
 * @param {string[]} heads @param {Child[][]} rows @returns {Element}
 */
export function table(heads, rows) {
  const columns = heads.map((head) => ({ label: head.replace(">", ""), kind: head.startsWith(">") ? ".number" : "" }));
  return h("div.scroll", { tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(({ label, kind }) => h(`th${kind}`, { scope: "col" }, label)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h(`td${columns[i].kind}`, { "data-label": columns[i].label }, cell)))))));
}
