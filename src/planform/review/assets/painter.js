// Drawing imagery and boxes on a canvas, for both the scene and the gallery.

/** @import { Box, Change, Knows, Picture, Point, Scene, State } from "./data.js" */
import { addressOf } from "./data.js";
import { boxSize, cornersOf, mapped, pointOn, roundLength, worldBounds } from "./geometry.js";

/** @typedef {CanvasRenderingContext2D} Context */
/** @typedef {State | Change} Status */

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
const MOST_DECODED = 800;

/** @type {Map<Picture, HTMLImageElement>} */
const decoded = new Map();

/**
 * Draws a JPEG if it has been decoded, and otherwise calls back when it has.
 * @param {Context} context
 * @param {DOMMatrix} view
 * @param {Picture | undefined} picture
 * @param {() => void} whenReady
 */
export function paintPicture(context, view, picture, whenReady) {
  if (!picture) return;
  const image = decoded.get(picture) ?? Object.assign(new Image(), { src: addressOf(picture) });
  decoded.delete(picture); // So that it becomes the most recently used.
  if (decoded.size >= MOST_DECODED) decoded.delete([...decoded.keys()][0]);
  decoded.set(picture, image);
  if (!image.complete) {
    image.addEventListener("load", whenReady, { once: true });
    return;
  }
  context.save();
  context.setTransform(view.multiply(new DOMMatrix(picture.toWorld)));
  // Half a pixel on screen larger, or a hairline would show between patches.
  const bleed = 0.5 / Math.max(Math.hypot(context.getTransform().a, context.getTransform().b), 1);
  context.drawImage(image, -bleed, -bleed, image.width + 2 * bleed, image.height + 2 * bleed);
  context.restore();
}

/**
 * A reduced scene's sharp patches within reach of a point.
 * @param {Scene} scene
 * @param {Point} point
 * @param {number} reach
 */
export function patchesNear({ patches = [] }, [x, y], reach) {
  return patches.filter(({ size, toWorld }) => {
    const [left, top, right, bottom] = worldBounds([0, 0, ...size], toWorld);
    return x > left - reach && x < right + reach && y > top - reach && y < bottom + reach;
  });
}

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
 * Strokes the path with a dark edge, so that it shows on pale concrete too.
 * @param {Context} context
 * @param {Status} status
 * @param {number} width
 * @param {number[]} dashes
 */
function outline(context, status, width, dashes) {
  context.setLineDash(dashes);
  context.strokeStyle = "#0006";
  context.lineWidth = width + 1.5 * devicePixelRatio;
  context.stroke();
  context.strokeStyle = COLOURS[status];
  context.lineWidth = width;
  context.stroke();
  context.setLineDash([]);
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
  context.fillStyle = COLOURS[status];
  if (onScreen < SMALLEST_BOX * devicePixelRatio) {
    const [x, y] = mapped(view, [box[0], box[1]]);
    context.fillRect(x - 1.5 * width, y - 1.5 * width, 3 * width, 3 * width);
    return;
  }
  trace(context, view, cornersOf(box));
  outline(context, status, width, DASHED.includes(status) ? [4 * width, 3 * width] : []);
  if (knows !== "nose") return;
  const arrow = Math.min(0.24, (22 * width) / onScreen);
  trace(context, view, [pointOn(box, -arrow, 1), pointOn(box, arrow, 1), pointOn(box, 0, 1 + arrow * 1.3)]);
  context.fill();
}

/**
 * A dashed ring at the place of an aircraft that is only on the other date.
 * @param {Context} context
 * @param {DOMMatrix} view
 * @param {Box} box
 * @param {Status} status
 * @param {number} width Of the line.
 */
export function paintMarker(context, view, box, status, width) {
  context.beginPath();
  context.arc(...mapped(view, [box[0], box[1]]), Math.max(0.6 * boxSize(box) * view.a, 2 * width), 0, 2 * Math.PI);
  outline(context, status, width, [2 * width, 2 * width]);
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
  const units = roundLength((LONGEST_SCALE_BAR * ratio) / pixelsPerUnit);
  const text = `${units} ${unit}${northUp ? "   ↑ N" : ""}`;
  const length = units * pixelsPerUnit;
  const bottom = context.canvas.height - 10 * ratio;
  context.font = `${12 * ratio}px system-ui, sans-serif`;
  context.fillStyle = "#000b";
  context.fillRect(10 * ratio, bottom - 22 * ratio, length + context.measureText(text).width + 24 * ratio, 22 * ratio);
  context.fillStyle = "#fff";
  context.fillRect(18 * ratio, bottom - 12 * ratio, length, 3 * ratio);
  context.fillText(text, 26 * ratio + length, bottom - 7 * ratio);
}
