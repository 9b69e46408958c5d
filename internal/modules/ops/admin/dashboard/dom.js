// Builds elements. Text only ever becomes text nodes, since keys and reasons come from strangers.

/**
 * @typedef {Node | string | number | false | undefined | Children} Child
 * @typedef {Child[]} Children
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes
 */

const drawn = new Set(["svg", "path", "line", "rect"]);
const handlers = ["onclick", "onpointermove", "onpointerleave"];

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === false || child === undefined || child === "") return [];
  return [child instanceof Node ? child : String(child)];
}

/** @param {string} name Such as "span.pill.good". @param {Attributes} attributes @param {Children} children @returns {Element} */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = drawn.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value !== false && value !== undefined) element.setAttribute(key, value === true ? "" : String(value));
  }
  element.append(...flatten(children));
  return element;
}

/** @param {string} id @returns {HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Gives parent those children, changing only what differs. Focus, selection and scrolling so outlast a refresh.
 * @param {Element} parent @param {Children} children
 */
export function show(parent, ...children) {
  const wanted = [...h("div", {}, children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element && next instanceof Element) update(old, next);
    else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  });
}

/** @param {Element} old @param {Element} next */
function update(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) Reflect.set(old, name, Reflect.get(next, name));
  show(old, ...next.childNodes);
}

/** Has the page drawn again: "draw" from what it knows, "look" after asking the node. @param {"draw" | "look"} how */
export const again = (how) => document.dispatchEvent(new Event(how));
