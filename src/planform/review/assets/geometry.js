// Boxes and points in world units, by Planform's own convention.

/** @import { Box, Point } from "./data.js" */

/** @param {number} degrees */
const radians = (degrees) => (degrees * Math.PI) / 180;

/** @param {number} degrees */
export const wrapped = (degrees) => ((degrees % 360) + 360) % 360;

/**
 * Between points, or the centres of boxes.
 * @param {number[]} a
 * @param {number[]} b
 */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {Box} box */
export const boxSize = (box) => Math.max(box[2], box[3]);

/**
 * @param {Box} box
 * @param {{x?: number, y?: number, length?: number, span?: number, heading?: number}} changes
 * @returns {Box}
 */
export function changed(box, { x = box[0], y = box[1], length = box[2], span = box[3], heading = box[4] }) {
  return [x, y, length, span, wrapped(heading)];
}

/**
 * @param {DOMMatrix} matrix
 * @param {Point} point
 * @returns {Point}
 */
export function mapped(matrix, [x, y]) {
  return [matrix.a * x + matrix.c * y + matrix.e, matrix.b * x + matrix.d * y + matrix.f];
}

/**
 * @param {Box} box
 * @param {number} right In half spans.
 * @param {number} ahead In half lengths.
 * @returns {Point}
 */
export function pointOn([x, y, length, span, heading], right, ahead) {
  const sin = Math.sin(radians(heading));
  const cos = Math.cos(radians(heading));
  return [x + (right * span * cos + ahead * length * sin) / 2, y + (right * span * sin - ahead * length * cos) / 2];
}

/** @param {Box} box */
export const cornersOf = (box) => [pointOn(box, -1, 1), pointOn(box, 1, 1), pointOn(box, 1, -1), pointOn(box, -1, -1)];

/**
 * How far a point is to the right of the box's centre, and ahead of it.
 * @param {Box} box
 * @param {Point} point
 */
export function placeIn(box, [x, y]) {
  const sin = Math.sin(radians(box[4]));
  const cos = Math.cos(radians(box[4]));
  return [(x - box[0]) * cos + (y - box[1]) * sin, (x - box[0]) * sin - (y - box[1]) * cos];
}

/**
 * @param {Box} box
 * @param {Point} point
 * @param {number} slack
 */
export function holds(box, point, slack) {
  const [right, ahead] = placeIn(box, point);
  return Math.abs(right) <= box[3] / 2 + slack && Math.abs(ahead) <= box[2] / 2 + slack;
}

/**
 * @param {Point} tail
 * @param {Point} nose
 * @param {number} span
 * @returns {Box}
 */
export function boxBetween(tail, nose, span) {
  const heading = wrapped((Math.atan2(nose[0] - tail[0], tail[1] - nose[1]) * 180) / Math.PI);
  return [...midway(tail, nose), Math.max(distance(tail, nose), 1), span, heading];
}

/** @type {(a: number[], b: number[]) => Point} */
export const midway = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

/**
 * The middle of eight numbers that are four corners.
 * @param {number[]} corners
 */
export const centreOf = (corners) => midway(corners, corners.slice(4));

/**
 * @param {number[]} corners In a scene's pixels, with the nose edge first.
 * @param {DOMMatrix} toWorld
 * @returns {Box}
 */
export function boxOf(corners, toWorld) {
  const [a, b, c, d] = [0, 2, 4, 6].map((at) => mapped(toWorld, [corners[at], corners[at + 1]]));
  const box = boxBetween(midway(c, d), midway(a, b), distance(a, b));
  return changed(box, { length: distance(b, c), heading: Math.round(box[4] * 100) / 100 });
}

/**
 * The least x and y of some points, and the greatest.
 * @param {Point[]} points
 */
export function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]).sort((a, b) => a - b));
  return [xs[0], ys[0], xs[xs.length - 1], ys[ys.length - 1]];
}

/**
 * The bounds, in world units, of a rectangle of pixels.
 * @param {number[]} rectangle Its left, top, right and bottom.
 * @param {number[]} toWorld
 */
export function worldBounds([left, top, right, bottom], toWorld) {
  const matrix = new DOMMatrix(toWorld);
  /** @type {Point[]} */
  const corners = [[left, top], [right, top], [left, bottom], [right, bottom]];
  return boundsOf(corners.map((corner) => mapped(matrix, corner)));
}

/** @param {number[]} toWorld */
export const pixelSize = (toWorld) => Math.hypot(toWorld[0], toWorld[1]);

/**
 * The longest of 1, 2 and 5 times a power of ten that is no more than this, for a scale bar.
 * @param {number} most
 */
export function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return Number((([5, 2].find((step) => step * power <= most) ?? 1) * power).toPrecision(2));
}
