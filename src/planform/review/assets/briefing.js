// What is printed: the counts, a true map of each scene with a key, and every aircraft or change.

/** @import { App } from "./app.js" */
/** @import { Item, Picture } from "./data.js" */
import { addressOf, byId, drawn, element, grouped, withCommas } from "./data.js";
import { captionOf } from "./gallery.js";
import { boundsOf, boxSize, cornersOf, pointOn, roundLength } from "./geometry.js";
import { CHANGE_ORDER, facetsOf } from "./listing.js";
import { patchesNear } from "./painter.js";
import { SIZE_NAMES, placeWords, progressWords, sceneFacts, tally, totalWords } from "./panels.js";

const CHIP_CONTEXT = 1.45;
const LETTERS_ACROSS = 70;
const MAP_MARGIN = 0.08;
const LEAST_MAP_SIZES = 8; // A map of a few aircraft still shows so many times their size.
const MOST_NUMBERED = 400;
const TITLES = { change: "Change", name: "Role or name", type: "Likely type", size: "Size class" };

/** @type {(app: App, item: Item) => string} */
const keyName = ({ store, data }, item) => {
  const role = item.columns.role ?? "";
  return store.pairs?.change(item) ?? (Object.hasOwn(data.colours, role) ? role : "other");
};

/** Each picture is in the document once, however often it is shown. */
class Pictures {
  constructor() {
    this.holder = drawn("defs", {});
    /** @type {Map<Picture, string>} */
    this.ids = new Map();
  }

  /** @param {Picture | undefined} picture */
  use(picture) {
    if (!picture) return [];
    if (!this.ids.has(picture)) {
      const id = `picture-${this.ids.size}`;
      const [width, height] = picture.size;
      this.ids.set(picture, id);
      this.holder.append(drawn("image", { id, href: addressOf(picture), width, height, transform: `matrix(${picture.toWorld})` }));
    }
    return [drawn("use", { href: `#${this.ids.get(picture)}` })];
  }
}

/**
 * @param {App} app
 * @param {Item} item
 * @param {boolean} isHere Otherwise it is a dashed ring at the place that it had on the other date.
 */
