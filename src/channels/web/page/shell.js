// The frame around everything: the menu, the bar, and whichever of the chat and the views the address names.

import { banners } from "./banners.js";
import { Chat } from "./chat/chat.js";
import { conversations } from "./chat/conversations.js";
import { coalesced, h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { on } from "./link.js";
import { notices } from "./notices.js";
import { views } from "./views/index.js";
import { complain, iconButton } from "./widgets.js";
import { t } from "./words.js";

/** @param {"full" | "open"} edition */
export function startShell(edition) {
  const offered = views().filter((view) => edition === "full" || view.isInOpenEdition);
  const chat = new Chat(edition === "full");
  const list = conversations(chat);
  const title = h("h1", { tabindex: -1 });
  const state = h("span", { class: "state", role: "status" });
  const stage = h("div", { class: "view", tabindex: -1 });
  const links = offered.map((view) => h("a", { href: `#/${view.name}` }, icon(view.icon), view.title));
  const opener = iconButton("menu", t("Menu"), () => showMenu(true));
  opener.classList.add("opener");
  const brand = h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "aibox");
  const fresh = h(
    "a",
    { href: "#/chat", class: "fresh", onclick: () => location.hash === "#/chat" && chat.open("") },
    icon("plus"),
    t("New chat"),
  );
  const menu = h(
    "nav",
    { "aria-label": t("Menu") },
    brand,
    fresh,
    list.element,
    h("div", { class: "places" }, ...links),
  );
  const main = h(
    "main",
    {},
    h("header", {}, opener, title, state, chat.mood, list.options),
    edition === "full" && banners(true),
    notices(),
    chat.element,
    stage,
  );
  document.body.replaceChildren(menu, h("div", { class: "veil", onclick: () => showMenu(false) }), main);

  /** On a phone the menu covers the rest. @param {boolean} isOpen */
  function showMenu(isOpen) {
    if (main.inert === isOpen) return;
    document.body.classList.toggle("menu-open", isOpen);
    main.inert = isOpen;
    (isOpen ? fresh : opener).focus();
  }
  menu.addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("a") && showMenu(false));
  addEventListener("keydown", ({ key }) => key === "Escape" && showMenu(false));
  matchMedia("(min-width: 52rem)").addEventListener("change", () => showMenu(false));

  /** @type {{topics: string[], refresh: () => Promise<unknown>} | undefined} */
  let shown;

  async function route() {
    const { hash } = location;
    const [, name, ...rest] = hash.split("/").map(decodeURIComponent);
    const view = offered.find((view) => view.name === name);
    for (const link of links) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    chat.element.hidden = Boolean(view);
    stage.hidden = !view;
    shown = undefined;
    redraw(stage);
    list.titleIn(view ? undefined : title);
    if (!view) return chat.open(rest[0] ?? "");
    chat.stayConnected();
    title.textContent = view.title;
    title.focus();
    const { mount } = await view.load();
    if (location.hash !== hash) return;
    const content = h("div");
    const refresh = coalesced(mount(content, { path: rest, edition }));
    shown = { topics: view.topics, refresh };
    redraw(stage, content);
    await refresh();
  }

  on(
    "changed",
    ({ entity }) => (entity === "all" || shown?.topics.includes(entity)) && shown?.refresh().catch(complain),
  );
  on("link_down", () => {
    state.textContent = t("Reconnecting…");
  });
  on("connection_ack", () => {
    if (state.textContent) shown?.refresh().catch(complain);
    state.textContent = "";
  });
  addEventListener("hashchange", () =>
    location.hash.startsWith("#pair=") ? location.reload() : route().catch(complain),
  );
  route().catch(complain);
}
