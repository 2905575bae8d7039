// Takes rejected aircraft out of the timeline's chart and strips, which series/charts.py drew.

import { drawn } from "./data.js";

/** @type {(shape: Element, name: string) => number} */
const numberOf = (shape, name) => Number(shape.getAttribute(name));

/**
 * @param {Element} bar Its roles from the bottom up, then any hatching, and its count.
 * @param {string[]} roles One for each aircraft to take out.
 */
function lower(bar, roles) {
  const scale = numberOf(bar, "data-scale");
  let drop = 0;
  for (const part of bar.children) {
    const taken = roles.filter((role) => role === part.getAttribute("data-role")).length;
    if (part.hasAttribute("data-role")) {
      drop += taken * scale;
      part.setAttribute("height", String(Math.max(numberOf(part, "height") - taken * scale, 0)));
      part.children[0].textContent = part.children[0].textContent?.replace(/(?<=: )\d+/, (count) => String(Number(count) - taken)) ?? "";
    }
    if (part.tagName === "text") part.textContent = part.textContent?.replace(/\d+/, (count) => String(Number(count) - roles.length)) ?? "";
    const isHatching = part.tagName === "rect" && !part.hasAttribute("data-role");
    const grows = isHatching ? "height" : "y";
    part.setAttribute(grows, String(numberOf(part, grows) + drop));
  }
}

export class Tallies {
  constructor() {
    /** @type {Map<Element, Node[]>} What each bar or strip that has been changed held before. */
    this.originals = new Map();
  }

  /**
   * @param {string} prefix Of the ids of those to put back as they were drawn.
   */
  restore(prefix) {
    for (const [group, parts] of this.originals) {
      if (group.id.startsWith(prefix)) group.replaceChildren(...parts.map((part) => part.cloneNode(true)));
    }
  }

  /** @param {string} id */
  toChange(id) {
    const group = document.getElementById(id);
    if (group && !this.originals.has(group)) this.originals.set(group, [...group.children].map((part) => part.cloneNode(true)));
    return group;
  }

  /** @param {Map<string, string[]>} rolesByBar */
  lowerBars(rolesByBar) {
    this.restore("bar");
    for (const [id, roles] of rolesByBar) {
      const bar = this.toChange(id);
      if (bar) lower(bar, roles);
    }
  }

  /** @param {number[][]} cells Each is a place and a date. */
  emptyCells(cells) {
    this.restore("strip");
    for (const [place, date] of cells) {
      const strip = this.toChange(`strip-${place}`);
      if (!strip) continue;
      const [left, step, y, height] = ["left", "step", "top", "height"].map((name) => numberOf(strip, `data-${name}`));
      strip.append(drawn("rect", { x: left + date * step, y, width: step, height }));
    }
  }
}
