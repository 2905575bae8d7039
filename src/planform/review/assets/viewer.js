// A scene with its boxes. Two viewers can share one camera.

/** @import { App } from "./app.js" */
/** @import { Item, Point, Scene } from "./data.js" */
import { element } from "./data.js";
import { boxSize, distance, mapped, pixelSize, pointOn } from "./geometry.js";
import { Gestures, HANDLES, hasHandles } from "./gestures.js";
import { paintBox, paintMarker, paintPicture, paintScale, patchesNear } from "./painter.js";

const MOST_CHIPS = 200;
const BLURRED = 1.2; // A picture whose pixels are larger than this on screen.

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
    /** @type {number | null} */
    this.frame = null;
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: title ?? "Scene; arrow keys pan, plus and minus zoom" });
    this.reduction = element("p", { className: "reduction", hidden: true });
    parent.append(element("div", {}, this.canvas, this.reduction, ...(title ? [element("p", {}, title)] : [])));
    /** @type {Gestures} */
    this.gestures = new Gestures(this);
    this.redraw = () => {
      this.frame ??= requestAnimationFrame(() => this.draw());
    };
    new ResizeObserver(this.redraw).observe(this.canvas);
  }

  get visible() {
    return this.app.drawn.filter((item) => this.scenes.includes(item.scene));
  }

  /**
   * @param {Point} onCanvas
   * @returns {Point}
   */
  toWorld([across, down]) {
    const { x, y, scale } = this.app.camera;
    return [x + (across - this.canvas.clientWidth / 2) / scale, y + (down - this.canvas.clientHeight / 2) / scale];
  }

  /**
   * Whether a scene's picture is now shown so large that its reduction matters.
   * @param {Scene} scene
   */
  isBlurred({ reduced, picture }) {
    return Boolean(reduced && picture && pixelSize(picture.toWorld) * this.app.camera.scale > BLURRED);
  }

  /**
   * Reduced ground is dimmed, so that nobody takes it for empty.
   * @param {CanvasRenderingContext2D} context
   * @param {DOMMatrix} view
   * @param {number} reach From the middle to a corner, in world units.
   * @param {Item[]} items
   */
  drawGround(context, view, reach, items) {
    const { camera, data } = this.app;
    const scenes = this.scenes.map((index) => data.scenes[index]);
    const blurred = scenes.filter((scene) => this.isBlurred(scene));
    for (const scene of scenes) {
      context.globalAlpha = blurred.includes(scene) ? 0.7 : 1;
      paintPicture(context, view, scene.picture, this.redraw);
    }
    context.globalAlpha = 1;
    for (const item of items.length < MOST_CHIPS ? items : []) {
      if (blurred.includes(data.scenes[item.scene])) paintPicture(context, view, item.chip, this.redraw);
    }
    for (const patch of blurred.flatMap((scene) => patchesNear(scene, [camera.x, camera.y], reach))) {
      paintPicture(context, view, patch, this.redraw);
    }
    this.reduction.hidden = !blurred.length;
    if (blurred.length) this.reduction.textContent = `Dimmed ground is reduced ${reducedTo(blurred[0])}`;
  }

  draw() {
    this.frame = null;
    const { canvas, app } = this;
    const { drag } = this.gestures;
    const { x, y, scale } = app.camera;
    const ratio = devicePixelRatio;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const view = new DOMMatrix().translate(canvas.width / 2, canvas.height / 2).scale(scale * ratio).translate(-x, -y);
    const reach = Math.hypot(canvas.clientWidth, canvas.clientHeight) / 2 / scale;
    const isInSight = (/** @type {Item} */ item) => distance(item.box, [x, y]) < reach + boxSize(item.box);
    const items = this.visible.filter(isInSight);

    this.drawGround(context, view, reach, items);
    for (const item of app.store.pairs ? app.drawn.filter(isInSight) : []) {
      const isOnlyOpposite = !this.scenes.includes(item.scene) && !app.store.pairs?.partner(item) && app.store.counted(item);
      if (isOnlyOpposite) paintMarker(context, view, item.box, app.store.status(item), (item === app.chosen ? 2.5 : 1.5) * ratio);
    }
    for (const item of items) {
      if (item !== app.chosen) paintBox(context, view, item, app.store.status(item), (app.selected.has(item.id) ? 3 : 1.5) * ratio);
    }
    if (drag?.kind === "add" && drag.box) {
      paintBox(context, view, { box: drag.box, knows: app.newKnows }, "added", 2 * ratio);
    } else if (app.chosen && this.scenes.includes(app.chosen.scene)) {
      this.drawChosen(context, view, { ...app.chosen, box: drag?.box ?? app.chosen.box });
    }
    const { gsd, north } = app.data.scenes[this.scenes[0]];
    paintScale(context, scale * ratio, gsd ? "m" : "px", north);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {DOMMatrix} view
   * @param {Item} item
   */
  drawChosen(context, view, item) {
    const ratio = devicePixelRatio;
    paintBox(context, view, item, this.app.store.status(item), 2.5 * ratio);
    context.lineWidth = ratio;
    context.strokeStyle = "#000";
    for (const [name, place] of hasHandles(item, this.app.camera.scale) ? Object.entries(HANDLES) : []) {
      const [x, y] = mapped(view, pointOn(item.box, ...place));
      const radius = (name === "shift" ? 8 : 4.5) * ratio;
      context.fillStyle = "#fff";
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
      if (name === "shift") context.stroke(new Path2D(`M${x - 5 * ratio} ${y}h${10 * ratio}M${x} ${y - 5 * ratio}v${10 * ratio}`));
    }
  }
}

/**
 * How coarse a reduced scene's picture is, in words.
 * @param {Scene} scene
 */
export function reducedTo({ gsd, picture }) {
  const size = pixelSize(picture?.toWorld ?? [1, 0]).toPrecision(2);
  return gsd ? `to ${size} m a pixel` : `${size} times`;
}
