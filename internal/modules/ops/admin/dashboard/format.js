// Numbers and times, for people.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n @returns {string} */
export const count = (n) => (n < 100_000 ? whole : brief).format(n);

/** @param {number} n @returns {string} */
export const short = (n) => brief.format(n);

/** @param {number} n @returns {string} */
export const rate = (n) => (n < 10 ? String(Number(n.toFixed(1))) : count(n));

/** @param {number} share From 0 to 1. @returns {string} */
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

/** @param {number} n @returns {string} */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${rate(n / 1024 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds @returns {string} */
export function lasting(seconds) {
  if (seconds <= 0) return "–";
  if (seconds < 1) return `${rate(seconds * 1000)} ms`;
  if (seconds < 90) return `${rate(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${rate(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {string | number} time @returns {string} */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** The date is left out for today. @param {string} time @returns {string} */
export function moment(time) {
  const then = new Date(time);
  if (then.toDateString() === new Date().toDateString()) return clock(time);
  return `${then.toLocaleDateString("en-GB", { dateStyle: "medium" })} ${clock(time)}`;
}

/** @param {number[]} numbers @returns {number} */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {import("./client").Order} order @param {number} now @returns {string} */
export function ordered({ user, until, reason }, now) {
  return `by ${user}${until ? `, ${lasting((Date.parse(until) - now) / 1000)} left` : ""}${reason ? `: ${reason}` : ""}`;
}
