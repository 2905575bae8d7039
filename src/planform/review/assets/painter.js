// Drawing imagery and boxes on a canvas, for both the scene and the gallery.

const COLOURS = {
  unreviewed: "#2fd8ff", accepted: "#58e07c", added: "#58e07c", doubtful: "#ffd23f", rejected: "#ff7070",
  stayed: "#2fd8ff", arrived: "#58e07c", left: "#ff7070", "not seen": "#c3c9d2",
};
const MOST_DECODED = 1500;
const decoded = new Map();

// Returns the picture if it is ready, and otherwise calls back when it is.
function picture(owner, jpeg, whenReady) {
  let image = decoded.get(owner);
  if (!image) {
    image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` });
    if (decoded.size >= MOST_DECODED) decoded.delete(decoded.keys().next().value);
  }
  decoded.delete(owner);
  decoded.set(owner, image);
  if (image.complete) return image;
  image.addEventListener("load", whenReady, { once: true });
  return null;
}

function paintPicture(context, view, image, toWorld) {
  if (!image) return;
  context.save();
  context.setTransform(view.multiply(new DOMMatrix(toWorld)));
  context.drawImage(image, 0, 0);
  context.restore();
}

function paintScene(context, view, scene, whenReady) {
  if (scene.picture) paintPicture(context, view, picture(scene, scene.picture, whenReady), scene.pictureToWorld);
}

function paintChip(context, view, item, whenReady) {
  if (item.chip) paintPicture(context, view, picture(item.id, item.chip, whenReady), item.chipToWorld);
}

function trace(context, view, points) {
  points.forEach(([x, y], index) =>
    context[index ? "lineTo" : "moveTo"](view.a * x + view.c * y + view.e, view.b * x + view.d * y + view.f));
  context.closePath();
}

function paintBox(context, view, item, status, width) {
  const { box } = item, onScreen = boxSize(box) * Math.hypot(view.a, view.b);
  context.strokeStyle = context.fillStyle = COLOURS[status];
  if (onScreen < 7 * devicePixelRatio) {
    const x = view.a * box[0] + view.c * box[1] + view.e, y = view.b * box[0] + view.d * box[1] + view.f;
    context.fillRect(x - 1.5 * width, y - 1.5 * width, 3 * width, 3 * width);
    return;
  }
  context.lineWidth = width;
  context.setLineDash(["doubtful", "rejected", "not seen"].includes(status) ? [4 * width, 3 * width] : []);
  context.beginPath();
  trace(context, view, cornersOf(box));
  context.stroke();
  context.setLineDash([]);
  if (item.knows !== "nose") return;
  const size = Math.min(0.24, (22 * width) / onScreen);
  context.beginPath();
  trace(context, view, [pointOn(box, -size, 1), pointOn(box, size, 1), pointOn(box, 0, 1 + size * 1.3)]);
  context.fill();
}

function paintScale(context, pixelsPerUnit, unit, northUp) {
  const ratio = devicePixelRatio, bottom = context.canvas.height - 10 * ratio, most = (120 * ratio) / pixelsPerUnit;
  const power = 10 ** Math.floor(Math.log10(most)), units = [5, 2, 1].find((n) => n * power <= most) * power;
  const text = `${+units.toPrecision(2)} ${unit}${northUp ? "   ↑ N" : ""}`, length = units * pixelsPerUnit;
  context.font = `${12 * ratio}px system-ui, sans-serif`;
  context.fillStyle = "#000b";
  context.fillRect(10 * ratio, bottom - 22 * ratio, length + context.measureText(text).width + 24 * ratio, 22 * ratio);
  context.fillStyle = "#fff";
  context.fillRect(18 * ratio, bottom - 12 * ratio, length, 3 * ratio);
  context.fillText(text, 26 * ratio + length, bottom - 7 * ratio);
}
