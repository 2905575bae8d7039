// The page as a whole: what is shown, what is chosen, and what can be done to it.

/** @import { Box, Data, Item, Knows, Point, Verdict } from "./data.js" */
import { byId, control, element, fileName } from "./data.js";
import { Gallery } from "./gallery.js";
import { boxSize, changed, mapped } from "./geometry.js";
import { CHANGE_ORDER, showChosen, showCounts, showSceneFacts, withCommas } from "./panels.js";
import { Store } from "./store.js";
import { USUAL_SPAN, Viewer } from "./viewer.js";

/** @type {Record<string, (item: Item) => number>} */
const SORT_KEYS = {
  best: (item) => -item.score,
  worst: (item) => item.score,
  large: (item) => -boxSize(item.box),
  small: (item) => boxSize(item.box),
  heading: (item) => item.box[4],
  scene: (item) => item.scene,
};
const LEAST_SCALE = 1e-3;
const MOST_SCALE = 200;
const FITTED_SHARE = 0.97;
const SIZES_IN_VIEW = 5; // Round a chosen aircraft.
const ADDED_PIXELS = 90; // On screen.

export class App {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.editable = !data.comparison;
    this.scene = 0;
    /** @type {number | null} */
    this.chosenId = null;
    /** @type {Record<string, string>} */
    this.filters = {};
    /** @type {Item[]} In the gallery. */
    this.shown = [];
    /** @type {Item[]} On the scenes. */
    this.drawn = [];
    this.adding = false;
    this.camera = { x: 0, y: 0, scale: 1 };
    /** @type {Store} */
    this.store = new Store(data, () => this.refresh());
    /** @type {Gallery} */
    this.gallery = new Gallery(this, byId("gallery"));
    /** @type {Viewer[]} */
    this.viewers = this.editable
      ? [new Viewer(this, byId("views"), [0])]
      : ["Before", "After"].map((word, side) => this.viewerOfSide(word, side));

