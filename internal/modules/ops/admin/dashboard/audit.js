import { h } from "./dom";
import { moment } from "./format";
import { empty, note, panel, pill, table } from "./parts";

/** @param {import("./client").View} view @returns {Element} */
export function audit({ entries }) {
  if (entries.length === 0) return panel("audit", "Audit trail", "", empty("Nothing has been changed yet."));
  return panel("audit", "Audit trail", "Newest first", table(["What", "When", "Who", "Why"], entries.map((e) => [
    [
      h("div.title", {}, h("span.note", {}, e.kind), h("b", {}, e.name), e.key && h("code", {}, e.key), pill("plain", e.setting ? `${e.setting}=${e.change}` : e.change)),
      e.until && note(`until ${moment(e.until)}`),
    ],
    moment(e.time),
    [e.user ?? h("i", {}, "automatic"), h("span.note", {}, ` on ${e.node}`)],
    e.reason ?? "–",
  ])));
}
