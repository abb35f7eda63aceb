// @ts-check
// Builds elements. A string child becomes a text node, so nothing here parses markup.

/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} T @param {T} node @param {Attributes} attributes @param {(Node | string)[]} children */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {...(Node | string)} children */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {...(Node | string)} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text @param {number} length */
export const shorten = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

/** @param {unknown} error */
export const failure = error => html("pre", { class: "bad" }, error instanceof Error ? error.message : String(error));
