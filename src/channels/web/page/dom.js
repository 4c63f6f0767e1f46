// Builds elements. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * Attributes that are `false` or missing are left out, and functions listen: `{onclick: …}`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Record<string, string>} attributes @param {Node[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Replaces what is in `parent`, and keeps the keyboard's place in it. @param {Element} parent @param {Child[]} children */
export function redraw(parent, ...children) {
  const controls = () => [...parent.querySelectorAll("a, button, input, select, textarea")];
  const place = controls().indexOf(/** @type {Element} */ (document.activeElement));
  parent.replaceChildren(...present(children));
  const now = controls();
  /** @type {HTMLElement | undefined} */ (now[Math.min(place, now.length - 1)])?.focus({ preventScroll: true });
}

/** Runs `work` one at a time, and once more if it was asked for meanwhile. @param {() => Promise<unknown>} work */
export function coalesced(work) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
