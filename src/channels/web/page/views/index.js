// The views. Each is fetched when it is first opened.

import { t } from "../words.js";

/**
 * Fills `root` with what does not change, and returns what draws the rest. That runs at once, and again whenever
 * one of the view's topics changes. `path` is what follows the view's name in the address.
 * @typedef {(root: HTMLElement, place: {path: string[], edition: string}) => () => Promise<unknown>} Mount
 *
 * @typedef {object} View
 * @property {string} name
 * @property {string} title
 * @property {import("../icons.js").Icon} icon
 * @property {string[]} topics the entities of `changed` events
 * @property {boolean} [isInOpenEdition]
 * @property {() => Promise<{mount: Mount}>} load
 */

/** @returns {View[]} */
export const views = () => [
  {
    name: "memos",
    title: t("Memos"),
    icon: "bell",
    topics: ["memo"],
    isInOpenEdition: true,
    load: () => import("./memos.js"),
  },
  {
    name: "memories",
    title: t("Memories"),
    icon: "memory",
    topics: ["memory"],
    isInOpenEdition: true,
    load: () => import("./memories.js"),
  },
  { name: "skills", title: t("Skills"), icon: "star", topics: ["skill", "track"], load: () => import("./skills.js") },
  { name: "files", title: t("Files"), icon: "folder", topics: ["file"], load: () => import("./files.js") },
  {
    name: "prompts",
    title: t("Prompts"),
    icon: "pen",
    topics: ["prompt"],
    isInOpenEdition: true,
    load: () => import("./prompts.js"),
  },
  {
    name: "activity",
    title: t("Activity"),
    icon: "activity",
    topics: ["audit", "settings", "file", "conversation"],
    load: () => import("./activity.js"),
  },
  {
    name: "usage",
    title: t("Usage"),
    icon: "usage",
    topics: ["usage", "memo"],
    isInOpenEdition: true,
    load: () => import("./usage.js"),
  },
  { name: "health", title: t("Health"), icon: "health", topics: ["settings"], load: () => import("./health.js") },
  {
    name: "settings",
    title: t("Settings"),
    icon: "settings",
    topics: ["settings", "device", "memo", "backup"],
    isInOpenEdition: true,
    load: () => import("./settings.js"),
  },
];
