// What a person did to each aircraft. An edit is tied to the imagery and the place, not to a page, and the browser
// keeps each under a key of its own. So tabs add to each other's work, and a report that is made again finds it.

/** @import { Columns, Knows, Point, Row, Verdict } from "./data.js" */

/** @typedef {{verdict: Verdict, label?: string, columns?: Columns, corners?: number[], knows?: Knows, added?: boolean}} Changes */

/**
 * @typedef {object} Edit
 * @property {string} imagery The scene's fingerprint.
 * @property {Point} at The aircraft's centre before any edit, in the scene's pixels.
 * @property {number} time Of two edits of one aircraft, the later holds.
 * @property {Changes | null} changes Null once it is undone, so that an older copy cannot bring it back.
 * @property {Row} row The aircraft, for a page that does not have it.
 */

const PREFIX = "planform:edit:";

/** @param {{imagery: string, at: Point}} edit */
export const keyOf = ({ imagery, at }) => `${imagery}:${at.map(Math.round)}`;

/** @type {(numbers: any, count: number) => boolean} */
const areNumbers = (numbers, count) => Array.isArray(numbers) && numbers.length === count && numbers.every(Number.isFinite);

/**
 * Edits come from files, too.
 * @param {any} edit
 * @returns {edit is Edit}
 */
export function isEdit(edit) {
  const row = { ...edit?.row, ...edit?.changes };
  const hasVerdict = edit?.changes === null || ["accepted", "rejected"].includes(row.verdict);
  const isRow = typeof row.label === "string" && Number.isFinite(row.score) && areNumbers(row.corners, 8);
  const knows = ["nose", "rectangle", "upright"].includes(row.knows);
  return hasVerdict && isRow && knows && Number.isFinite(edit.time) && areNumbers(edit.at, 2) && areNumbers(edit.row?.corners, 8);
}

export class Edits {
  /**
   * @param {string[]} fingerprints Of this page's scenes.
   * @param {() => void} onNews Called when another tab has made an edit.
   */
  constructor(fingerprints, onNews) {
    this.fingerprints = new Set(fingerprints);
    /** @type {Map<string, Edit>} */
    this.byKey = new Map();
    this.kept = true;
    this.readStorage();

    /** @type {number | undefined} */
    let timer;
    const catchUp = () => this.readStorage() && onNews();
    addEventListener("focus", catchUp);
    addEventListener("storage", () => {
      clearTimeout(timer); // Naming many aircraft sends an event for each.
      timer = setTimeout(catchUp, 30);
    });
  }

  /** Returns how many edits were new. */
  readStorage() {
    try {
      const ours = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX) && this.fingerprints.has(key.split(":")[2]));
      return this.take(ours.map((key) => JSON.parse(localStorage[key]))).length;
    } catch {
      this.kept = false;
      return 0;
    }
  }

  /**
   * Returns those that are of this imagery, and later than what was known.
   * @param {unknown[]} edits
   */
  take(edits) {
    return edits.filter(isEdit).filter((edit) => {
      const isNew = this.fingerprints.has(edit.imagery) && edit.time > (this.byKey.get(keyOf(edit))?.time ?? -1);
      if (isNew) this.byKey.set(keyOf(edit), edit);
      return isNew;
    });
  }

  /**
   * As `take`, and has the browser keep them.
   * @param {unknown[]} edits
   */
  keep(edits) {
    const taken = this.take(edits);
    try {
      for (const edit of taken) localStorage.setItem(PREFIX + keyOf(edit), JSON.stringify(edit));
    } catch {
      this.kept = false;
    }
    return taken;
  }

  /**
   * An edit made now is later than the one that it replaces, whatever another machine's clock said.
   * @param {Omit<Edit, "time">} edit
   * @returns {Edit}
   */
  stamped(edit) {
    return { ...edit, time: Math.max(Date.now(), (this.byKey.get(keyOf(edit))?.time ?? 0) + 1) };
  }
}
