// A scene to pan and zoom, on which boxes are chosen, adjusted and added. Two viewers can share one camera.

const HANDLES = { nose: [0, 1], tail: [0, -1], left: [-1, 0], right: [1, 0] };

class Viewer {
  constructor(app, parent, title) {
    this.app = app;
    this.scenes = [];
    this.canvas = element("canvas", { tabIndex: 0, ariaLabel: title ?? "Scene; arrow keys pan, plus and minus zoom" });
    parent.append(element("div", {}, this.canvas, ...(title ? [element("p", {}, title)] : [])));
    this.redraw = () => (this.frame ??= requestAnimationFrame(() => this.draw()));
    new ResizeObserver(this.redraw).observe(this.canvas);
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.move(event));
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointercancel", () => (this.drag = null));
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      app.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) * 0.01, 0.25)), this.pointAt(event));
    }, { passive: false });
  }

  get visible() {
    return this.app.drawn.filter((item) => this.scenes.includes(item.scene));
  }

  pointAt(event) {
    const { x, y, scale } = this.app.camera, { clientWidth, clientHeight } = this.canvas;
    return [x + (event.offsetX - clientWidth / 2) / scale, y + (event.offsetY - clientHeight / 2) / scale];
  }

  press(event) {
    const { app } = this, start = this.pointAt(event), chosen = app.editable ? app.chosen : null;
    this.canvas.setPointerCapture(event.pointerId);
    let kind = app.adding ? "add" : "pan";
    if (!app.adding && chosen?.scene === app.scene && boxSize(chosen.box) * app.camera.scale > 40) {
      const near = (name) => distance(pointOn(chosen.box, ...HANDLES[name]), start) * app.camera.scale < 10;
      kind = Object.keys(HANDLES).find(near) ?? (holds(chosen.box, start, 0) ? "shift" : "pan");
    }
    this.drag = { kind, start, from: [event.offsetX, event.offsetY], moved: false };
  }

  move(event) {
    const { drag, app } = this;
    if (!drag || !(drag.moved ||= distance(drag.from, [event.offsetX, event.offsetY]) > 3)) return;
    const point = this.pointAt(event), dx = point[0] - drag.start[0], dy = point[1] - drag.start[1], box = app.chosen?.box;
    if (drag.kind === "pan") return app.look(app.camera.x - dx, app.camera.y - dy);
    if (drag.kind === "add") drag.box = boxBetween(drag.start, point, distance(drag.start, point) * 0.9);
    else if (drag.kind === "shift") drag.box = [box[0] + dx, box[1] + dy, ...box.slice(2)];
    else if (drag.kind === "nose") drag.box = boxBetween(pointOn(box, 0, -1), point, box[3]);
    else if (drag.kind === "tail") drag.box = boxBetween(point, pointOn(box, 0, 1), box[3]);
    else drag.box = box.with(3, Math.max(2 * Math.abs(placeIn(box, point)[0]), 1));
    this.redraw();
  }

  release(event) {
    const { drag, app } = this, point = this.pointAt(event);
    this.drag = null;
    if (drag?.kind === "add") app.add(drag.box, point);
    else if (drag?.box) app.reshape(drag.box);
    else if (drag && !drag.moved) {
      const under = this.visible.filter((item) => holds(item.box, point, 5 / app.camera.scale));
      app.choose(under.sort((a, b) => distance(a.box, point) - distance(b.box, point))[0]?.id ?? null, false);
    }
  }

  draw() {
    this.frame = null;
    const { canvas, app, drag } = this, { x, y, scale } = app.camera, ratio = devicePixelRatio;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    const context = canvas.getContext("2d"), scenes = this.scenes.map((index) => app.data.scenes[index]);
    const view = new DOMMatrix().translate(canvas.width / 2, canvas.height / 2).scale(scale * ratio).translate(-x, -y);
    const reach = Math.hypot(canvas.clientWidth, canvas.clientHeight) / 2 / scale;
    const items = this.visible.filter((item) => distance(item.box, [x, y]) < reach + boxSize(item.box));
    for (const scene of scenes) paintScene(context, view, scene, this.redraw);
    // The scene's picture may be much reduced, and then an aircraft's own chip shows more of it.
    const coarseness = (matrix) => (matrix ? Math.hypot(matrix[0], matrix[1]) : Infinity);
    for (const item of items.length < 200 ? items : []) {
      const { pictureToWorld, toWorld } = app.data.scenes[item.scene], step = coarseness(pictureToWorld);
      const finer = Math.max(coarseness(item.chipToWorld), coarseness(toWorld));
      if (step * scale > 1.5 && step > 1.2 * finer) paintChip(context, view, item, this.redraw);
    }
    for (const item of items) {
      if (item.id !== app.chosenId) paintBox(context, view, item, app.store.status(item), 1.5 * ratio);
    }
    if (drag?.kind === "add" && drag.box) paintBox(context, view, { box: drag.box, knows: "nose" }, "added", 2 * ratio);
    else if (this.scenes.includes(app.chosen?.scene)) this.drawChosen(context, view, { ...app.chosen, box: drag?.box ?? app.chosen.box });
    paintScale(context, scale * ratio, scenes[0].gsd ? "m" : "px", scenes[0].north);
  }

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