function outline(app, item, isHere) {
  const { box } = item;
  const radius = 0.6 * boxSize(box);
  const nose = item.knows === "nose" ? `M${pointOn(box, -0.2, 1)}L${pointOn(box, 0, 1.3)}L${pointOn(box, 0.2, 1)}` : "";
  const ring = `M${box[0] - radius} ${box[1]}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
  const d = isHere ? `M${cornersOf(box).join(" ")}Z${nose}` : ring;
  const lines = [drawn("path", { d, class: "edge" }), drawn("path", { d, stroke: app.data.colours[keyName(app, item)] })];
  return drawn("g", { class: isHere ? "box" : "box opposite" }, lines);
}

/**
 * The bounds of a map: round its aircraft, within its scenes.
 * @param {number[]} whole
 * @param {Item[]} items
 */
function mapBounds(whole, items) {
  if (!items.length) return whole;
  const [left, top, right, bottom] = boundsOf(items.flatMap((item) => cornersOf(item.box)));
  const side = Math.max(right - left, bottom - top, LEAST_MAP_SIZES * boxSize(items[0].box));
  const [across, down] = [right - left, bottom - top].map((own) => Math.max(MAP_MARGIN * side, (0.6 * side - own) / 2));
  return [Math.max(left - across, whole[0]), Math.max(top - down, whole[1]), Math.min(right + across, whole[2]), Math.min(bottom + down, whole[3])];
}

class Briefing {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.pictures = new Pictures();
    const { pairs } = app.store;
    const rank = (/** @type {Item} */ item) => (pairs ? CHANGE_ORDER.indexOf(pairs.change(item)) : app.sceneList.order.indexOf(item.scene));
    const listed = app.counted.filter((item) => pairs?.change(item) !== "stayed");
    this.listed = listed.sort((a, b) => rank(a) - rank(b) || a.box[1] - b.box[1]);
    this.numbers = new Map(this.listed.map((item, index) => [item.id, index + 1]));
  }

  counts() {
    const facets = this.app.counted.map((item) => facetsOf(this.app.store, item));
    return Object.entries(TITLES).flatMap(([name, title]) => {
      const words = (/** @type {string} */ value) => (name === "size" && SIZE_NAMES[value]) || value;
      const counts = tally(this.app, facets, name).map(([value, count]) => element("span", {}, element("b", {}, withCommas(count)), ` × ${words(value)}`));
      return counts.length ? [element("tr", {}, element("th", {}, title), element("td", {}, ...counts))] : [];
    });
  }

  /** @param {Item[]} items */
  key(items) {
    const entries = [...new Set(items.map((item) => keyName(this.app, item)))].sort().map((name) => {
      const swatch = element("i", {});
      swatch.style.background = this.app.data.colours[name];
      return element("span", {}, swatch, name === "other" ? "no role" : name);
    });
    const notes = [items.some((item) => item.knows === "nose") && "A point marks the nose.", this.app.store.pairs && "A dashed ring is the place of an aircraft of the other date."];
    return element("p", { className: "key" }, ...entries, notes.filter(Boolean).join(" "));
  }

  /**
   * @param {number[]} scenes
   * @param {Item[]} items Those of other scenes are shown as rings.
   * @param {number[]} bounds
   * @param {string} title
   */
  map(scenes, items, [left, top, right, bottom], title) {
    const { app } = this;
    const first = app.data.scenes[scenes[0]];
    const [width, height] = [right - left, bottom - top];
    const letter = Math.max(width, height) / LETTERS_ACROSS;
    const numbered = items.filter((item) => this.numbers.has(item.id));
    const numbers = (numbered.length > MOST_NUMBERED ? [] : numbered).map(({ id, box }) =>
      drawn("text", { x: box[0], y: box[1] - 0.6 * boxSize(box), "font-size": letter, "text-anchor": "middle" }, [`${this.numbers.get(id)}`]),
    );
    const length = roundLength(width / 5);
    const scale = [
      drawn("rect", { x: left + letter, y: bottom - 1.4 * letter, width: length, height: 0.4 * letter, class: "scale" }),
      drawn("text", { x: left + letter, y: bottom - 2 * letter, "font-size": 1.2 * letter }, [`${length} ${first.gsd ? "m" : "px"}${first.north ? ", north up" : ""}`]),
    ];
    const ground = scenes.flatMap((index) => this.pictures.use(app.data.scenes[index].picture));
    const boxes = items.map((item) => outline(app, item, scenes.includes(item.scene)));
    const map = drawn("svg", { viewBox: [left, top, width, height].join(" "), class: "map" }, [...ground, ...boxes, ...numbers, ...scale]);
    map.style.aspectRatio = `${width} / ${height}`;
    map.style.setProperty("--wide", String(width / height));
    const facts = sceneFacts({ ...first, reduced: false });
    return element("figure", {}, element("h2", {}, title), element("p", {}, facts), map, this.key(items));
  }

  /**
   * An aircraft nose-up, or its place in other scenes.
   * @param {Item} item
   * @param {number[]} scenes
   */
  chip(item, scenes) {
    const [x, y, , , heading] = item.box;
    const side = CHIP_CONTEXT * boxSize(item.box);
    const isHere = scenes.includes(item.scene);
    const around = scenes.map((index) => this.app.data.scenes[index]).flatMap((scene) => [scene.picture, ...patchesNear(scene, [x, y], side)]);
    const pictures = isHere && item.chip && !item.reshaped ? [item.chip] : around;
    const parts = [...pictures.flatMap((picture) => this.pictures.use(picture)), outline(this.app, item, isHere)];
    const turned = drawn("g", { transform: `rotate(${-heading}) translate(${-x} ${-y})` }, parts);
    return drawn("svg", { viewBox: [-side / 2, -side / 2, side, side].join(" ") }, [turned]);
  }

  /** @param {Item} item */
  card(item) {
    const { store } = this.app;
    const sides = store.pairs ? this.app.sides : [{ scenes: [item.scene] }];
    const { name, sizeClass, likely, size, heading } = captionOf(store, item);
    const title = [`${this.numbers.get(item.id)}.`, store.pairs && `${store.pairs.change(item)}:`, name, sizeClass && `· ${sizeClass}`].filter(Boolean).join(" ");
    const lines = [likely, [size, heading].filter(Boolean).join(", "), placeWords(item).replaceAll("° ", "")].filter(Boolean).map((text) => element("p", {}, text));
    return element("li", {}, element("div", {}, ...sides.map(({ scenes }) => this.chip(item, scenes))), element("b", {}, title), ...lines);
  }

  /** @param {Item[]} items */
  cards(items) {
    const list = element("ol", {});
    for (const item of items) list.append(this.card(item));
    return list;
  }

  ofTwoDates() {
    const { app } = this;
    const { store } = app;
    const bounds = mapBounds(app.boundsOf([...app.data.scenes.keys()]), app.counted);
    const maps = app.sides.map(({ scenes, title }) => {
      const items = store.items.filter((item) => store.counted(item) && (scenes.includes(item.scene) || !store.pairs?.partner(item)));
      return this.map(scenes, items, bounds, title);
    });
    return [...maps, element("h2", {}, this.listed.length ? "Each change, before and after" : "Nothing changed"), this.cards(this.listed)];
  }

  ofEachScene() {
    const { app } = this;
    const { order, names } = app.sceneList;
    const byScene = grouped(this.listed, (item) => item.scene);
    const empty = order.length > 1 ? order.filter((index) => !byScene.has(index)) : [];
    const parts = order.filter((index) => byScene.has(index) || order.length === 1).flatMap((index) => {
      const items = byScene.get(index) ?? [];
      const title = `${names[index]}: ${withCommas(items.length)} aircraft`;
      return [this.map([index], items, mapBounds(app.boundsOf([index]), items), title), this.cards(items)];
    });
    return [...parts, ...(empty.length ? [element("h2", {}, "No aircraft"), element("p", {}, empty.map((index) => names[index]).join(", "))] : [])];
  }

  write() {
    const { app } = this;
    const from = app.store.pairs ? "" : ` · counted from a score of ${app.store.threshold.toFixed(2)}`;
    const body = app.store.pairs ? this.ofTwoDates() : this.ofEachScene();
    byId("briefing").replaceChildren(
      drawn("svg", { class: "pictures" }, [this.pictures.holder]),
      element("h1", {}, `${withCommas(app.counted.length)} ${totalWords(app)}`),
      element("p", {}, progressWords(app) + from),
      element("table", {}, ...this.counts()),
      ...body,
    );
  }
}

/** @param {App} app */
export function connectPrinting(app) {
  let prepared = false;
  addEventListener("beforeprint", () => prepared || new Briefing(app).write());
  addEventListener("afterprint", () => {
    prepared = false;
    byId("briefing").replaceChildren();
  });
  // Not every browser waits for pictures that are added as it begins to print.
  byId("print").onclick = async () => {
    new Briefing(app).write();
    const loading = [...byId("briefing").querySelectorAll("image")].map((image) => new Promise((done) => (image.onload = image.onerror = done)));
    await Promise.all(loading);
    prepared = true;
    print();
  };
}
