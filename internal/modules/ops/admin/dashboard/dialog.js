// Every change is confirmed in one dialog, which asks why and, for a setting, for how long.

import { again, byId, h } from "./dom";
import { button } from "./parts";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} effect What will happen.
 * @property {string} verb
 * @property {import("./dom").Child} [fields]
 * @property {boolean} [timed] Whether it can expire.
 * @property {boolean} [grave] Whether it cannot be undone.
 * @property {(values: Record<string, string>) => Promise<{warnings?: string[]}>} send It gets the fields that are not empty.
 */

const durations = [["No end", ""], ["5 min", "5m"], ["30 min", "30m"], ["2 h", "2h"], ["12 h", "12h"]];

/** @param {string} label @param {string} name @param {import("./dom").Attributes} [attributes] @returns {Element} */
export const field = (label, name, attributes = {}) => h("label.field", {}, label, h("input", { name, autocomplete: "off", ...attributes }));

/** @param {"radio" | "checkbox"} type @param {string} label @param {string} name @param {string} value @returns {Element} */
export const chip = (type, label, name, value) => h("label.chip", {}, h("input", { type, name, value, checked: value === "" }), label);

/** @param {string} legend @param {Element[]} options @returns {Element} */
export const chips = (legend, options) => h("fieldset", {}, h("legend", {}, legend), options);

let hideToast = 0;

/** @param {string} text @param {boolean} amiss */
export function toast(text, amiss) {
  byId("toast").replaceChildren(h(amiss ? "p.warn" : "p", {}, text));
  clearTimeout(hideToast);
  hideToast = setTimeout(() => byId("toast").replaceChildren(), amiss ? 20_000 : 3000);
}

/** @param {Question} question */
export function ask({ title, effect, verb, fields, timed, grave, send }) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const problem = h("p.problem", { role: "alert" });
  const submit = h(grave ? "button.primary.grave" : "button.primary", {}, verb);

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    const values = [...new FormData(event.target)].map(([name, value]) => [name, String(value).trim()]);
    submit.toggleAttribute("disabled", true);
    try {
      const { warnings } = await send(Object.fromEntries(values.filter(([, value]) => value)));
      dialog.close();
      toast(warnings ? `Done, but ${warnings.join("; ")}` : "Done", Boolean(warnings));
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
    }
    submit.toggleAttribute("disabled", false);
    again("look");
  }

  dialog.replaceChildren(h("form", { onsubmit },
    h("h2", { id: "dialog-title" }, title), h("p.note", {}, effect), fields,
    timed && chips("For how long", durations.map(([label, value]) => chip("radio", label, "for", value))),
    field("Reason", "reason", { placeholder: "For the audit trail", maxlength: 500, autofocus: true }),
    problem, h("div.actions", {}, button("Cancel", () => dialog.close()), submit)));
  dialog.showModal();
}
