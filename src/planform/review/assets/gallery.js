// Every aircraft turned nose-up. Only the rows in sight exist, so its length costs nothing.

/** @import { App } from "./app.js" */
/** @import { Item } from "./data.js" */
/** @import { Store } from "./store.js" */
import { element } from "./data.js";
import { boxSize } from "./geometry.js";
import { COLOURS, paintBox, paintPicture, patchesNear } from "./painter.js";

const LEAST_TILE = 116;
const LINE = 17;
const PADDING = 4;
const CONTEXT = 1.45;

/** @type {(left: Node | string, right: string) => HTMLElement} */
const line = (left, right) => element("p", {}, element("span", {}, left), element("span", {}, right));

/**
 * @param {Store} store
 * @param {Item} item
 */
export function captionOf(store, item) {
  const { length, span, heading, unit, sizeClass } = store.measures(item);
  const { role, type } = item.columns;
  const widthFirst = item.knows === "upright" && Math.round(item.box[4] / 90) % 2 === 0;
  const sides = (widthFirst ? [span, length] : [length, span]).map((side) => side.toFixed(0));
  return {
    name: role ?? item.label,
    sizeClass: sizeClass ?? "",
    likely: type ? `likely ${type}` : "",
    size: `${sides.join(" × ")} ${unit}`,
    heading: heading === null ? "" : `${heading}°`,
  };
}

export class Gallery {
  /**
   * @param {App} app
   * @param {HTMLElement} scroller
   */
  constructor(app, scroller) {
    this.app = app;
    this.scroller = scroller;
    this.holder = /** @type {HTMLElement} */ (scroller.firstElementChild);
    /** @type {Map<number, HTMLElement>} */
    this.tiles = new Map();
    this.hasTypes = app.store.originals.flat().some((row) => row.columns.type);
    this.columns = 1;
    this.width = 0;
    this.height = 0;
    scroller.addEventListener("scroll", () => this.fill());
    new ResizeObserver(() => this.refresh()).observe(scroller);
  }

  refresh() {
    const count = this.app.shown.length;
    this.columns = Math.max(Math.floor(this.holder.clientWidth / LEAST_TILE), 1);
    this.width = this.holder.clientWidth / this.columns;
    this.height = this.width + (this.hasTypes ? 3 : 2) * LINE + PADDING;
    this.holder.style.height = `${Math.ceil(count / this.columns) * this.height}px`;
    this.holder.replaceChildren(...(count ? [] : [element("p", { className: "quiet" }, "No aircraft to show.")]));
    this.tiles.clear();
    this.fill();
  }

  /** Makes the tiles that are in sight, with a row to spare on each side, and removes the others. */
  fill() {
    const { scrollTop, clientHeight } = this.scroller;
    const firstRow = Math.max(Math.floor(scrollTop / this.height) - 1, 0);
    const endRow = Math.ceil((scrollTop + clientHeight) / this.height) + 1;
    const first = firstRow * this.columns;
    const end = Math.min(endRow * this.columns, this.app.shown.length);
    for (const [index, tile] of this.tiles) {
      if (index >= first && index < end) continue;
      this.tiles.delete(index);
      tile.remove();
    }
    for (let index = first; index < end; index++) {
      if (!this.tiles.has(index)) this.tiles.set(index, this.holder.appendChild(this.tile(index)));
    }
  }

  /** @param {number} index */
  reveal(index) {
    const { scroller } = this;
    const top = Math.floor(index / this.columns) * this.height;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + this.height + 16 - scroller.clientHeight), top);
  }

  /** @param {Item} item */
  caption(item) {
    const { name, sizeClass, likely, size, heading } = captionOf(this.app.store, item);
    return [
      line(element("b", {}, name), sizeClass),
      ...(this.hasTypes ? [line(likely || "no type", "")] : []),
      line(size, heading),
    ];
  }

  /** @param {Item} item */
  picture(item) {
    const { store, data } = this.app;
    const side = Math.round(this.width * devicePixelRatio);
    const canvas = element("canvas", { width: side, height: side });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const [x, y, , , heading] = item.box;
    const scale = side / boxSize(item.box) / CONTEXT;
    const view = new DOMMatrix().translate(side / 2, side / 2).scale(scale).rotate(-heading).translate(-x, -y);
    const scene = data.scenes[item.scene];
    const ground = item.reshaped || !item.chip ? [scene.picture, ...patchesNear(scene, [x, y], 1.1 * boxSize(item.box))] : [];
    const paint = () => {
      for (const picture of [...ground, item.chip]) paintPicture(context, view, picture, paint);
      paintBox(context, view, item, store.status(item), devicePixelRatio);
    };
    paint();
    return canvas;
  }

  /** @param {number} index */
  tile(index) {
    const { app } = this;
    const item = app.shown[index];
    const status = app.store.status(item);
    const properties = { className: "tile", id: `aircraft-${item.id}`, role: "option", title: item.label };
    const tile = element("div", properties, this.picture(item), ...this.caption(item));
    if (status !== "unreviewed") {
      tile.appendChild(element("mark", {}, status)).style.background = COLOURS[status];
    }
    if (!item.added) tile.append(element("small", { title: "Score" }, item.score.toFixed(2)));
    tile.classList.toggle("rejected", status === "rejected");
    tile.ariaSelected = String(app.selected.size ? app.selected.has(item.id) : item.id === app.chosenId);
    tile.style.width = `${this.width}px`;
    tile.style.left = `${(index % this.columns) * this.width}px`;
    tile.style.top = `${Math.floor(index / this.columns) * this.height}px`;
    const tick = element("input", { type: "checkbox", tabIndex: -1, ariaLabel: "Select" });
    tick.checked = app.selected.has(item.id);
    tile.append(tick);
    tile.addEventListener("click", ({ target, shiftKey, ctrlKey, metaKey }) => {
      if (shiftKey) app.selectUpTo(item.id);
      else if (ctrlKey || metaKey || target === tick) app.toggleSelected(item.id);
      else app.choose(item.id, true);
      this.scroller.focus({ preventScroll: true });
    });
    return tile;
  }
}
