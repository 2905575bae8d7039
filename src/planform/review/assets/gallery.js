// Every aircraft turned nose-up. Only the rows in sight exist, so its length costs nothing.

const LEAST_TILE = 120, CAPTION = 38;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // Strings become text, never markup.
  return made;
}

class Gallery {
  constructor(app, scroller) {
    this.app = app;
    this.scroller = scroller;
    this.holder = scroller.firstElementChild;
    this.tiles = new Map();
    scroller.addEventListener("scroll", () => this.fill());
    new ResizeObserver(() => this.refresh()).observe(scroller);
  }

  refresh() {
    this.columns = Math.max(Math.floor(this.holder.clientWidth / LEAST_TILE), 1);
    this.width = this.holder.clientWidth / this.columns;
    this.height = this.width + CAPTION;
    this.holder.style.height = `${Math.ceil(this.app.shown.length / this.columns) * this.height}px`;
    this.holder.replaceChildren(...(this.app.shown.length ? [] : [element("p", { className: "quiet" }, "No aircraft to show.")]));
    this.tiles.clear();
    this.fill();
  }

  fill() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(Math.floor(scrollTop / this.height) - 1, 0) * this.columns;
    const end = Math.min((Math.ceil((scrollTop + clientHeight) / this.height) + 1) * this.columns, this.app.shown.length);
    for (const [index, tile] of this.tiles) {
      if (index < first || index >= end) this.tiles.delete(index) && tile.remove();
    }
    for (let index = first; index < end; index++) {
      if (!this.tiles.has(index)) this.tiles.set(index, this.holder.appendChild(this.tile(index)));
    }
  }

  reveal(index) {
    const top = Math.floor(index / this.columns) * this.height, { scroller } = this;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + this.height + 16 - scroller.clientHeight), top);
  }

  tile(index) {
    const { app } = this, item = app.shown[index], status = app.store.status(item);
    const { length, span, heading, unit, sizeClass } = app.store.measures(item);
    const side = Math.round(this.width * devicePixelRatio), canvas = element("canvas", { width: side, height: side });
    const line = (left, right) => element("p", {}, element("span", {}, left), element("span", {}, right));
    const tile = element("div", { className: "tile", id: `aircraft-${item.id}`, role: "option", title: item.label },
      canvas,
      line(element("b", {}, item.label + (sizeClass ? ` · ${sizeClass}` : "")), item.added ? "" : item.score.toFixed(2)),
      line(`${length.toFixed(0)} × ${span.toFixed(0)} ${unit}`, heading === null ? "" : `${Math.round(heading) % 360}°`));
    if (status !== "unreviewed") tile.append(element("mark", { style: `background:${COLOURS[status]}` }, status));
    tile.classList.toggle("rejected", status === "rejected");
    tile.ariaSelected = item.id === app.chosenId;
    tile.style.cssText = `width:${this.width}px;left:${(index % this.columns) * this.width}px;top:${Math.floor(index / this.columns) * this.height}px`;
    tile.addEventListener("click", () => app.choose(item.id, true));

    const [x, y, , , angle] = item.box, context = canvas.getContext("2d");
    const view = new DOMMatrix().translate(side / 2, side / 2).scale(side / boxSize(item.box) / 1.45).rotate(-angle).translate(-x, -y);
    const paint = () => {
      if (app.store.reshaped(item)) paintScene(context, view, app.data.scenes[item.scene], paint);
      paintChip(context, view, item, paint);
      paintBox(context, view, item, status, devicePixelRatio);
    };
    paint();
    return tile;
  }
}
