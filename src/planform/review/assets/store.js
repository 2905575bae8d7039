// The aircraft as they now are: the page's own, with the edits laid over them.

/** @import { Box, Change, Data, Item, Row, Scene, State } from "./data.js" */
/** @import { Changes, Edit } from "./edits.js" */
import { grouped } from "./data.js";
import { Edits, keyOf } from "./edits.js";
import { boxOf, centreOf, cornersOf, distance, mapped } from "./geometry.js";
import { Pairs } from "./pairs.js";

const SAME_PLACE = 0.2; // Of a box's diagonal. No two aircraft stand with their centres so near.
const NO_NAMES = { role: null, role_score: null, type: null, type_score: null, type_alternatives: null };
const MEASURES = ["heading_deg", "length_m", "wingspan_m", "size_class", "lon", "lat"];

/** @type {(columns: Record<string, any[]>, index: number) => any} */
const rowAt = (columns, index) => Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[index]]));

/**
 * @param {Scene} scene
 * @returns {Row[]}
 */
const rowsOf = ({ fields, columns }) => fields.label.map((_, index) => ({ ...rowAt(fields, index), columns: rowAt(columns, index) }));

/** @param {number[]} corners */
const reachOf = (corners) => SAME_PLACE * distance(corners, corners.slice(4));

export class Store {
  /**
   * @param {Data} data
   * @param {() => void} onChange
   * @param {boolean} verdictsOnly For a page that cannot show any other edit.
   */
  constructor(data, onChange, verdictsOnly = false) {
    this.data = data;
    this.onChange = onChange;
    this.verdictsOnly = verdictsOnly;
    this.toWorld = data.scenes.map((scene) => new DOMMatrix(scene.toWorld));
    this.scenesOf = grouped(data.scenes.keys(), (index) => data.scenes[index].imagery);
    let count = 0;
    this.originals = data.scenes.map((scene, index) => rowsOf(scene).map((row) => this.itemOf(row, index, count++)));
    this.nextId = count;
    /** @type {Map<string, Item>} By scene and edit: the page's own aircraft at that place, or else the edit's. */
    this.targets = new Map(this.originals.flat().map((item) => [`${item.scene}:${keyOf(this.placeOf(item))}`, item]));
    /** @type {Map<number, Edit>} By the aircraft's id. */
    this.editOf = new Map();
    /** @type {Map<number, Item>} */
    this.byId = new Map();
    /** @type {Item[]} */
    this.items = [];
    /** @type {Pairs | undefined} */
    this.pairs = undefined;
    /** @type {{id: number, made: Edit, before: Changes | null}[][]} */
    this.history = [];
    this.unsaved = false;

    this.thresholdKey = `planform:threshold:${data.scenes[0].imagery}:${data.scenes.length}:${data.threshold}`;
    this.edits = new Edits([...this.scenesOf.keys()], () => this.commit());
    this.threshold = Number((this.edits.kept && localStorage.getItem(this.thresholdKey)) || data.threshold);
    this.rebuild();
  }

  /**
   * Corrected results bring their verdicts with them.
   * @param {Row} row
   * @param {number} scene
   * @param {number} id
   * @returns {Item}
   */
  itemOf(row, scene, id) {
    const { review } = row.columns;
    const verdict = review === "added" ? "accepted" : review === "accepted" || review === "rejected" ? review : undefined;
    return { ...row, id, scene, box: boxOf(row.corners, this.toWorld[scene]), verdict, added: review === "added" };
  }

  /** @param {Item} item */
  placeOf(item) {
    return { imagery: this.data.scenes[item.scene].imagery, at: centreOf(item.corners) };
  }

  /**
   * The aircraft that an edit is of. Another search may have put its box a little elsewhere, or not have found it.
   * @param {Edit} edit
   * @param {number} scene
   */
  targetOf(edit, scene) {
    const key = `${scene}:${keyOf(edit)}`;
    let target = this.targets.get(key);
    if (!target) {
      const corners = edit.changes?.corners ?? edit.row.corners;
      /** @type {(item: Item) => number} */
      const apart = (item) => Math.min(...[edit.at, centreOf(corners)].map((point) => distance(point, centreOf(item.corners))));
      const reach = reachOf(corners);
      [target] = this.originals[scene].filter((item) => apart(item) < reach).sort((a, b) => apart(a) - apart(b));
      target ??= this.itemOf({ ...edit.row, columns: { ...edit.row.columns } }, scene, this.nextId++);
      this.targets.set(key, target);
    }
    return target;
  }

