// A scene to pan and zoom, on which boxes are chosen, adjusted and added. Two viewers can share one camera.

/** @import { App } from "./app.js" */
/** @import { Box, Item, Matrix, Point } from "./data.js" */
import { element } from "./data.js";
import { boxBetween, boxSize, changed, distance, holds, mapped, placeIn, pointOn } from "./geometry.js";
import { paintBox, paintChip, paintScale, paintScene } from "./painter.js";

/** @typedef {{kind: string, start: Point, from: Point, moved: boolean, box?: Box}} Drag */

/** @type {Record<string, Point>} */
const HANDLES = { nose: [0, 1], tail: [0, -1], left: [-1, 0], right: [1, 0] };
// In pixels on screen.
const SMALLEST_WITH_HANDLES = 40;
const HANDLE_REACH = 10;
const CLICK_REACH = 5;
const LEAST_DRAG = 3;

const MOST_CHIPS = 200;
export const USUAL_SPAN = 0.9; // Of an added aircraft's length.

/** @param {Matrix | undefined} toWorld */
const pixelSize = (toWorld) => (toWorld ? Math.hypot(toWorld[0], toWorld[1]) : Infinity);

export class Viewer {
  /**
   * @param {App} app
   * @param {HTMLElement} parent
   * @param {number[]} scenes
   * @param {string} [title]
   */
  constructor(app, parent, scenes, title) {
    this.app = app;
    this.scenes = scenes;
    /** @type {Drag | null} */
    this.drag = null;
    /** @type {number | null} */
    this.frame = null;
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: title ?? "Scene; arrow keys pan, plus and minus zoom" });
    parent.append(element("div", {}, this.canvas, ...(title ? [element("p", {}, title)] : [])));

    this.redraw = () => {
      this.frame ??= requestAnimationFrame(() => this.draw());
    };
    new ResizeObserver(this.redraw).observe(this.canvas);
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.move(event));
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointercancel", () => (this.drag = null));
    this.canvas.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
  }

  get visible() {
    return this.app.drawn.filter((item) => this.scenes.includes(item.scene));
  }

  /**
   * @param {MouseEvent} event
   * @returns {Point}
   */
  pointAt(event) {
    const { x, y, scale } = this.app.camera;
    const { clientWidth, clientHeight } = this.canvas;
    return [x + (event.offsetX - clientWidth / 2) / scale, y + (event.offsetY - clientHeight / 2) / scale];
  }

  /** @param {WheelEvent} event */
  scroll(event) {
    event.preventDefault();
    const step = Math.min(Math.abs(event.deltaY) * 0.01, 0.25);
    this.app.zoom(Math.exp(-Math.sign(event.deltaY) * step), this.pointAt(event));
  }

  /**
   * What a drag from here does: add, pan, shift, or the name of a handle.
   * @param {Point} start
   */
  dragKind(start) {
    const { adding, editable, chosen, scene, camera } = this.app;
    if (adding) return "add";
    if (!editable || chosen?.scene !== scene || boxSize(chosen.box) * camera.scale <= SMALLEST_WITH_HANDLES) return "pan";
    const handle = Object.keys(HANDLES).find(
      (name) => distance(pointOn(chosen.box, ...HANDLES[name]), start) * camera.scale < HANDLE_REACH,
    );
    return handle ?? (holds(chosen.box, start, 0) ? "shift" : "pan");
  }

  /** @param {PointerEvent} event */
  press(event) {
    const start = this.pointAt(event);
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { kind: this.dragKind(start), start, from: [event.offsetX, event.offsetY], moved: false };
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag, app } = this;
    if (!drag) return;
    drag.moved ||= distance(drag.from, [event.offsetX, event.offsetY]) > LEAST_DRAG;
    if (!drag.moved) return;

    const point = this.pointAt(event);
    const dx = point[0] - drag.start[0];
    const dy = point[1] - drag.start[1];
    const box = app.chosen?.box;
    if (drag.kind === "add") drag.box = boxBetween(drag.start, point, distance(drag.start, point) * USUAL_SPAN);
    else if (drag.kind === "pan" || !box) app.look(app.camera.x - dx, app.camera.y - dy);
    else if (drag.kind === "shift") drag.box = changed(box, { x: box[0] + dx, y: box[1] + dy });
    else if (drag.kind === "nose") drag.box = boxBetween(pointOn(box, 0, -1), point, box[3]);
    else if (drag.kind === "tail") drag.box = boxBetween(point, pointOn(box, 0, 1), box[3]);
    else drag.box = changed(box, { span: Math.max(2 * Math.abs(placeIn(box, point)[0]), 1) });
    this.redraw();
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { drag, app } = this;
    const point = this.pointAt(event);
    this.drag = null;
    if (drag?.kind === "add") app.add(drag.box, point);
    else if (drag?.box) app.reshape(drag.box);
    else if (drag && !drag.moved) {
      const under = this.visible.filter((item) => holds(item.box, point, CLICK_REACH / app.camera.scale));
      const [nearest] = under.sort((a, b) => distance(a.box, point) - distance(b.box, point));
      app.choose(nearest?.id ?? null, false);
    }
  }

  /**
   * The scene's picture may be much reduced, and then an aircraft's own chip shows more of it.
   * @param {Item} item
   */
  gainsFromChip(item) {
    const { pictureToWorld, toWorld } = this.app.data.scenes[item.scene];
    const shown = pixelSize(pictureToWorld);
    const possible = Math.max(pixelSize(item.chipToWorld), pixelSize(toWorld));
    return shown * this.app.camera.scale > 1.5 && shown > 1.2 * possible;
  }

  draw() {
    this.frame = null;
    const { canvas, app, drag } = this;
    const { x, y, scale } = app.camera;
    const ratio = devicePixelRatio;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const view = new DOMMatrix().translate(canvas.width / 2, canvas.height / 2).scale(scale * ratio).translate(-x, -y);
    const reach = Math.hypot(canvas.clientWidth, canvas.clientHeight) / 2 / scale;
    const items = this.visible.filter((item) => distance(item.box, [x, y]) < reach + boxSize(item.box));
    const scenes = this.scenes.map((index) => app.data.scenes[index]);

    for (const scene of scenes) paintScene(context, view, scene, this.redraw);
    for (const item of items.length < MOST_CHIPS ? items : []) {
      if (this.gainsFromChip(item)) paintChip(context, view, item, this.redraw);
    }
    for (const item of items) {
      if (item.id !== app.chosenId) paintBox(context, view, item, app.store.status(item), 1.5 * ratio);
    }
    if (drag?.kind === "add" && drag.box) {
      paintBox(context, view, { box: drag.box, knows: "nose" }, "added", 2 * ratio);
    } else if (app.chosen && this.scenes.includes(app.chosen.scene)) {
      this.drawChosen(context, view, { ...app.chosen, box: drag?.box ?? app.chosen.box });
    }
    paintScale(context, scale * ratio, scenes[0].gsd ? "m" : "px", scenes[0].north);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {DOMMatrix} view
   * @param {Item} item
   */
  drawChosen(context, view, item) {
    paintBox(context, view, item, this.app.store.status(item), 2.5 * devicePixelRatio);
    context.fillStyle = "#fff";
    context.strokeStyle = "#000";
    context.lineWidth = devicePixelRatio;
    for (const place of this.app.editable ? Object.values(HANDLES) : []) {
      context.beginPath();
      context.arc(...mapped(view, pointOn(item.box, ...place)), 4.5 * devicePixelRatio, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
  }
}
