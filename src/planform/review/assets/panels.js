// The page's text: the counts at the top, and what is known of the chosen aircraft and its scene.

/** @import { App } from "./app.js" */
/** @import { Item, Scene } from "./data.js" */
import { byId, control, element, fileName } from "./data.js";

export const CHANGE_ORDER = ["arrived", "left", "not seen", "stayed"];
/** @type {Record<string, string>} */
const SIZE_NAMES = {
  "Size A": "A · span < 15 m",
  "Size B": "B · < 24 m",
  "Size C": "C · < 36 m",
  "Size D": "D · < 52 m",
  "Size E": "E · < 65 m",
  "Size F": "F · < 80 m",
  "Size over F": "wider than F",
};
const USUAL_HINT = "Choose an aircraft in the scene or the gallery. Drag to pan, scroll to zoom, and press ? for the keys.";
const ADDING_HINT = "Drag from the tail to the nose, or press Enter for a box in the middle. Esc cancels.";

/** @param {number} count */
export const withCommas = (count) => count.toLocaleString("en");

/**
 * How many aircraft have each value of each facet, keyed by the JSON of the pair.
 * @param {App} app
 * @param {Item[]} counted
 */
function tallies(app, counted) {
  // A filter keeps its button even when nothing is left under it, or it could not be lifted.
  const always = app.editable ? Object.entries(app.filters) : CHANGE_ORDER.map((change) => ["change", change]);
  const counts = new Map(always.map((facet) => [JSON.stringify(facet), 0]));
  for (const facet of counted.flatMap((item) => Object.entries(app.facets(item)))) {
    const key = JSON.stringify(facet);
    if (facet[1]) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

/**
 * @param {App} app
 * @param {string} facet
 * @param {number} count
 */
function countButton(app, facet, count) {
  const [name, value] = JSON.parse(facet);
  const properties = { ariaPressed: String(app.filters[name] === value), title: value, name: facet };
  const words = element("span", {}, name === "size" ? SIZE_NAMES[value] : value);
  const button = element("button", properties, element("b", {}, withCommas(count)), words);
  button.onclick = () => app.toggleFilter(name, value);
  return button;
}

/**
 * @param {App} app
 * @param {Item[]} counted
 */
export function showCounts(app, counted) {
  const { store, data } = app;
  const focused = document.activeElement?.getAttribute("name");
  const buttons = [...tallies(app, counted)].sort().map(([facet, count]) => countButton(app, facet, count));
  byId("counts").replaceChildren(...buttons);
  buttons.find((button) => button.name === focused)?.focus();

  const perScene = data.scenes.map(() => 0);
  for (const item of counted) perScene[item.scene]++;
  byId("scene").querySelectorAll("option").forEach((option, index) => {
    option.text = `${fileName(data.scenes[index].source)} (${perScene[index]})`;
  });
  const labels = new Set(store.items.map((item) => item.label));
  byId("labels").replaceChildren(...[...labels].map((value) => element("option", { value })));

  const scenes = `${data.scenes.length} scene${data.scenes.length > 1 ? "s" : ""}`;
  const doubtful = store.items.filter((item) => store.status(item) === "doubtful").length;
  const progress = `${doubtful} doubtful, not counted · ${Object.keys(store.state.edits).length} reviewed`;
  const warning = store.kept ? "" : " · this browser cannot keep edits: save before you leave";
  byId("total").textContent = withCommas(counted.length);
  const dates = new Set(data.scenes.flatMap(({ acquired }) => (acquired ? [acquired.slice(0, 10)] : []))).size;
  const what = dates > 1 ? `sightings in ${scenes}, summed over ${dates} dates` : `aircraft in ${scenes}`;
  byId("total-words").textContent = app.editable ? what : "aircraft on two dates";
  byId("subtitle").textContent = data.comparison ?? progress + warning;
}

/** @type {(name: string | null | undefined, chance: number | null | undefined) => string | null | undefined} */
const withChance = (name, chance) => (name && chance != null ? `${name} (${chance.toFixed(2)})` : name);

/** @type {(degrees: number, positive: string, negative: string) => string} */
const coordinate = (degrees, positive, negative) => `${Math.abs(degrees).toFixed(5)}° ${degrees < 0 ? negative : positive}`;

/**
 * @param {App} app
 * @param {Item} item
 */
function facts(app, item) {
  const { role, role_score, type, type_score, type_alternatives } = item.columns;
  const others = type_alternatives ? `, or ${type_alternatives}` : "";
  return [
    app.store.status(item),
    !item.added && `score ${item.score.toFixed(2)}`,
    withChance(role, role_score),
    type && `likely ${withChance(type, type_score)}${others}`,
    item.lat != null && item.lon != null && `${coordinate(item.lat, "N", "S")}, ${coordinate(item.lon, "E", "W")}`,
    fileName(app.data.scenes[item.scene].source),
  ].filter(Boolean).join(" · ");
}

/** @param {App} app */
export function showChosen(app) {
  const item = app.chosen;
  const hint = item ? facts(app, item) : USUAL_HINT;
  byId("hint").textContent = app.adding ? ADDING_HINT : hint;
  byId("fields").hidden = !item;
  byId("gallery").setAttribute("aria-activedescendant", item ? `aircraft-${item.id}` : "");
  if (!item) return;
  const { length, span, heading, unit } = app.store.measures(item);
  control("label").value = item.label;
  control("length").value = length.toFixed(1);
  control("span").value = span.toFixed(1);
  control("heading").value = String(heading ?? "");
  for (const note of document.querySelectorAll(".unit")) note.textContent = `, ${unit}`;
}

/** @param {Scene} scene */
export function showSceneFacts({ width, height, gsd, acquired, picture }) {
  byId("scene-facts").textContent = [
    `${width} × ${height} px`,
    gsd && `${gsd.toPrecision(2)} m a pixel`,
    acquired?.replace("T", " "),
    !picture && "imagery not found",
  ].filter(Boolean).join(" · ");
}