  /**
   * @param {Item} item
   * @param {Changes} changes
   * @returns {Item}
   */
  withChanges(item, { verdict, label = item.label, knows = item.knows, columns, corners, added = item.added }) {
    if (this.verdictsOnly) return { ...item, verdict };
    const edited = { ...item, verdict, label, knows, added, columns: { ...item.columns, ...columns } };
    if (!corners) return edited;
    const unmeasured = Object.fromEntries(MEASURES.map((name) => [name, null]));
    return { ...edited, ...unmeasured, corners, box: boxOf(corners, this.toWorld[item.scene]), reshaped: true };
  }

  rebuild() {
    const originals = this.originals.flat();
    this.byId = new Map(originals.map((item) => [item.id, item]));
    this.editOf.clear();
    /** @type {Item[]} Those that only their edits know of. */
    const brought = [];
    for (const edit of [...this.edits.byKey.values()].sort((a, b) => a.time - b.time)) {
      for (const scene of this.scenesOf.get(edit.imagery) ?? []) {
        const target = this.targetOf(edit, scene);
        const isOwn = target.id < originals.length;
        if (!isOwn && (this.verdictsOnly || !edit.changes)) continue;
        const item = edit.changes ? this.withChanges(target, edit.changes) : target;
        this.editOf.set(item.id, edit);
        this.byId.set(item.id, item);
        if (!isOwn) brought.push(item);
      }
    }
    this.dropDoubles(brought);
    this.items = [...this.byId.values()];
    this.pairs = this.data.comparison && new Pairs(this);
  }

  /**
   * Two people may each have added the same aircraft. The later holds.
   * @param {Item[]} brought From the earliest edit to the latest.
   */
  dropDoubles(brought) {
    const added = brought.filter((item) => item.added);
    added.forEach((item, index) => {
      const isAtItsPlace = (/** @type {Item} */ later) =>
        later.scene === item.scene && distance(centreOf(later.corners), centreOf(item.corners)) < reachOf(item.corners);
      if (added.slice(index + 1).some(isAtItsPlace)) this.byId.delete(item.id);
    });
  }

  commit() {
    this.rebuild();
    this.onChange();
  }

  /**
   * One step, for undo. Correcting an aircraft also accepts it.
   * @param {Item[]} items
   * @param {(item: Item) => Partial<Changes>} changesOf
   */
  edit(items, changesOf) {
    if (this.edits.readStorage()) this.rebuild();
    const step = items.map((item) => {
      const earlier = this.editOf.get(item.id);
      const { label, score, knows, corners, columns: { change, review, ...columns } } = item;
      const about = earlier ?? { ...this.placeOf(item), row: { label, score, knows, corners, columns } };
      const before = earlier?.changes ?? null;
      const made = this.edits.stamped({ ...about, changes: { ...before, verdict: "accepted", ...changesOf(item) } });
      return { id: item.id, made, before };
    });
    this.history.push(step);
    this.record(step.map(({ made }) => made));
  }

  /** @param {Edit[]} edits */
  record(edits) {
    this.edits.keep(edits);
    this.unsaved = true;
    this.commit();
  }

  /**
   * The model's role and type were for the label that it gave.
   * @param {Item[]} items
   * @param {string} label
   */
  relabel(items, label) {
    const role = label === "helicopter" ? label : null;
    this.edit(items, (item) => ("role" in item.columns && label !== item.label ? { label, columns: { ...NO_NAMES, role } } : { label }));
  }

  /**
   * @param {number} scene
   * @param {Box} box
   */
  cornersIn(scene, box) {
    const toPixels = this.toWorld[scene].inverse();
    return cornersOf(box).flatMap((point) => mapped(toPixels, point)).map((value) => Math.round(value * 100) / 100);
  }

