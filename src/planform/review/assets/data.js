// What Planform hands to the page (see page.py), and the small helpers that every module uses.

/** @typedef {[number, number]} Point */
/** @typedef {[number, number, number, number, number]} Box x, y, length, span and heading, in world units. */
/** @typedef {number[]} Matrix Six numbers, as a canvas takes them. */
/** @typedef {"nose" | "rectangle" | "upright"} Knows */
/** @typedef {"accepted" | "rejected"} Verdict */
/** @typedef {"arrived" | "left" | "not seen" | "stayed"} Change */
/** @typedef {Verdict | Change | "added" | "unreviewed" | "doubtful"} Status */

/**
 * An aircraft's named columns. Those not listed here are the user's own, and are only passed on.
 * @typedef {object} Columns
 * @property {string | null} [role]
 * @property {number | null} [role_score]
 * @property {string | null} [type]
 * @property {number | null} [type_score]
 * @property {string | null} [type_alternatives]
 * @property {Change} [change]
 */

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {number} score
 * @property {Knows} knows
 * @property {Box} box
 * @property {Columns} columns
 * @property {number[]} [corners] In the scene's pixels.
 * @property {number | null} [heading_deg]
 * @property {number | null} [length_m]
 * @property {number | null} [wingspan_m]
 * @property {string | null} [size_class]
 * @property {number | null} [lon]
 * @property {number | null} [lat]
 * @property {string} [chip] A JPEG, in base 64.
 * @property {Matrix} [chipToWorld]
 */

/** @typedef {Row & {id: number, scene: number, verdict?: Verdict, added?: boolean}} Item A row, with its edits. */

/**
 * @typedef {object} Scene
 * @property {string} source
 * @property {number} width
 * @property {number} height
 * @property {number | null} gsd
 * @property {string | null} acquired
 * @property {[number, number, number, number]} extent The part that is shown, in pixels.
 * @property {boolean} north Whether up is north.
 * @property {Matrix} toWorld
 * @property {Row[]} aircraft
 * @property {string} [picture] A JPEG, in base 64.
 * @property {Matrix} [pictureToWorld]
 * @property {0 | 1} [side] In a comparison: before or after.
 */

/**
 * @typedef {object} Data
 * @property {string} id
 * @property {number} threshold
 * @property {Scene[]} scenes
 * @property {number[]} sizeLimits
 * @property {object} [described] The scenes, as a review's file holds them.
 * @property {string} [comparison] A note on the offset, if this page compares two dates.
 */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * An element with a value: a field, a list, a slider or a button.
 * @param {string} id
 */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} source */
export const fileName = (source) => source.split(/[\\/]/).pop() ?? "";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children Strings become text, never markup.
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
