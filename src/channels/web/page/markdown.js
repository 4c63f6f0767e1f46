// Draws the tree that the box makes of Markdown. While an answer grows, only what differs is touched.

import { h } from "./dom.js";
import { copyButton } from "./widgets.js";
import { t } from "./words.js";

/** @typedef {string | {tag: string, info?: string, children: Tree[]}} Tree */
/** @typedef {{tree: Tree, node: ChildNode, inside: Node, children: Drawn[]}} Drawn */

/** @type {Record<string, keyof HTMLElementTagNameMap>} */
const PLAIN = {
  paragraph: "p",
  quote: "blockquote",
  bullets: "ul",
  item: "li",
  row: "tr",
  rule: "hr",
  break: "br",
  emphasis: "em",
  strong: "strong",
  struck: "del",
  code: "code",
};

/** @param {string} tag @param {string} info @returns {[HTMLElement, HTMLElement?]} the element, and where its children go */
function element(tag, info) {
  switch (tag) {
    case "heading":
      return [h(Number(info) > 2 ? "h3" : "h2")];
    case "numbers":
      return [h("ol", { start: info })];
    case "link":
      return [h("a", { href: info, title: info, target: "_blank", rel: "noopener noreferrer" })];
    case "head_cell":
    case "cell":
      return [h(tag === "cell" ? "td" : "th", { class: info })];
    case "table": {
      const table = h("table");
      return [h("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": t("Table") }, table), table];
    }
    case "code_block": {
      const code = h("code");
      const bar = h(
        "div",
        { class: "bar" },
        h("span", {}, info),
        copyButton(() => code.textContent ?? ""),
      );
      return [h("div", { class: "code" }, bar, h("pre", { tabindex: 0 }, code)), code];
    }
    default:
      return [h(PLAIN[tag] ?? "span")];
  }
}

/** @param {Tree} tree @param {boolean} isCode @returns {Drawn} */
function draw(tree, isCode) {
  // A piece of code is a box of its own, so the browser does not lay out the earlier ones again.
  const [node, inside = node] =
    typeof tree === "string" ? [isCode ? h("span") : new Text()] : element(tree.tag, tree.info ?? "");
  return { tree: "", node, inside, children: [] };
}

/** @param {Tree} a @param {Tree} b */
const isSameKind = (a, b) =>
  typeof a === "string" || typeof b === "string" ? typeof a === typeof b : a.tag === b.tag && a.info === b.info;

/** Makes `drawn`, the last children of `parent`, show `trees`. @param {Node} parent @param {Drawn[]} drawn @param {Tree[]} trees */
function update(parent, drawn, trees, isCode = false) {
  const differs = drawn.findIndex((old, at) => at >= trees.length || !isSameKind(old.tree, trees[at]));
  for (const old of differs < 0 ? [] : drawn.splice(differs)) old.node.remove();
  trees.forEach((tree, at) => {
    const isNew = at >= drawn.length;
    if (isNew) drawn.push(draw(tree, isCode));
    const part = drawn[at];
    if (typeof tree !== "string") update(part.inside, part.children, tree.children, tree.tag === "code_block");
    else if (tree !== part.tree) part.node.textContent = tree;
    part.tree = tree;
    if (isNew) parent.appendChild(part.node);
  });
}

export class Markdown {
  element = h("div", { class: "markdown" });
  /** The blocks that may still change. @type {Drawn[]} */
  #open = [];

  /** @param {Tree[]} finished @param {Tree[]} [open] */
  add(finished, open = []) {
    update(this.element, this.#open, [...finished, ...open]);
    this.#open.splice(0, finished.length);
    return this;
  }
}
