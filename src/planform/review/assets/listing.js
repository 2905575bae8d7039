// Which aircraft the gallery lists, and in what order.

/** @import { App } from "./app.js" */
/** @import { Item } from "./data.js" */
/** @import { Store } from "./store.js" */
import { control } from "./data.js";
import { boxSize } from "./geometry.js";

export const CHANGE_ORDER = ["arrived", "left", "not seen", "stayed"];
const SIZE_WEIGHT = 400; // A side that differs by a tenth counts about as much as one airliner's look against another's.

/**
 * What an aircraft is counted under.
 * @param {Store} store
 * @param {Item} item
 * @returns {Record<string, string | null | undefined>}
 */
export function facetsOf(store, item) {
  const { sizeClass } = store.measures(item);
  return {
    change: store.pairs?.change(item),
    name: item.columns.role ?? item.label,
    type: item.columns.type,
    size: store.pairs ? null : sizeClass && `Size ${sizeClass}`,
  };
}

/**
 * Whether an aircraft passes the lists and the filters, as they now are.
 * @param {App} app
 * @returns {(item: Item) => boolean}
 */
export function filterOf({ store, filters, scene }) {
  const show = control("show").value;
  const onlyScene = control("only-scene").checked;
  const wanted = Object.entries(filters);
  /** @type {Record<string, (item: Item) => boolean>} */
  const states = {
    all: () => true,
    counted: (item) => store.counted(item),
    unreviewed: (item) => !item.verdict,
    accepted: (item) => item.verdict === "accepted",
  };
  const inState = states[show] ?? ((item) => store.state(item) === show);
  return (item) =>
    inState(item) && (!onlyScene || item.scene === scene) && wanted.every(([name, value]) => facetsOf(store, item)[name] === value);
}

/** @param {string} look */
const numbersIn = (look) => Int8Array.from(atob(look), (byte) => byte.charCodeAt(0));

/**
 * How unlike an example each aircraft is: in what the namer sees and, where the scale is known, in size.
 * @param {Store} store
 * @param {Item} example
 * @returns {(item: Item) => number}
 */
function unlikeness({ data }, example) {
  const wanted = numbersIn(example.look ?? "");
  return (item) => {
    if (example.look && !item.look) return Number.MAX_VALUE;
    const own = numbersIn(item.look ?? "");
    const look = wanted.reduce((sum, value, index) => sum + (value - own[index]) ** 2, 0);
    const sameUnits = item.scene === example.scene || (data.scenes[item.scene].gsd && data.scenes[example.scene].gsd);
    const ratios = [2, 3].map((side) => Math.log(item.box[side] / example.box[side]));
    return look + (SIZE_WEIGHT * (sameUnits ? Math.hypot(...ratios) : ratios[0] - ratios[1])) ** 2;
  };
}

/**
 * @param {App} app
 * @param {Item[]} items
 */
export function sorted({ store, example, sceneList }, items) {
  const places = new Map(sceneList.order.map((scene, place) => [scene, place]));
  /** @type {Record<string, (item: Item) => number>} */
  const keys = {
    best: (item) => -item.score,
    worst: (item) => item.score,
    large: (item) => -boxSize(item.box),
    small: (item) => boxSize(item.box),
    heading: (item) => item.box[4],
    scene: (item) => places.get(item.scene) ?? 0,
    like: example ? unlikeness(store, example) : () => 0,
  };
  const sort = control("sort").value;
  const rank = (/** @type {Item} */ item) => (store.pairs && sort !== "like" ? CHANGE_ORDER.indexOf(store.pairs.change(item)) : 0);
  const keyed = items.map((item) => ({ item, rank: rank(item), key: keys[sort](item) }));
  return keyed.sort((a, b) => a.rank - b.rank || a.key - b.key).map(({ item }) => item);
}
