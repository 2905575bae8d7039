// Drawing imagery and boxes on a canvas, for both the scene and the gallery.

/** @import { Box, Item, Knows, Matrix, Point, Scene, Status } from "./data.js" */
import { boxSize, cornersOf, mapped, pointOn } from "./geometry.js";

/** @typedef {CanvasRenderingContext2D} Context */

/** @type {Record<Status, string>} */
export const COLOURS = {
  unreviewed: "#2fd8ff",
  accepted: "#58e07c",
  added: "#58e07c",
  doubtful: "#ffd23f",
  rejected: "#ff7070",
  stayed: "#2fd8ff",
  arrived: "#58e07c",
  left: "#ff7070",
  "not seen": "#c3c9d2",
};
const DASHED = ["doubtful", "rejected", "not seen"];
const SMALLEST_BOX = 7; // On screen. A smaller one is a dot.
const LONGEST_SCALE_BAR = 120;
const MOST_DECODED = 1500;

/** @type {Map<unknown, HTMLImageElement>} */
const decoded = new Map();

/**
 * Draws a JPEG if it has been decoded, and otherwise calls back when it has.
 * @param {Context} context
 * @param {DOMMatrix} view
 * @param {{owner: unknown, jpeg?: string, toWorld?: Matrix}} picture
 * @param {() => void} whenReady
 */
function paintPicture(context, view, { owner, jpeg, toWorld }, whenReady) {
  if (!jpeg) return;
  const image = decoded.get(owner) ?? Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` });
  decoded.delete(owner); // So that it becomes the most recently used.
  if (decoded.size >= MOST_DECODED) decoded.delete(decoded.keys().next().value);
  decoded.set(owner, image);
  if (!image.complete) {
    image.addEventListener("load", whenReady, { once: true });
    return;
  }
  context.save();
  context.setTransform(view.multiply(new DOMMatrix(toWorld)));
  context.drawImage(image, 0, 0);
  context.restore();
}

/** @type {(context: Context, view: DOMMatrix, scene: Scene, whenReady: () => void) => void} */
export const paintScene = (context, view, scene, whenReady) =>
  paintPicture(context, view, { owner: scene, jpeg: scene.picture, toWorld: scene.pictureToWorld }, whenReady);

/** @type {(context: Context, view: DOMMatrix, item: Item, whenReady: () => void) => void} */
export const paintChip = (context, view, item, whenReady) =>
  paintPicture(context, view, { owner: item.id, jpeg: item.chip, toWorld: item.chipToWorld }, whenReady);

/**
 * @param {Context} context
 * @param {DOMMatrix} view
 * @param {Point[]} points
 */
function trace(context, view, points) {
  context.beginPath();
  for (const point of points) context.lineTo(...mapped(view, point));
  context.closePath();
}

/**
 * @param {Context} context
 * @param {DOMMatrix} view
 * @param {{box: Box, knows: Knows}} aircraft
 * @param {Status} status
 * @param {number} width Of the line.
 */
export function paintBox(context, view, { box, knows }, status, width) {
  const onScreen = boxSize(box) * Math.hypot(view.a, view.b);
  context.strokeStyle = context.fillStyle = COLOURS[status];
  if (onScreen < SMALLEST_BOX * devicePixelRatio) {
    const [x, y] = mapped(view, [box[0], box[1]]);
    context.fillRect(x - 1.5 * width, y - 1.5 * width, 3 * width, 3 * width);
    return;
  }
  context.lineWidth = width;
  context.setLineDash(DASHED.includes(status) ? [4 * width, 3 * width] : []);
  trace(context, view, cornersOf(box));
  context.stroke();
  context.setLineDash([]);
  if (knows !== "nose") return;
  const arrow = Math.min(0.24, (22 * width) / onScreen);
  trace(context, view, [pointOn(box, -arrow, 1), pointOn(box, arrow, 1), pointOn(box, 0, 1 + arrow * 1.3)]);
  context.fill();
}

/**
 * A bar of 1, 2 or 5 times a power of ten, in the bottom left corner.
 * @param {Context} context
 * @param {number} pixelsPerUnit
 * @param {string} unit
 * @param {boolean} northUp
 */
export function paintScale(context, pixelsPerUnit, unit, northUp) {
  const ratio = devicePixelRatio;
  const most = (LONGEST_SCALE_BAR * ratio) / pixelsPerUnit;
  const power = 10 ** Math.floor(Math.log10(most));
  const units = ([5, 2].find((step) => step * power <= most) ?? 1) * power;
  const text = `${Number(units.toPrecision(2))} ${unit}${northUp ? "   ↑ N" : ""}`;
  const length = units * pixelsPerUnit;
  const bottom = context.canvas.height - 10 * ratio;
  context.font = `${12 * ratio}px system-ui, sans-serif`;
  context.fillStyle = "#000b";
  context.fillRect(10 * ratio, bottom - 22 * ratio, length + context.measureText(text).width + 24 * ratio, 22 * ratio);
  context.fillStyle = "#fff";
  context.fillRect(18 * ratio, bottom - 12 * ratio, length, 3 * ratio);
  context.fillText(text, 26 * ratio + length, bottom - 7 * ratio);
}