    document.body.classList.toggle("comparing", !this.editable);
    byId("show").hidden = byId("scene").hidden = !this.editable;
    byId("only-scene-label").hidden = !this.editable || data.scenes.length < 2;
    byId("scene").append(...data.scenes.map((_, index) => element("option", { value: String(index) })));
    control("threshold").value = String(this.store.state.threshold);
    this.showScene(0);
    this.refresh();
    this.fit();
  }

  /**
   * @param {string} word
   * @param {number} side
   */
  viewerOfSide(word, side) {
    const { scenes } = this.data;
    const own = [...scenes.keys()].filter((index) => scenes[index].side === side);
    const { source, acquired } = scenes[own[0]];
    const date = acquired ? `, ${acquired.slice(0, 10)}` : "";
    return new Viewer(this, byId("views"), own, `${word}: ${fileName(source)}${date}`);
  }

  /** @returns {Item | undefined} */
  get chosen() {
    return this.chosenId === null ? undefined : this.store.items[this.chosenId];
  }

  /**
   * What an aircraft is counted under.
   * @param {Item} item
   * @returns {Record<string, string | null | undefined>}
   */
  facets(item) {
    if (!this.editable) return { change: item.columns.change };
    const { sizeClass } = this.store.measures(item);
    return { name: item.columns.role ?? item.label, size: sizeClass && `Size ${sizeClass}` };
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  toggleFilter(name, value) {
    if (this.filters[name] === value) delete this.filters[name];
    else this.filters[name] = value;
    this.refresh();
  }

  /** Whether an aircraft passes the lists and the filters, as they now are. */
  filter() {
    const { store } = this;
    const show = control("show").value;
    const onlyScene = control("only-scene").checked;
    const filters = Object.entries(this.filters);
    /** @type {Record<string, (item: Item) => boolean>} */
    const states = {
      all: () => true,
      counted: (item) => store.counted(item),
      unreviewed: (item) => !item.verdict,
      accepted: (item) => item.verdict === "accepted",
    };
    const inState = states[show] ?? ((item) => store.status(item) === show);
    return (/** @type {Item} */ item) =>
      inState(item) &&
      (!onlyScene || item.scene === this.scene) &&
      filters.every(([name, value]) => this.facets(item)[name] === value);
  }

  refresh() {
    const { store } = this;
    // In a comparison an aircraft that stayed is in both scenes, but counts once.
    const once = (/** @type {Item} */ item) => store.status(item) !== "stayed" || this.data.scenes[item.scene].side === 1;
    const rank = (/** @type {Item} */ item) => CHANGE_ORDER.indexOf(store.status(item));
    const key = SORT_KEYS[control("sort").value];
    this.drawn = store.items.filter(this.filter());
    this.shown = this.drawn.filter(once).sort((a, b) => rank(a) - rank(b) || key(a) - key(b));

    showCounts(this, store.items.filter((item) => store.counted(item) && once(item)));
    byId("shown").textContent = `${withCommas(this.shown.length)} shown`;
    control("threshold-value").value = store.state.threshold.toFixed(2);
    control("undo").disabled = !store.state.history.length;
    this.repaint();
  }

  repaint() {
    showChosen(this);
    this.gallery.refresh();
    this.look(this.camera.x, this.camera.y);
  }

  /** @param {number} index */
  showScene(index) {
    this.scene = index;
    control("scene").value = String(index);
    if (!this.editable) return;
    this.viewers[0].scenes = [index];
    showSceneFacts(this.data.scenes[index]);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  look(x, y, scale = this.camera.scale) {
    this.camera = { x, y, scale };
    for (const viewer of this.viewers) viewer.redraw();
  }

  /**
   * @param {number} factor
   * @param {Point} about The point that stays where it is.
   */
  zoom(factor, about = [this.camera.x, this.camera.y]) {
    const [x, y] = about;
    const scale = Math.min(Math.max(this.camera.scale * factor, LEAST_SCALE), MOST_SCALE);
    const back = this.camera.scale / scale;
    this.look(x + (this.camera.x - x) * back, y + (this.camera.y - y) * back, scale);
  }

  fit() {
    const points = this.viewers.flatMap((viewer) => viewer.scenes).flatMap((index) => {
      const { extent: [left, top, right, bottom], toWorld } = this.data.scenes[index];
      /** @type {Point[]} */
      const corners = [[left, top], [right, top], [left, bottom], [right, bottom]];
      return corners.map((corner) => mapped(new DOMMatrix(toWorld), corner));
    });
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, right] = [Math.min(...xs), Math.max(...xs)];
    const [top, bottom] = [Math.min(...ys), Math.max(...ys)];
    const { clientWidth, clientHeight } = this.viewers[0].canvas;
    const scale = Math.min(clientWidth / (right - left), clientHeight / (bottom - top));
    this.look((left + right) / 2, (top + bottom) / 2, FITTED_SHARE * scale);
  }

  /**
   * @param {number | null} id
   * @param {boolean} goThere
   */
  choose(id, goThere) {
    this.chosenId = id;
    const item = this.chosen;
    if (item && goThere) {
      const { clientWidth, clientHeight } = this.viewers[0].canvas;
      this.showScene(item.scene);
      this.look(item.box[0], item.box[1], Math.min(clientWidth, clientHeight) / boxSize(item.box) / SIZES_IN_VIEW);
    }
    const index = this.shown.findIndex((other) => other.id === id);
    if (index >= 0) this.gallery.reveal(index);
    this.repaint();
  }

  /**
   * The aircraft so many places on in the gallery.
   * @param {number} steps
   */
  neighbour(steps) {
    const index = this.shown.findIndex((item) => item.id === this.chosenId);
    return this.shown[index < 0 ? 0 : index + steps]?.id ?? this.chosenId;
  }

  /** @param {Verdict} verdict */
  judge(verdict) {
    if (!this.chosen) return;
    const next = this.neighbour(1);
    this.store.edit(this.chosen.id, { verdict });
    this.choose(next, true);
  }

  /**
   * @param {Box} box
   * @param {Knows} [knows]
   */
  reshape(box, knows) {
    if (!this.chosen) return;
    knows ??= this.chosen.knows;
    const turned = knows === "upright" && box[4] % 90 !== 0;
    this.store.edit(this.chosen.id, { box, knows: turned ? "rectangle" : knows });
  }

  /** @param {boolean} quarter Otherwise the nose and the tail change places. */
  turn(quarter) {
    if (!this.chosen) return;
    const { box } = this.chosen;
    const changes = quarter ? { length: box[3], span: box[2], heading: box[4] + 90 } : { heading: box[4] + 180 };
    this.reshape(changed(box, changes), "nose");
  }

  /** @param {boolean} adding */
  setAdding(adding) {
    this.adding = adding;
    byId("add").ariaPressed = String(adding);
    document.body.classList.toggle("adding", adding);
    if (adding) this.viewers[0].canvas.focus();
    this.repaint();
  }

  /**
   * @param {Box | undefined} box
   * @param {Point} point Where to put one of a usual size, if there is no box.
   */
  add(box, point) {
    const size = ADDED_PIXELS / this.camera.scale;
    const label = (this.chosen ?? this.store.items[0])?.label ?? "plane";
    this.setAdding(false);
    this.choose(this.store.add(this.scene, box ?? [...point, size, size * USUAL_SPAN, 0], label), false);
  }

  undo() {
    this.choose(this.store.undo(), true);
  }

  save() {
    const href = URL.createObjectURL(new Blob([this.store.toFile()], { type: "application/json" }));
    element("a", { href, download: "review.json" }).click();
  }
}
