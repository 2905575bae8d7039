// What a mouse or fingers do on a scene: pan, pinch, choose, adjust a box by its handles, or draw a new one.

/** @import { Box, Item, Point } from "./data.js" */
/** @import { Viewer } from "./viewer.js" */
import { boxBetween, boxSize, changed, distance, holds, midway, placeIn, pointOn } from "./geometry.js";

/** @typedef {{kind: string, start: Point, from: Point, moved: boolean, box?: Box}} Drag */

/** @type {Record<string, Point>} The handle that moves a box is at its corner, where no drag to pan would start. */
export const HANDLES = { nose: [0, 1], tail: [0, -1], left: [-1, 0], right: [1, 0], shift: [1, -1] };
export const USUAL_SPAN = 0.9; // Of an added aircraft's length.

// In pixels on screen.
const SMALLEST_WITH_HANDLES = 40;
const HANDLE_REACH = 10;
const CLICK_REACH = { mouse: 5, touch: 14 };
const LEAST_DRAG = { mouse: 3, touch: 9 };

/** @type {(item: Item, scale: number) => boolean} */
export const hasHandles = (item, scale) => boxSize(item.box) * scale > SMALLEST_WITH_HANDLES;

/** @type {(event: MouseEvent) => Point} */
const onCanvas = (event) => [event.offsetX, event.offsetY];

/** @param {PointerEvent} event */
const tool = (event) => (event.pointerType === "touch" ? "touch" : "mouse");

export class Gestures {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.app = viewer.app;
    /** @type {Drag | null} */
    this.drag = null;
    /** @type {Map<number, Point>} */
    this.pointers = new Map();
    const { canvas } = viewer;
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.forget(event));
    canvas.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
  }

  /** @param {WheelEvent} event */
  scroll(event) {
    event.preventDefault();
    const step = Math.min(Math.abs(event.deltaY) * 0.01, 0.25);
    this.app.zoom(Math.exp(-Math.sign(event.deltaY) * step), this.viewer.toWorld(onCanvas(event)));
  }

  /**
   * What a drag from here does: add, pan, or the name of a handle.
   * @param {Point} start
   * @param {boolean} shiftKey
   */
  dragKind(start, shiftKey) {
    const { adding, chosen, camera } = this.app;
    if (adding) return "add";
    if (!chosen || !this.viewer.scenes.includes(chosen.scene) || !hasHandles(chosen, camera.scale)) return "pan";
    const isUnder = (/** @type {string} */ name) => distance(pointOn(chosen.box, ...HANDLES[name]), start) * camera.scale < HANDLE_REACH;
    return Object.keys(HANDLES).find(isUnder) ?? (shiftKey && holds(chosen.box, start, 0) ? "shift" : "pan");
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button) return;
    const start = this.viewer.toWorld(onCanvas(event));
    this.viewer.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, onCanvas(event));
    // A second finger makes a pinch of whatever the first had begun.
    const alone = this.pointers.size === 1;
    this.drag = alone ? { kind: this.dragKind(start, event.shiftKey), start, from: onCanvas(event), moved: false } : null;
  }

  /** @param {PointerEvent} event */
  pinch(event) {
    const was = /** @type {Point} */ (this.pointers.get(event.pointerId));
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1] ?? was;
    const now = onCanvas(event);
    /** @type {(finger: Point) => Point} */
    const between = (finger) => this.viewer.toWorld(midway(finger, other));
    const held = between(was);
    this.app.zoom(Math.max(distance(now, other), 1) / Math.max(distance(was, other), 1));
    const [x, y] = between(now);
    this.app.look(this.app.camera.x + held[0] - x, this.app.camera.y + held[1] - y);
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (!this.pointers.has(event.pointerId)) return;
    if (this.pointers.size === 2) this.pinch(event);
    this.pointers.set(event.pointerId, onCanvas(event));
    const { drag, app } = this;
    if (!drag) return;
    drag.moved ||= distance(drag.from, onCanvas(event)) > LEAST_DRAG[tool(event)];
    if (!drag.moved) return;

    const point = this.viewer.toWorld(onCanvas(event));
    const dx = point[0] - drag.start[0];
    const dy = point[1] - drag.start[1];
    if (drag.kind === "add") drag.box = app.newBox(drag.start, point);
    else if (drag.kind === "pan" || !app.chosen) app.look(app.camera.x - dx, app.camera.y - dy);
    else if (drag.kind === "shift") drag.box = changed(app.chosen.box, { x: app.chosen.box[0] + dx, y: app.chosen.box[1] + dy });
    else drag.box = pulled(app.chosen, drag.kind, point);
    this.viewer.redraw();
  }

  /** @param {PointerEvent} event */
  forget(event) {
    this.pointers.delete(event.pointerId);
    this.drag = null;
    this.viewer.redraw();
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { drag, app, viewer } = this;
    const point = viewer.toWorld(onCanvas(event));
    this.forget(event);
    if (drag?.kind === "add") app.add(viewer.scenes, drag.box ?? app.usualBox(point));
    else if (drag?.box) app.reshape(drag.box);
    else if (drag && !drag.moved) {
      const under = viewer.visible.filter((item) => holds(item.box, point, CLICK_REACH[tool(event)] / app.camera.scale));
      const [nearest] = under.sort((a, b) => distance(a.box, point) - distance(b.box, point));
      if (nearest && (event.ctrlKey || event.metaKey)) app.toggleSelected(nearest.id);
      else app.choose(nearest?.id ?? null, false);
    }
  }
}

/**
 * A box with one of its handles pulled to a point. An upright one stays upright, and only that side moves.
 * @param {Item} item
 * @param {string} handle
 * @param {Point} point
 * @returns {Box}
 */
function pulled({ box, knows }, handle, point) {
  const [right, ahead] = placeIn(box, point);
  const along = knows === "upright" ? pointOn(box, 0, (2 * ahead) / box[2]) : point;
  if (handle === "nose") return boxBetween(pointOn(box, 0, -1), along, box[3]);
  if (handle === "tail") return boxBetween(along, pointOn(box, 0, 1), box[3]);
  if (knows !== "upright") return changed(box, { span: Math.max(2 * Math.abs(right), 1) });
  const fixed = (handle === "left" ? box[3] : -box[3]) / 2;
  const [x, y] = pointOn(box, (right + fixed) / box[3], 0);
  return changed(box, { x, y, span: Math.max(Math.abs(right - fixed), 1) });
}
