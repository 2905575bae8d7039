// Which key was meant, on any layout.

/** @type {Record<string, string | undefined>} */
const BY_PLACE = { BracketLeft: "[", BracketRight: "]" };

/**
 * In lower case. On a layout without Latin letters, a key goes by where it is.
 * @param {KeyboardEvent} event
 */
export function keyMeant({ key, code }) {
  const isLatin = /^[\x20-\x7e]+$/.test(key) && !["Process", "Unidentified"].includes(key);
  return (isLatin ? key : (BY_PLACE[code] ?? code.replace(/^(Key|Digit)/, ""))).toLowerCase();
}
