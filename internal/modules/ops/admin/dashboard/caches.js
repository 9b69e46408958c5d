import { call } from "./client";
import { ask, chip, chips, field } from "./dialog";
import { h } from "./dom";
import { bytes, count, percent } from "./format";
import { button, figure, panel } from "./parts";

/** @param {string} cache */
const purge = (cache) => ask({
  title: `Purge from ${cache}`, verb: "Purge", grave: true,
  effect: "The pages go from every node. They cannot be a stale fallback until they are fetched again.",
  fields: [
    field("Key", "key", { placeholder: "A value of proxy_cache_key", required: true }),
    chips("Match", [chip("radio", "This key", "match", ""), chip("radio", "All that start so", "match", "prefix")]),
  ],
  send: ({ key, match = "key", reason }) => call("POST", "cache/purge", { cache, [match]: key, reason }),
});

/** @param {import("./client").View} view @returns {import("./dom").Child} */
export const caches = (view) => view.caches.length > 0 && panel("caches", "Caches", "Since this node started", view.caches.map((c) =>
  h("div.item", { "data-name": c.name },
    h("div.text", {}, h("div.title", {}, h("b", {}, c.name))),
    view.role === "admin" && button("Purge", () => purge(c.name)),
    h("div.figures", {},
      figure("fresh hits", percent(c.hits && c.hits / (c.hits + c.stale + c.misses))), figure("stale", count(c.stale)),
      figure("misses", count(c.misses)), figure("entries", count(c.entries)), figure("on disk", bytes(c.bytes))))));
