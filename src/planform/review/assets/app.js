// The page as a whole: counts, filters, the chosen aircraft, and the keys.

const byId = (id) => document.getElementById(id);
const fileName = (source) => source.split(/[\\/]/).pop();
const CHANGE_ORDER = ["arrived", "left", "not seen", "stayed"];
const SIZE_NAMES = {
  A: "A · span < 15 m", B: "B · < 24 m", C: "C · < 36 m", D: "D · < 52 m", E: "E · < 65 m", F: "F · < 80 m", "over F": "wider than F",
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class App {
  constructor(data) {
    Object.assign(this, { data, editable: !data.comparison, scene: 0, chosenId: null, filters: {}, shown: [], drawn: [], adding: false });
    this.camera = { x: 0, y: 0, scale: 1 };
    this.store = new Store(data, () => this.refresh());
    this.gallery = new Gallery(this, byId("gallery"));
    this.viewers = this.editable ? [new Viewer(this, byId("views"))] : ["Before", "After"].map((word, side) => {
      const own = [...data.scenes.keys()].filter((index) => data.scenes[index].side === side), first = data.scenes[own[0]];
      const title = `${word}: ${fileName(first.source)}${first.acquired ? `, ${first.acquired.slice(0, 10)}` : ""}`;
      return Object.assign(new Viewer(this, byId("views"), title), { scenes: own });
    });
    document.body.classList.toggle("comparing", !this.editable);
    byId("show").hidden = byId("scene").hidden = !this.editable;
    byId("only-scene-label").hidden = !this.editable || data.scenes.length < 2;
    byId("scene").append(...data.scenes.map((scene, value) => element("option", { value }, fileName(scene.source))));
    byId("threshold").value = this.store.state.threshold;
    this.listen();
    this.showScene(0);
    this.refresh();
    this.fit();
  }

  get chosen() {
    return this.store.items[this.chosenId];
  }

  facets(item) {
    const { sizeClass } = this.store.measures(item);
    return this.editable ? { size: sizeClass && `Size ${sizeClass}`, label: item.label } : { change: item.change };
  }

  refresh() {
    const { store } = this, show = byId("show").value, onlyScene = byId("only-scene").checked;
    // In a comparison an aircraft that stayed is in both scenes, but counts once.
    const once = (item) => item.change !== "stayed" || this.data.scenes[item.scene].side === 1;
    const wanted = (item) => {
      const status = store.status(item), facets = this.facets(item);
      const state = { all: true, counted: store.counted(item), unreviewed: !item.verdict, accepted: item.verdict === "accepted" };
      return (state[show] ?? status === show) && (!onlyScene || item.scene === this.scene)
        && Object.entries(this.filters).every(([name, value]) => facets[name] === value);
    };
    const key = {
      best: (item) => -item.score, worst: (item) => item.score, large: (item) => -boxSize(item.box),
      small: (item) => boxSize(item.box), heading: (item) => item.box[4], scene: (item) => item.scene,
    }[byId("sort").value];
    const rank = (item) => CHANGE_ORDER.indexOf(item.change);
    this.drawn = store.items.filter(wanted);
    this.shown = this.drawn.filter(once).sort((a, b) => rank(a) - rank(b) || key(a) - key(b));
    this.showCounts(store.items.filter((item) => store.counted(item) && once(item)));
    byId("shown").textContent = `${this.shown.length.toLocaleString("en")} shown`;
    byId("threshold-value").value = store.state.threshold.toFixed(2);
    byId("undo").disabled = !store.state.history.length;
    this.showChosen();
  }

  showCounts(counted) {
    const { store, data } = this, tallies = new Map(), perScene = data.scenes.map(() => 0);
    for (const item of counted) {
      perScene[item.scene]++;
      for (const facet of Object.entries(this.facets(item))) {
        if (facet[1]) tallies.set(JSON.stringify(facet), (tallies.get(JSON.stringify(facet)) ?? 0) + 1);
      }
    }
    // A filter keeps its button even when nothing is left under it, or it could not be lifted.
    const always = this.editable ? Object.entries(this.filters) : CHANGE_ORDER.map((change) => ["change", change]);
    for (const facet of always) tallies.set(JSON.stringify(facet), tallies.get(JSON.stringify(facet)) ?? 0);
    const focused = document.activeElement?.dataset.facet;
    byId("counts").replaceChildren(...[...tallies].sort().map(([facet, count]) => {
      const [name, value] = JSON.parse(facet), on = this.filters[name] === value;
      const button = element("button", { ariaPressed: on, title: value }, element("b", {}, count.toLocaleString("en")),
        element("span", {}, name === "size" ? SIZE_NAMES[value.slice("Size ".length)] : value));
      button.dataset.facet = facet;
      button.onclick = () => {
        if (on) delete this.filters[name];
        else this.filters[name] = value;
        this.refresh();
      };
      return button;
    }));
    [...byId("counts").children].find((button) => button.dataset.facet === focused)?.focus();
    [...byId("scene").options].forEach((option, index) => (option.text = `${fileName(data.scenes[index].source)} (${perScene[index]})`));
    byId("labels").replaceChildren(...[...new Set(store.items.map((item) => item.label))].map((value) => element("option", { value })));
    const doubtful = store.items.filter((item) => store.status(item) === "doubtful").length;
    byId("total").textContent = counted.length.toLocaleString("en");
    byId("total-words").textContent = `aircraft ${this.editable ? `in ${data.scenes.length} scene${data.scenes.length > 1 ? "s" : ""}` : "on two dates"}`;
    byId("subtitle").textContent = data.comparison ?? `${doubtful} doubtful, not counted · ${Object.keys(store.state.edits).length} reviewed`
      + (store.kept ? "" : " · this browser cannot keep edits: save before you leave");
  }

  showChosen() {
    const item = this.chosen;
    let hint = "Choose an aircraft in the scene or the gallery. Drag to pan, scroll to zoom, and press ? for the keys.";
    if (item) {
      const { length, span, heading, unit } = this.store.measures(item);
      const place = item.lat == null ? [] : [`${Math.abs(item.lat).toFixed(5)}° ${item.lat < 0 ? "S" : "N"}, ${Math.abs(item.lon).toFixed(5)}° ${item.lon < 0 ? "W" : "E"}`];
      const score = item.added ? [] : [`score ${item.score.toFixed(2)}`];
      hint = [this.store.status(item), ...score, ...place, fileName(this.data.scenes[item.scene].source)].join(" · ");
      const values = { label: item.label, length: length.toFixed(1), span: span.toFixed(1), heading: heading?.toFixed(0) ?? "" };
      for (const [id, value] of Object.entries(values)) byId(id).value = value;
      for (const note of document.querySelectorAll(".unit")) note.textContent = `, ${unit}`;
    }
    byId("hint").textContent = this.adding ? "Drag from the tail to the nose, or press Enter for a box in the middle. Esc cancels." : hint;
    byId("fields").hidden = !item;
    byId("gallery").setAttribute("aria-activedescendant", item ? `aircraft-${item.id}` : "");
    this.gallery.refresh();
    this.look(this.camera.x, this.camera.y);
  }

  showScene(index) {
    const { width, height, gsd, acquired, picture } = this.data.scenes[index];
    byId("scene").value = this.scene = index;
    if (!this.editable) return;
    this.viewers[0].scenes = [index];
    const facts = [`${width} × ${height} px`, gsd && `${gsd.toPrecision(2)} m a pixel`, acquired?.replace("T", " "), !picture && "imagery not found"];
    byId("scene-facts").textContent = facts.filter(Boolean).join(" · ");
  }

  look(x, y, scale = this.camera.scale) {
    this.camera = { x, y, scale };
    for (const viewer of this.viewers) viewer.redraw();
  }

  zoom(factor, [x, y] = [this.camera.x, this.camera.y]) {
    const scale = Math.min(Math.max(this.camera.scale * factor, 1e-3), 200), back = this.camera.scale / scale;
    this.look(x + (this.camera.x - x) * back, y + (this.camera.y - y) * back, scale);
  }

  fit() {
    const points = this.viewers.flatMap((viewer) => viewer.scenes).flatMap((index) => {
      const { extent: [x0, y0, x1, y1], toWorld } = this.data.scenes[index];
      return [[x0, y0], [x1, y0], [x0, y1], [x1, y1]].map((point) => mapped(new DOMMatrix(toWorld), point));
    });
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => pick(...points.map((point) => point[axis]))));
    const { clientWidth, clientHeight } = this.viewers[0].canvas;
    this.look((left + right) / 2, (top + bottom) / 2, 0.97 * Math.min(clientWidth / (right - left), clientHeight / (bottom - top)));
  }

  choose(id, goThere) {
    this.chosenId = id;
    const item = this.chosen, index = this.shown.findIndex((other) => other.id === id);
    if (item && goThere) {
      const { clientWidth, clientHeight } = this.viewers[0].canvas;
      this.showScene(item.scene);
      this.look(item.box[0], item.box[1], Math.min(clientWidth, clientHeight) / boxSize(item.box) / 5);
    }
    if (index >= 0) this.gallery.reveal(index);
    this.showChosen();
  }

  neighbour(steps) {
    const index = this.shown.findIndex((item) => item.id === this.chosenId);
    return this.shown[index < 0 ? 0 : index + steps]?.id ?? this.chosenId;
  }

  judge(verdict) {
    const next = this.neighbour(1);
    this.store.edit(this.chosenId, { verdict });
    this.choose(next, true);
  }

  reshape(box, knows = this.chosen.knows) {
    const turned = knows === "upright" && box[4] % 90 !== 0;
    this.store.edit(this.chosenId, { box: box.with(4, wrapped(box[4])), knows: turned ? "rectangle" : knows });
  }

  turn(quarter) {
    const [x, y, length, span, heading] = this.chosen.box;
    this.reshape(quarter ? [x, y, span, length, heading + 90] : [x, y, length, span, heading + 180], "nose");
  }

  setAdding(adding) {
    byId("add").ariaPressed = this.adding = adding;
    document.body.classList.toggle("adding", adding);
    if (adding) this.viewers[0].canvas.focus();
    this.showChosen();
  }

  add(box, point) {
    const size = 90 / this.camera.scale, label = (this.chosen ?? this.store.items[0])?.label ?? "plane";
    this.setAdding(false);
    this.choose(this.store.add(this.scene, box ?? [...point, size, size * 0.9, 0], label), false);
  }

  undo() {
    this.choose(this.store.undo(), true);
  }

  save() {
    const href = URL.createObjectURL(new Blob([this.store.toFile()], { type: "application/json" }));
    element("a", { href, download: "review.json" }).click();
  }

  switchTheme() {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  }

  listen() {
    const clicks = {
      undo: () => this.undo(), save: () => this.save(), theme: () => this.switchTheme(), help: () => byId("keys").showModal(),
      add: () => this.setAdding(!this.adding), fit: () => this.fit(), "zoom-in": () => this.zoom(1.5), "zoom-out": () => this.zoom(1 / 1.5),
      accept: () => this.judge("accepted"), reject: () => this.judge("rejected"), turn: (event) => this.turn(event.shiftKey),
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
    for (const id of ["show", "sort", "only-scene"]) {
      byId(id).onchange = () => {
        byId("gallery").scrollTop = 0;
        this.refresh();
      };
    }
    byId("threshold").oninput = (event) => this.store.setThreshold(+event.target.value);
    byId("scene").onchange = (event) => {
      this.chosenId = null;
      this.showScene(+event.target.value);
      this.refresh();
      this.fit();
    };
    byId("label").onchange = ({ target }) => target.value.trim() && this.store.edit(this.chosenId, { label: target.value.trim() });
    for (const [id, place] of Object.entries({ length: 2, span: 3, heading: 4 })) {
      byId(id).onchange = ({ target }) => target.value && target.validity.valid
        && this.reshape(this.chosen.box.with(place, +target.value), id === "heading" ? "nose" : undefined);
    }
    // A field must commit to the aircraft it was typed for, before a click chooses another.
    addEventListener("pointerdown", ({ target }) => target.closest("#fields") || document.activeElement?.closest("#fields input")?.blur(), true);
    addEventListener("keydown", (event) => this.pressed(event) !== false && event.preventDefault());
  }

  // Returns false for a key that is the browser's.
  pressed(event) {
    const { target, shiftKey } = event, key = event.key.toLowerCase(), arrow = ARROWS[event.key], { x, y, scale } = this.camera;
    const typing = target.matches("#fields input"), control = event.ctrlKey || event.metaKey;
    if (byId("keys").open || (event.altKey && !"[]".includes(key))) return false;
    if (typing && ["enter", "escape"].includes(key)) return byId("gallery").focus();
    if (control && this.editable && key === "s") return this.save();
    if (typing || (arrow && target.matches("input, select"))) return false;
    if (control && !event.altKey) return this.editable && key === "z" ? this.undo() : false;
    const item = this.editable && this.chosen;
    if (arrow && shiftKey && item) return this.reshape([item.box[0] + (2 * arrow[0]) / scale, item.box[1] + (2 * arrow[1]) / scale, ...item.box.slice(2)]);
    if (arrow && target.matches("#views canvas")) return this.look(x + (40 * arrow[0]) / scale, y + (40 * arrow[1]) / scale);
    if (arrow) return this.choose(this.neighbour(arrow[0] + arrow[1] * this.gallery.columns), true);
    if (key === "enter" && this.adding) return this.add(null, [x, y]);
    if (key === "escape") return this.adding ? this.setAdding(false) : this.choose(null, false);
    if (item && "[]".includes(key)) return this.reshape(item.box.with(4, item.box[4] + (key === "[" ? -1 : 1)));
    if (item && key === "l") return byId("label").select();
    if (item && key === "t") return this.turn(shiftKey);
    const button = {
      "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit", "?": "help",
      ...(this.editable && { n: "add", u: "undo" }), ...(item && { a: "accept", r: "reject" }),
    }[key];
    return button ? byId(button).click() : false;
  }
}

const app = new App(JSON.parse(byId("data").textContent));
