// Many scenes: names that tell them apart, their order, and the table of them.

/** @import { App } from "./app.js" */
/** @import { Scene } from "./data.js" */
import { byId, dialog, element, grouped, withCommas } from "./data.js";

const HEADINGS = ["Scene", "Acquired", "Counted", "Doubtful", "Not yet reviewed"];
const NATURALLY = new Intl.Collator("en", { numeric: true });

/**
 * Each scene's file name, with as many of its folders as it takes to differ from the others, or else a number.
 * @param {Scene[]} scenes
 */
export function distinctNames(scenes) {
  const paths = scenes.map(({ source }) => source.split(/[\\/]/));
  const names = paths.map((parts) => parts[parts.length - 1]);
  for (const alike of grouped(names.keys(), (index) => names[index]).values()) {
    const withFolders = (/** @type {number} */ depth) => alike.map((index) => paths[index].slice(-depth).join("/"));
    const possible = new Set(withFolders(Infinity)).size;
    let depth = 1;
    while (new Set(withFolders(depth)).size < possible) depth++;
    withFolders(depth).forEach((name, place) => (names[alike[place]] = possible < alike.length ? `${name} #${place + 1}` : name));
  }
  return names;
}

/** @param {string | null} acquired */
export const readableTime = (acquired) => (acquired ?? "").replace("T", " ").replace(/(:\d\d):[\d.]+Z$/, "$1 UTC");

export class SceneList {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.names = distinctNames(app.data.scenes);
    this.column = app.data.scenes.every((scene) => scene.acquired) ? 1 : 0;
    this.descending = false;
    /** @type {number[]} */
    this.order = [];
  }

  /** A row under `HEADINGS` for each scene. */
  rows() {
    const { store, data } = this.app;
    const byScene = grouped(store.items, (item) => item.scene);
    return data.scenes.map((scene, index) => {
      const items = byScene.get(index) ?? [];
      const count = (/** @type {string[]} */ ...states) => items.filter((item) => states.includes(store.state(item))).length;
      const counts = [count("accepted", "added", "unreviewed"), count("doubtful"), count("unreviewed", "doubtful")];
      return [this.names[index], readableTime(scene.acquired), ...counts];
    });
  }

  /** The order changes only when it is asked to, so that "next" does not jump as counts change. */
  sort() {
    const keys = this.rows().map((row) => String(row[this.column]));
    const sign = this.descending ? -1 : 1;
    const before = (/** @type {number} */ a, /** @type {number} */ b) =>
      sign * NATURALLY.compare(keys[a], keys[b]) || NATURALLY.compare(this.names[a], this.names[b]);
    this.order = [...keys.keys()].sort(before);
    byId("scene").replaceChildren(...this.order.map((index) => element("option", { value: String(index) })));
    this.showCounts();
  }

  showCounts() {
    const rows = this.rows();
    for (const option of byId("scene").querySelectorAll("option")) {
      const [name, , count] = rows[Number(option.value)];
      const text = `${name} (${count})`;
      if (option.text !== text) option.text = text;
    }
  }

  /** @param {number} steps */
  neighbour(steps) {
    return this.order[this.order.indexOf(this.app.scene) + steps];
  }

  /** @param {number} column */
  heading(column) {
    const sorted = column === this.column;
    const button = element("button", {}, HEADINGS[column] + (sorted ? (this.descending ? " ▼" : " ▲") : ""));
    button.onclick = () => {
      this.descending = sorted ? !this.descending : column > 1;
      this.column = column;
      this.sort();
      this.app.showScene(this.app.scene);
      this.open();
    };
    return element("th", {}, button);
  }

  open() {
    const rows = this.rows();
    const body = element("tbody", {});
    for (const index of this.order) {
      const [name, ...others] = rows[index];
      const cells = others.map((value) => element("td", {}, typeof value === "number" ? withCommas(value) : value));
      const link = element("button", { title: this.app.data.scenes[index].source }, String(name));
      const row = body.appendChild(element("tr", { ariaCurrent: String(index === this.app.scene) }, element("td", {}, link), ...cells));
      row.onclick = () => {
        dialog("scenes").close();
        this.app.goToScene(index);
      };
    }
    const headings = element("tr", {}, ...HEADINGS.map((_, column) => this.heading(column)));
    byId("scene-table").replaceChildren(element("thead", {}, headings), body);
    if (!dialog("scenes").open) dialog("scenes").showModal();
  }
}
