"use strict";
// A box is [x, y, length, span, heading] in world units, as in Planform itself. Points are [x, y].

const radians = (degrees) => (degrees * Math.PI) / 180;
const wrapped = (degrees) => ((degrees % 360) + 360) % 360;
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const boxSize = (box) => Math.max(box[2], box[3]);

function mapped(matrix, [x, y]) {
  const point = matrix.transformPoint({ x, y });
  return [point.x, point.y];
}

// `right` and `ahead` are in half-spans and half-lengths.
function pointOn([x, y, length, span, heading], right, ahead) {
  const sin = Math.sin(radians(heading)), cos = Math.cos(radians(heading));
  return [x + (right * span * cos + ahead * length * sin) / 2, y + (right * span * sin - ahead * length * cos) / 2];
}

const cornersOf = (box) => [pointOn(box, -1, 1), pointOn(box, 1, 1), pointOn(box, 1, -1), pointOn(box, -1, -1)];

// How far a point is to the right of the box's centre, and ahead of it.
function placeIn(box, [x, y]) {
  const sin = Math.sin(radians(box[4])), cos = Math.cos(radians(box[4]));
  return [(x - box[0]) * cos + (y - box[1]) * sin, (x - box[0]) * sin - (y - box[1]) * cos];
}

function holds(box, point, slack) {
  const [right, ahead] = placeIn(box, point);
  return Math.abs(right) <= box[3] / 2 + slack && Math.abs(ahead) <= box[2] / 2 + slack;
}

function boxBetween(tail, nose, span) {
  const heading = wrapped((Math.atan2(nose[0] - tail[0], tail[1] - nose[1]) * 180) / Math.PI);
  return [(tail[0] + nose[0]) / 2, (tail[1] + nose[1]) / 2, Math.max(distance(tail, nose), 1), span, heading];
}
