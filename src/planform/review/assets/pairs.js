// In a comparison: which aircraft of the two dates are one, and so what became of each, as the edits now stand.

/** @import { Change, Item } from "./data.js" */
/** @import { Store } from "./store.js" */
import { grouped } from "./data.js";
import { boxSize, distance } from "./geometry.js";

const SAME_STAND = 0.3; // In sizes.

export class Pairs {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    /** @type {Map<number, Item>} */
    this.partners = new Map();
    const paired = store.items.filter((item) => (item.pair ?? -1) >= 0);
    for (const [before, after] of grouped(paired, (item) => item.pair).values()) this.join(before, after);

    // Planform has not paired what a person added, or accepted in another report.
    for (const item of store.items.filter((one) => one.pair === undefined && one.verdict === "accepted")) {
      const other = this.partners.has(item.id) ? undefined : this.opposite(item).find((one) => !this.partners.has(one.id));
      if (other) this.join(item, other);
    }
  }

  /**
   * @param {Item} one
   * @param {Item} other
   */
  join(one, other) {
    this.partners.set(one.id, other).set(other.id, one);
  }

  /** @param {Item} item */
  side(item) {
    return this.store.data.scenes[item.scene].side;
  }

  /**
   * What stands at an aircraft's place on the other date.
   * @param {Item} item
   */
  opposite(item) {
    const reach = SAME_STAND * boxSize(item.box);
    const isThere = (/** @type {Item} */ other) => distance(other.box, item.box) < reach && this.side(other) !== this.side(item);
    return this.store.items.filter((other) => other.verdict !== "rejected" && isThere(other));
  }

  /**
   * The other date's scene that shows an aircraft's place, or -1.
   * @param {Item} item
   */
  otherScene(item) {
    return this.store.data.scenes.findIndex(({ side }, index) => side !== this.side(item) && this.store.isOn(index, item.box));
  }

  /**
   * The same aircraft on the other date, unless only one of the two has been rejected.
   * @param {Item} item
   */
  partner(item) {
    const other = this.partners.get(item.id);
    return other && (other.verdict === "rejected") === (item.verdict === "rejected") ? other : undefined;
  }

  /**
   * @param {Item} item
   * @returns {Change}
   */
  change(item) {
    if (this.partner(item)) return "stayed";
    const unseen = item.pair === undefined ? this.otherScene(item) < 0 : item.columns.change === "not seen";
    return unseen ? "not seen" : this.side(item) ? "arrived" : "left";
  }

  /**
   * An aircraft that stayed is on both dates, and is listed as it was seen last.
   * @param {Item} item
   */
  isListed(item) {
    return this.side(item) === 1 || !this.partner(item);
  }
}
