// The page as a whole: what is shown, what is chosen, and what can be done to it.

/** @import { Box, Data, Item, Knows, Point, Verdict } from "./data.js" */
import { byId, control, say, withCommas } from "./data.js";
import { Gallery } from "./gallery.js";
import { boundsOf, boxBetween, boxSize, changed, distance, worldBounds } from "./geometry.js";
import { USUAL_SPAN } from "./gestures.js";
import { filterOf, sorted } from "./listing.js";
import { showChosen, showCounts, showSceneFacts } from "./panels.js";
import { SceneList } from "./scenes.js";
import { Store } from "./store.js";
import { Viewer } from "./viewer.js";

const LEAST_ZOOM = 0.25; // Of that at which the scene fits.
const MOST_SCALE = 200;
const FITTED_SHARE = 0.97;
const SIZES_IN_VIEW = 5; // Round a chosen aircraft.
const ADDED_PIXELS = 90; // On screen.
const ADDED_LABEL = "plane";

export class App {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.scene = 0;
    /** @type {number | null} */
    this.chosenId = null;
    /** @type {Set<number>} Those that are named or judged together, if any. */
    this.selected = new Set();
    /** @type {Item | undefined} What the gallery is sorted by likeness to. */
    this.example = undefined;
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
    const originals = this.store.originals.flat();
    /** @type {Knows} Of an added aircraft. */
    this.newKnows = originals.length && originals.every((item) => item.knows === "upright") ? "upright" : "nose";
    /** @type {SceneList} */
    this.sceneList = new SceneList(this);
    /** @type {Gallery} */
    this.gallery = new Gallery(this, byId("gallery"));
    /** @type {Viewer[]} */
    this.viewers = data.comparison
      ? this.sides.map(({ scenes, title }) => new Viewer(this, byId("views"), scenes, title))
      : [new Viewer(this, byId("views"), [0])];

