// What Planform hands to a page (see scene_data.py and page.py), and the small helpers that every module uses.

/** @typedef {[number, number]} Point */
/** @typedef {[number, number, number, number, number]} Box x, y, length, span and heading, in world units. */
/** @typedef {number[]} Matrix Six numbers, as a canvas takes them. */
/** @typedef {"nose" | "rectangle" | "upright"} Knows */
/** @typedef {"accepted" | "rejected"} Verdict */
/** @typedef {"arrived" | "left" | "not seen" | "stayed"} Change */
/** @typedef {Verdict | "added" | "unreviewed" | "doubtful"} State */
/** @typedef {{jpeg: string, toWorld: Matrix, size: Point}} Picture The JPEG is in base 64. */

/**
 * An aircraft's named columns. Those not listed here are the user's own, and are only passed on.
 * @typedef {object} Columns
 * @property {string | null} [role]
 * @property {number | null} [role_score]
 * @property {string | null} [type]
 * @property {number | null} [type_score]
 * @property {string | null} [type_alternatives]
 * @property {Change} [change]
 * @property {State | null} [review]
 */

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {number} score
 * @property {Knows} knows
 * @property {number[]} corners In the scene's pixels.
 * @property {Columns} columns
 * @property {number | null} [heading_deg]
 * @property {number | null} [length_m]
 * @property {number | null} [wingspan_m]
 * @property {string | null} [size_class]
 * @property {number | null} [lon]
 * @property {number | null} [lat]
 * @property {Picture} [chip]
 * @property {string} [look] Signed bytes in base 64, near those of aircraft that look like it.
 * @property {number} [pair] In a comparison: a number that it shares with its partner, or -1.
 * @property {number} [place] In a timeline: its parking place, or -1,
 * @property {number[]} [zones] and the zones that count it.
 */

/**
 * A row, with its edits.
 * @typedef {Row & {id: number, scene: number, box: Box, verdict?: Verdict, added?: boolean, reshaped?: boolean}} Item
 */

/**
 * @typedef {object} Scene
 * @property {string} source
 * @property {string} imagery A fingerprint, which edits are tied to.
 * @property {number} width
 * @property {number} height
 * @property {number | null} gsd
 * @property {string | null} acquired
 * @property {[number, number, number, number]} extent The part that is shown, in pixels.
 * @property {boolean} north Whether up is north.
 * @property {Matrix} toWorld
 * @property {Record<string, any[]>} fields Of its rows,
 * @property {Record<string, any[]>} columns and their columns.
 * @property {Picture} [picture]
 * @property {boolean} [reduced] The picture is coarser than the imagery,
 * @property {Picture[]} [patches] and these are not.
 * @property {0 | 1} [side] In a comparison: before or after.
 * @property {number} [date] In a timeline.
 */

/** @typedef {{source: string, width: number, height: number, acquired: string | null, seen?: Point[][][] | null}} Described */

/**
 * @typedef {object} Data
 * @property {number} threshold
 * @property {Scene[]} scenes
 * @property {number[]} sizeLimits
 * @property {Record<string, string>} colours Of the roles and the changes.
 * @property {{scenes: Described[]}} described The scenes, as a review's file holds them.
 * @property {{note: string, scenesBefore: number}} [comparison] If this page compares two dates.
 */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * An element with a value: a field, a list, a slider or a button.
 * @param {string} id
 */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} id */
export const dialog = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/** @param {string} source */
export const fileName = (source) => source.split(/[\\/]/).pop() ?? "";

/** @param {number} count */
export const withCommas = (count) => count.toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Picture} picture */
export const addressOf = (picture) => `data:image/jpeg;base64,${picture.jpeg}`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children Strings become text, never markup.
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * The same for SVG.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function drawn(tag, attributes, children = []) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  for (const child of children) made.append(child);
  return made;
}

/**
 * @template T, K
 * @param {Iterable<T>} things
 * @param {(thing: T) => K} keyOf
 */
export function grouped(things, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const thing of things) {
    const key = keyOf(thing);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(thing);
  }
  return groups;
}

/**
 * Tell the user what has just happened, or why nothing has.
 * @param {string} text
 */
export function say(text) {
  const notice = byId("notice");
  notice.textContent = text;
  notice.hidden = !text;
  notice.onclick = () => say("");
}
