// The admin API, and the shapes of its answers that the panels read. api/openapi.json has them in full.

/**
 * @typedef {{value: string, user: string, until?: string, reason?: string}} Order
 * @typedef {"served" | "cached" | "degraded" | "refused" | "failed"} Result
 * @typedef {Record<string, number>} Counts
 * @typedef {{time: string, served: number, cached: number, degraded?: Counts, refused?: Counts, failed?: Counts}} Second
 * @typedef {{name: string, version: string, up: boolean, self?: boolean, started: string, seen: string,
 *   rates: Record<Result, number>, cpu: number, memory: number, switches_on?: string[]}} FleetNode
 * @typedef {{name: string, description?: string, on: boolean, state: string, cause: string, since: string,
 *   order?: Order, when?: string[], from?: string, until?: string, may_set: boolean}} Switch
 * @typedef {{name: string, breaker?: string, degraded: boolean, limit: number, inflight: number, queued: number, order?: Order,
 *   recent: {calls: number, p99: number, errors: number, timeouts: number, retries: number, shed: number}}} Upstream
 * @typedef {{name: string, algorithm: string, key?: string, rate?: string, capacity?: string, max?: string, window?: string, store?: string,
 *   overrides?: (Order & {key?: string, setting: string})[], passed: number, refused: number, refused_share: number,
 *   most_limited?: {key: string, refused: number}[]}} Limit
 * @typedef {{name: string, state: string, order?: Order, upstream: string, depth: number, parked: number, age: number,
 *   rates: {enqueued: number, delivered: number}}} Queue
 * @typedef {{id: string, key?: string, method: string, path: string, enqueued: string, tries: number, cause: string}} Parked
 * @typedef {{name: string, state: string, order?: Order, active_order?: Order, opens?: string, auto: boolean,
 *   active: number, inside: number, waiting: number, wait: number, rate: number}} Room
 * @typedef {{name: string, entries: number, bytes: number, hits: number, stale: number, misses: number}} Cache
 * @typedef {{time: string, node: string, user?: string, kind: string, name: string, key?: string, setting?: string,
 *   change: string, until?: string, reason?: string}} Entry
 *
 * @typedef {object} View All that one round of requests has learnt.
 * @property {FleetNode} node
 * @property {string} user
 * @property {string} role
 * @property {string} [fleet]
 * @property {{name: string, healthy: boolean}[]} stores
 * @property {Second[]} seconds
 * @property {FleetNode[]} nodes
 * @property {Switch[]} switches
 * @property {Upstream[]} upstreams
 * @property {Limit[]} limits
 * @property {Queue[]} queues
 * @property {Room[]} rooms
 * @property {Cache[]} caches
 * @property {Entry[]} entries
 * @property {string[]} warnings
 * @property {number} now By the node's clock, in milliseconds.
 */

const patience = 15_000;

// fetch refuses a URL with a user and password, which the page's own may have.
const root = `${location.origin}${location.pathname.replace(/[^/]*$/, "")}api/`;

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function call(method, path, body) {
  const response = await fetch(root + path, {
    method,
    cache: "no-store",
    signal: AbortSignal.timeout(patience),
    ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }),
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.error ?? `the answer was ${response.status}`);
}

const lists = ["traffic?seconds=300", "nodes", "switches", "upstreams", "limits", "queues", "rooms", "caches", "audit?limit=100"];

/** @returns {Promise<View>} */
export async function look() {
  // The first goes alone, so that a password that has changed costs one failed login.
  const status = await call("GET", "status");
  const parts = await Promise.all(lists.map((path) => call("GET", path)));
  return Object.assign(status, ...parts, { warnings: parts.flatMap((part) => part.warnings ?? []), now: Date.parse(status.node.seen) });
}