    document.body.classList.toggle("comparing", Boolean(data.comparison));
    document.body.classList.toggle("one-scene", data.scenes.length < 2);
    this.sceneList.sort();
    this.goToScene(this.sceneList.order[0]);
  }

  /** The two dates of a comparison. */
  get sides() {
    return ["Before", "After"].map((word, side) => {
      const scenes = [...this.data.scenes.keys()].filter((index) => this.data.scenes[index].side === side);
      const { acquired } = this.data.scenes[scenes[0]];
      return { scenes, title: `${word}: ${acquired ? `${acquired.slice(0, 10)}, ` : ""}${this.sceneList.names[scenes[0]]}` };
    });
  }

  /** @returns {Item | undefined} */
  get chosen() {
    return this.store.byId.get(this.chosenId ?? -1);
  }

  /** What a name or a verdict is given to. An aircraft that stayed gets it on both dates. */
  get targets() {
    const own = this.selected.size ? this.shown.filter((item) => this.selected.has(item.id)) : this.chosen ? [this.chosen] : [];
    return own.flatMap((item) => [item, this.store.pairs?.partner(item) ?? []].flat());
  }

  /** The aircraft that the page counts, each once. */
  get counted() {
    return this.store.items.filter((item) => this.store.counted(item) && (this.store.pairs?.isListed(item) ?? true));
  }

  /**
   * @param {string} name
   * @param {string} value "" lifts the filter, and so does the value that it has.
   */
  toggleFilter(name, value) {
    if (!value || this.filters[name] === value) delete this.filters[name];
    else this.filters[name] = value;
    byId("gallery").scrollTop = 0;
    this.refresh();
  }

  refresh() {
    const { store } = this;
    this.drawn = store.items.filter(filterOf(this));
    this.shown = sorted(this, this.drawn.filter((item) => store.pairs?.isListed(item) ?? true));
    // Nothing that is out of sight may be edited with the others.
    this.selected = new Set(this.shown.map((item) => item.id).filter((id) => this.selected.has(id)));

    showCounts(this);
    this.sceneList.showCounts();
    byId("shown").textContent = `${withCommas(this.shown.length)} shown`;
    control("threshold").value = String(store.threshold);
    control("threshold-value").value = store.threshold.toFixed(2);
    control("undo").disabled = !store.history.length;
    this.repaint();
  }

  repaint() {
    showChosen(this);
    this.gallery.refresh();
    this.look(this.camera.x, this.camera.y);
  }

  // Where the page looks.

  /** @param {number} index */
  showScene(index) {
    this.scene = index;
    if (this.data.comparison) return;
    control("scene").value = String(index);
    control("previous").disabled = this.sceneList.neighbour(-1) === undefined;
    control("next").disabled = this.sceneList.neighbour(1) === undefined;
    this.viewers[0].scenes = [index];
    showSceneFacts(this.data.scenes[index]);
  }

  /** @param {number | undefined} index */
  goToScene(index) {
    if (index === undefined) return;
    this.chosenId = null;
    this.showScene(index);
    this.refresh();
    this.fit();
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
   * The bounds of some scenes, in world units.
   * @param {number[]} scenes
   */
  boundsOf(scenes) {
    const each = scenes.map((index) => worldBounds(this.data.scenes[index].extent, this.data.scenes[index].toWorld));
    return boundsOf(each.flatMap(([left, top, right, bottom]) => /** @type {Point[]} */ ([[left, top], [right, bottom]])));
  }

  /** The camera that shows all of what the viewers have. */
  get fitted() {
    const [left, top, right, bottom] = this.boundsOf(this.viewers.flatMap((viewer) => viewer.scenes));
    const { clientWidth, clientHeight } = this.viewers[0].canvas;
    const scale = FITTED_SHARE * Math.min(clientWidth / (right - left), clientHeight / (bottom - top));
    return { x: (left + right) / 2, y: (top + bottom) / 2, scale };
  }

  fit() {
    const { x, y, scale } = this.fitted;
    this.look(x, y, scale);
  }

  /**
   * @param {number} factor
   * @param {Point} about The point that stays where it is.
   */
  zoom(factor, about = [this.camera.x, this.camera.y]) {
    const [x, y] = about;
    const scale = Math.min(Math.max(this.camera.scale * factor, LEAST_ZOOM * this.fitted.scale), MOST_SCALE);
    const back = this.camera.scale / scale;
    this.look(x + (this.camera.x - x) * back, y + (this.camera.y - y) * back, scale);
  }

  /** @param {Item} item */
  goTo(item) {
    this.showScene(item.scene);
    const { clientWidth, clientHeight } = this.viewers[0].canvas;
    const scale = Math.min(clientWidth, clientHeight) / boxSize(item.box) / SIZES_IN_VIEW;
    if (scale > this.fitted.scale) this.look(item.box[0], item.box[1], scale);
    else this.fit();
  }

  // What is chosen.

  /**
   * @param {number | null} id
   * @param {boolean} goThere
   */
  choose(id, goThere) {
    this.chosenId = id;
    this.selected.clear();
    if (this.chosen && goThere) this.goTo(this.chosen);
    const index = this.shown.findIndex((other) => other.id === id);
    if (index >= 0) this.gallery.reveal(index);
    this.repaint();
  }

  /** @param {number} id */
  toggleSelected(id) {
    if (!this.selected.size && this.chosen && this.chosenId !== id) this.selected.add(this.chosen.id);
    if (!this.selected.delete(id)) this.selected.add(id);
    this.chosenId = this.selected.has(id) ? id : null;
    this.repaint();
  }

  /**
   * Adds all from the chosen one, or the first, to this one.
   * @param {number} id
   */
  selectUpTo(id) {
    const ends = [this.chosenId, id].map((end) => Math.max(this.shown.findIndex((item) => item.id === end), 0));
    for (const item of this.shown.slice(Math.min(...ends), Math.max(...ends) + 1)) this.selected.add(item.id);
    this.repaint();
  }

  selectAll() {
    this.selected = new Set(this.selected.size === this.shown.length ? [] : this.shown.map((item) => item.id));
    this.repaint();
  }

  sortByLikeness() {
    this.example = this.chosen ?? this.shown[0];
    control("sort").value = "like";
    byId("gallery").scrollTop = 0;
    this.refresh();
  }

  /**
   * The aircraft so many places on in the gallery.
   * @param {number} steps
   */
  neighbour(steps) {
    const index = this.shown.findIndex((item) => item.id === this.chosenId);
    return this.shown[index < 0 ? 0 : index + steps]?.id ?? this.chosenId;
  }

  // Edits.

  /** @param {Verdict} verdict */
  judge(verdict) {
    if (!this.targets.length) return;
    const next = this.selected.size ? null : this.neighbour(1);
    this.store.edit(this.targets, () => ({ verdict }));
    this.choose(next, true);
  }

  /** @param {string} label */
  name(label) {
    if (!this.targets.length) return;
    const wereMany = this.selected.size > 0;
    this.store.relabel(this.targets, label);
    if (wereMany) this.choose(null, false);
  }

  /**
   * @param {Box} box
   * @param {Knows} [knows]
   */
  reshape(box, knows) {
    const item = this.chosen;
    if (!item) return;
    if (!this.store.isOn(item.scene, box) && this.store.isOn(item.scene, item.box)) {
      say("That would put it outside the ground that was searched.");
      return;
    }
    knows ??= item.knows;
    const turned = knows === "upright" && Math.round(box[4] * 10) % 900 !== 0;
    this.store.edit([item], () => ({ corners: this.store.cornersIn(item.scene, box), knows: turned ? "rectangle" : knows }));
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
   * From tail to nose; or, on a photograph, from corner to corner.
   * @param {Point} start
   * @param {Point} end
   * @returns {Box}
   */
  newBox(start, end) {
    const box = boxBetween(start, end, distance(start, end) * USUAL_SPAN);
    const [span, length] = [0, 1].map((axis) => Math.max(Math.abs(end[axis] - start[axis]), 1));
    return this.newKnows === "upright" ? changed(box, { length, span, heading: 0 }) : box;
  }

  /**
   * @param {Point} point
   * @returns {Box}
   */
  usualBox(point) {
    const size = ADDED_PIXELS / this.camera.scale;
    return [...point, size, size * USUAL_SPAN, 0];
  }

  /**
   * @param {number[]} scenes It goes on the first of these that shows its place.
   * @param {Box} box
   */
  add(scenes, box, label = ADDED_LABEL) {
    const { store } = this;
    this.setAdding(false);
    const scene = scenes.find((index) => store.isOn(index, box));
    if (scene === undefined) {
      say("Nothing was added: that is outside the ground that was searched.");
      return;
    }
    const there = store.itemAt(scene, box);
    const id = there && there.verdict !== "rejected" ? there.id : store.add(scene, { box, knows: this.newKnows, label });
    if (there && store.state(there) === "doubtful") {
      store.edit([there], () => ({}));
      say("A doubtful aircraft was there already, and has been accepted.");
    } else if (there && there.verdict !== "rejected") {
      say("Nothing was added: this aircraft is there already.");
    }
    if (!this.drawn.some((item) => item.id === id)) this.liftFilters();
    this.choose(id, false);
  }

  liftFilters() {
    this.filters = {};
    control("show").value = "all";
    this.refresh();
  }

  /** For a change that is none: the aircraft was missed on the other date. */
  addOnOtherDate() {
    const { chosen, store: { pairs } } = this;
    if (!chosen || !pairs || pairs.partner(chosen)) return;
    const next = this.neighbour(1);
    const scene = pairs.otherScene(chosen);
    if (scene < 0) say("The other date does not show that ground.");
    else if (pairs.opposite(chosen).length) say("The other date has another aircraft there. If they are one, reject that first.");
    else {
      this.store.add(scene, chosen);
      this.choose(next, true);
    }
  }

  undo() {
    this.choose(this.store.undo(), true);
  }
}
