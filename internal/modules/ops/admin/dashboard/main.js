// Asks the node every two seconds, and draws what it says.

import { audit } from "./audit";
import { caches } from "./caches";
import { look, Refusal } from "./client";
import { byId, h, show } from "./dom";
import { clock } from "./format";
import { limits } from "./limits";
import { lines } from "./lines";
import { nodes } from "./nodes";
import { pill } from "./parts";
import { switches } from "./switches";
import { tiles, traffic } from "./traffic";
import { rememberUpstreams, upstreams } from "./upstreams";

const period = 2000;
const sections = ["traffic", "switches", "upstreams", "limits", "queues", "rooms", "nodes", "audit"];

/** @type {import("./client").View | undefined} */
let view;
let trouble = "";
let round = 0;
let next = 0;

function draw() {
  document.body.classList.toggle("stale", trouble !== "");
  const down = view?.stores.filter((store) => !store.healthy).map(({ name }) => `Store “${name}” is unreachable from this node.`) ?? [];
  show(byId("alerts"), trouble ? h("p.alert.bad", {}, trouble) : [...down, ...(view?.warnings ?? [])].map((text) => h("p.alert.warn", {}, text)));
  if (!view) return;
  document.title = `${view.node.name} · edge`;
  show(byId("status"), pill(trouble ? "bad" : "good", trouble ? "offline" : "live"), h("b", {}, view.node.name), h("span.note", {}, `${view.user} · ${view.role}`));
  show(byId("panels"),
    tiles(view), traffic(view), h("div.row", {}, switches(view), upstreams(view)),
    limits(view), lines(view), h("div.row.wide-left", {}, nodes(view), caches(view)), audit(view));
  show(byId("nav"), sections.filter(byId).map((id) => h("a", { href: `#${id}` }, id)));
}

async function refresh() {
  const mine = ++round;
  clearTimeout(next);
  if (document.hidden && view) return;
  const answer = await look().catch((/** @type {Error} */ error) => error);
  if (mine !== round) return; // a later round has begun, and knows more
  if (answer instanceof Refusal && answer.status === 401) {
    trouble = "You are no longer logged in. Reload the page.";
    return draw();
  }
  next = setTimeout(refresh, period);
  if (answer instanceof Error) {
    trouble = `No answer from the node (${answer.message}). Trying again.${view ? ` What you see is from ${clock(view.now)}.` : ""}`;
  } else {
    [view, trouble] = [answer, ""];
    rememberUpstreams(view);
  }
  draw();
}

document.addEventListener("draw", draw);
document.addEventListener("look", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
