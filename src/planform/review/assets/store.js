// The aircraft and the edits made to them. Edits lie over the originals, and are kept in the browser.

/** @import { Box, Data, Item, Status } from "./data.js" */
import { cornersOf, mapped } from "./geometry.js";

/** @typedef {Partial<Item>} Edit */
/** @typedef {{threshold: number, edits: Record<number, Edit>, history: [number, Edit | null][]}} State */

const NO_TYPE = { type: null, type_score: null, type_alternatives: null };

export class Store {
  /**
   * @param {Data} data
   * @param {() => void} onChange
   */
  constructor(data, onChange) {
    this.data = data;
    this.onChange = onChange;
    this.originals = data.scenes.flatMap((scene, index) => scene.aircraft.map((row) => ({ ...row, scene: index })));
    /** @type {State} */
    this.state = { threshold: data.threshold, edits: {}, history: [] };
    /** @type {Item[]} */
    this.items = [];
    this.kept = true;
    try {
      Object.assign(this.state, JSON.parse(localStorage.getItem(`planform:${data.id}`) ?? "{}"));
    } catch {
      this.kept = false;
    }
    this.rebuild();
  }

  rebuild() {
    this.items = this.originals.map((row, id) => ({ ...row, id }));
    for (const [key, edit] of Object.entries(this.state.edits)) {
      const id = Number(key);
      this.items[id] = { ...this.items[id], ...edit, id };
    }
  }

  commit() {
    try {
      localStorage.setItem(`planform:${this.data.id}`, JSON.stringify(this.state));
    } catch {
      this.kept = false;
    }
    this.onChange();
  }

  /**
   * Correcting an aircraft also accepts it.
   * @param {number} id
   * @param {Edit} changes
   */
  edit(id, changes) {
    const { edits, history } = this.state;
    history.push([id, edits[id] ?? null]);
    edits[id] = { ...edits[id], verdict: "accepted", ...changes };
    this.rebuild();
    this.commit();
  }

  /**
   * The model's role and type were for the label that it gave.
   * @param {Item} item
   * @param {string} label
   */
  relabel(item, label) {
    const named = "role" in item.columns && label !== item.label;
    const role = label === "helicopter" ? label : null;
    this.edit(item.id, { label, columns: named ? { ...item.columns, ...NO_TYPE, role, role_score: null } : item.columns });
  }

  /**
   * @param {number} scene
   * @param {Box} box
   * @param {string} label
   */
  add(scene, box, label) {
    const id = this.items.length;
    this.edit(id, { scene, box, label, score: 1, knows: "nose", added: true, columns: {} });
    return id;
  }

  /** Returns the aircraft whose edit was taken back, if it is still there. */
  undo() {
    const last = this.state.history.pop();
    if (!last) return null;
    const [id, before] = last;
    if (before) this.state.edits[id] = before;
    else delete this.state.edits[id];
    this.rebuild();
    this.commit();
    return id < this.items.length ? id : null;
  }

  /** @param {number} threshold */
  setThreshold(threshold) {
    this.state.threshold = threshold;
    this.commit();
  }

  /**
   * @param {Item} item
   * @returns {Status}
   */
  status(item) {
    if (this.data.comparison && item.columns.change) return item.columns.change;
    if (item.verdict === "accepted" && item.added) return "added";
    return item.verdict ?? (item.score >= this.state.threshold ? "unreviewed" : "doubtful");
  }

  /** @param {Item} item */
  counted(item) {
    return !["rejected", "doubtful"].includes(this.status(item));
  }

  /** @param {Item} item */
  reshaped(item) {
    return Boolean(this.state.edits[item.id]?.box);
  }

  /**
   * Planform's own measures where the box is untouched; the page's, which are a little rougher, where it is not.
   * @param {Item} item
   */
  measures(item) {
    /** @type {Edit} */
    const own = this.reshaped(item) ? {} : item;
    const metres = Boolean(this.data.scenes[item.scene].gsd);
    const nosed = item.knows === "nose";
    const span = own.wingspan_m ?? item.box[3];
    const letter = own.size_class ?? "ABCDEF"[this.data.sizeLimits.findIndex((limit) => span < limit)] ?? "over F";
    return {
      length: own.length_m ?? item.box[2],
      span,
      heading: nosed ? Math.round(own.heading_deg ?? item.box[4]) % 360 : null,
      unit: metres ? "m" : "px",
      sizeClass: metres && nosed ? letter : null,
    };
  }

  /** What `planform review` reads. */
  toFile() {
    const aircraft = this.items.map((item) => {
      const scene = this.data.scenes[item.scene];
      const toPixels = new DOMMatrix(scene.toWorld).inverse();
      const stored = this.reshaped(item) ? undefined : item.corners;
      const corners = stored ?? cornersOf(item.box).flatMap((point) => mapped(toPixels, point));
      return {
        ...item.columns,
        source: scene.source,
        scene: item.scene + 1,
        label: item.label,
        score: item.score,
        knows: item.knows,
        size_class: stored && item.size_class,
        review: this.status(item),
        ...Object.fromEntries(corners.map((value, index) => ["xy"[index % 2] + (Math.floor(index / 2) + 1), value])),
      };
    });
    return JSON.stringify({ ...this.data.described, aircraft });
  }
}
