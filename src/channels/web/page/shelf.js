// Things that the browser keeps across reloads. Each has a key of its own, so tabs do not write over each other.

/** @template {{id: string, at: number}} Item */
export class Shelf {
  #prefix;
  /** What did not fit in the browser's storage, and so lasts only as long as the page. @type {Map<string, Item>} */
  #overflow = new Map();

  /** @param {string} name */
  constructor(name) {
    this.#prefix = `${name}:`;
  }

  /** @param {string | null} key */
  holds(key) {
    return Boolean(key?.startsWith(this.#prefix));
  }

  /** @returns {Item[]} oldest first */
  all() {
    const keys = Object.keys(localStorage).filter((key) => this.holds(key));
    return [...keys.map((key) => JSON.parse(localStorage[key])), ...this.#overflow.values()].sort(
      (a, b) => a.at - b.at,
    );
  }

  /** @param {Item} item */
  put(item) {
    this.remove(item.id);
    try {
      localStorage.setItem(this.#prefix + item.id, JSON.stringify(item));
    } catch {
      this.#overflow.set(item.id, item);
    }
  }

  /** @param {string} id */
  remove(id) {
    localStorage.removeItem(this.#prefix + id);
    this.#overflow.delete(id);
  }
}