  /**
   * Returns the new aircraft, which is a rejected one brought back if there is one at that place.
   * @param {number} scene
   * @param {Pick<Item, "box" | "knows" | "label">} aircraft
   */
  add(scene, { box, knows, label }) {
    const corners = this.cornersIn(scene, box);
    const fresh = this.itemOf({ label, score: 1, knows, corners, columns: {} }, scene, this.nextId++);
    const key = `${scene}:${keyOf(this.placeOf(fresh))}`;
    const item = this.itemAt(scene, box) ?? this.targets.get(key) ?? fresh;
    if (item === fresh) this.targets.set(key, fresh);
    const columns = "role" in item.columns ? NO_NAMES : {};
    this.edit([item], () => ({ added: true, corners, knows, label, columns }));
    return item.id;
  }

  /**
   * The aircraft that a box there would double, whatever its state.
   * @param {number} scene
   * @param {Box} box
   */
  itemAt(scene, box) {
    /** @type {(item: Item) => number} */
    const apart = (item) => distance(item.box, box) / Math.max(Math.hypot(box[2], box[3]), Math.hypot(item.box[2], item.box[3]));
    return this.items.filter((item) => item.scene === scene && apart(item) < SAME_PLACE).sort((a, b) => apart(a) - apart(b)).at(0);
  }

  /**
   * Whether a point is on a scene, and in the part of it that was seen.
   * @param {number} scene
   * @param {number[]} point
   */
  isOn(scene, point) {
    const { width, height, seen } = this.data.described.scenes[scene];
    const [x, y] = mapped(this.toWorld[scene].inverse(), [point[0], point[1]]);
    if (!seen) return x >= 0 && y >= 0 && x <= width && y <= height;
    const outline = new Path2D(seen.flat().map((ring) => `M${ring.flat().join(" ")}Z`).join(""));
    return Boolean(document.createElement("canvas").getContext("2d")?.isPointInPath(outline, x, y, "evenodd"));
  }

  /** Returns the first aircraft of the step that was taken back. What another tab has since changed stays. */
  undo() {
    const step = this.history.pop() ?? [];
    const same = (/** @type {Edit} */ made) => JSON.stringify(this.edits.byKey.get(keyOf(made))?.changes) === JSON.stringify(made.changes);
    this.record(step.filter(({ made }) => same(made)).map(({ made, before }) => this.edits.stamped({ ...made, changes: before })));
    return this.byId.get(step[0]?.id)?.id ?? null;
  }

  /** @param {number} threshold */
  setThreshold(threshold) {
    this.threshold = threshold;
    try {
      localStorage.setItem(this.thresholdKey, String(threshold));
    } catch {
      this.edits.kept = false;
    }
    this.onChange();
  }

  /**
   * @param {Item} item
   * @returns {State}
   */
  state(item) {
    if (item.verdict === "accepted" && item.added) return "added";
    return item.verdict ?? (item.score >= this.threshold || this.pairs?.partner(item) ? "unreviewed" : "doubtful");
  }

  /** @param {Item} item */
  counted(item) {
    return !["rejected", "doubtful"].includes(this.state(item));
  }

  /**
   * What its box is coloured by.
   * @param {Item} item
   * @returns {State | Change}
   */
  status(item) {
    return this.pairs && this.counted(item) ? this.pairs.change(item) : this.state(item);
  }

  /**
   * Planform's own measures where the box is untouched; the page's, which are a little rougher, where it is not.
   * @param {Item} item
   */
  measures(item) {
    const metres = Boolean(this.data.scenes[item.scene].gsd);
    const nosed = item.knows === "nose";
    const span = item.wingspan_m ?? item.box[3];
    const letter = item.size_class ?? "ABCDEF"[this.data.sizeLimits.findIndex((limit) => span < limit)] ?? "over F";
    return {
      length: item.length_m ?? item.box[2],
      span,
      heading: nosed ? Math.round(item.heading_deg ?? item.box[4]) % 360 : null,
      unit: metres ? "m" : "px",
      sizeClass: metres && nosed ? letter : null,
    };
  }
}
