// The page's text: the counts at the top, and what is known of the chosen aircraft and its scene.

/** @import { App } from "./app.js" */
/** @import { Item, Scene } from "./data.js" */
import { byId, control, element, plural, withCommas } from "./data.js";
import { CHANGE_ORDER, facetsOf } from "./listing.js";
import { readableTime } from "./scenes.js";
import { reducedTo } from "./viewer.js";

/** @type {Record<string, string | undefined>} */
export const SIZE_NAMES = {
  "Size A": "A · span < 15 m",
  "Size B": "B · < 24 m",
  "Size C": "C · < 36 m",
  "Size D": "D · < 52 m",
  "Size E": "E · < 65 m",
  "Size F": "F · < 80 m",
  "Size over F": "wider than F",
};
const USUAL_HINT = "Choose an aircraft in the scene or the gallery. Drag to pan, scroll or pinch to zoom, and press ? for the keys.";
const ADDING_HINTS = { nose: "Drag from the tail to the nose", upright: "Drag from corner to corner" };

/**
 * How many aircraft have each value of a facet: changes and sizes in their own order, and names from the commonest.
 * @param {App} app
 * @param {Record<string, string | null | undefined>[]} facets Of each aircraft.
 * @param {string} name
 */
export function tally(app, facets, name) {
  // A filter keeps its button even when nothing is left under it, or it could not be lifted.
  const always = name === "change" && app.data.comparison ? CHANGE_ORDER : [app.filters[name] ?? []].flat();
  const counts = new Map(always.map((value) => [value, 0]));
  for (const { [name]: value } of facets) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  if (name === "change") return [...counts];
  return [...counts].sort((a, b) => (name === "size" ? 0 : b[1] - a[1]) || (a[0] < b[0] ? -1 : 1));
}

/**
 * @param {App} app
 * @param {string} name
 * @param {[string, number]} counted
 */
function countButton(app, name, [value, count]) {
  const properties = { ariaPressed: String(app.filters[name] === value), title: value, name: `${name} ${value}`, className: name };
  const words = element("span", {}, (name === "size" && SIZE_NAMES[value]) || value);
  const button = element("button", properties, element("b", {}, withCommas(count)), words);
  if (name === "change") button.style.borderLeftColor = app.data.colours[value];
  button.onclick = () => app.toggleFilter(name, value);
  return button;
}

/**
 * What the total is of.
 * @param {App} app
 */
export function totalWords({ data }) {
  const scenes = plural(data.scenes.length, "scene");
  const dates = new Set(data.scenes.flatMap(({ acquired }) => (acquired ? [acquired.slice(0, 10)] : []))).size;
  if (data.comparison) return "aircraft on two dates";
  return dates > 1 ? `sightings in ${scenes}, summed over ${dates} dates` : `aircraft in ${scenes}`;
}

/**
 * How far the review has come.
 * @param {App} app
 */
export function progressWords({ store, data }) {
  const listed = store.items.filter((item) => store.pairs?.isListed(item) ?? true);
  const doubtful = listed.filter((item) => store.state(item) === "doubtful").length;
  const reviewed = listed.filter((item) => item.verdict).length;
  return `${data.comparison?.note ?? `${withCommas(doubtful)} doubtful, not counted`} · ${withCommas(reviewed)} reviewed`;
}

/** @param {App} app */
export function showCounts(app) {
  const { store, counted } = app;
  const facets = counted.map((item) => facetsOf(store, item));
  const focused = document.activeElement?.getAttribute("name");
  const buttons = ["change", "name", "size"].flatMap((name) => tally(app, facets, name).map((one) => countButton(app, name, one)));
  byId("counts").replaceChildren(...buttons);
  buttons.find((button) => button.name === focused)?.focus();

  const types = tally(app, facets, "type").map(([value, count]) => element("option", { value }, `${value} (${withCommas(count)})`));
  byId("type").replaceChildren(element("option", { value: "" }, "Any type"), ...types);
  byId("type").hidden = !types.length;
  control("type").value = app.filters.type ?? "";
  const labels = new Set(store.items.map((item) => item.label));
  if (byId("labels").children.length !== labels.size) {
    byId("labels").replaceChildren(...[...labels].map((value) => element("option", { value })));
  }

  byId("total").textContent = withCommas(counted.length);
  byId("total-words").textContent = totalWords(app);
  byId("subtitle").textContent = progressWords(app) + (store.edits.kept ? "" : " · this browser cannot keep edits: save before you leave");
}

/** @type {(name: string | null | undefined, chance: number | null | undefined) => string | null | undefined} */
const withChance = (name, chance) => (name && chance != null ? `${name} (${chance.toFixed(2)})` : name);

/** @type {(degrees: number, positive: string, negative: string) => string} */
const coordinate = (degrees, positive, negative) => `${Math.abs(degrees).toFixed(5)}° ${degrees < 0 ? negative : positive}`;

/** @param {Item} item */
export const placeWords = ({ lat, lon }) => (lat != null && lon != null ? `${coordinate(lat, "N", "S")}, ${coordinate(lon, "E", "W")}` : "");

/**
 * @param {App} app
 * @param {Item} item
 */
function facts(app, item) {
  const { role, role_score, type, type_score, type_alternatives } = item.columns;
  const others = type_alternatives ? `, or ${type_alternatives}` : "";
  return [
    ...new Set([app.store.status(item), app.store.state(item)]),
    !item.added && `score ${item.score.toFixed(2)}`,
    withChance(role, role_score),
    type && `likely ${withChance(type, type_score)}${others}`,
    placeWords(item),
    app.data.scenes.length > 1 && app.sceneList.names[item.scene],
  ].filter(Boolean).join(" · ");
}

/** @param {App} app */
function hint(app) {
  const how = ADDING_HINTS[app.newKnows === "upright" ? "upright" : "nose"];
  if (app.adding) return `${how}, or press Enter for a box in the middle. Esc cancels.`;
  if (app.selected.size) return `${withCommas(app.selected.size)} selected. Type a name for them all, or accept or reject them.`;
  return app.chosen ? facts(app, app.chosen) : USUAL_HINT;
}

/**
 * Another tab's edit redraws this one, and must not take away what is being typed.
 * @param {string} id
 * @param {string} value
 */
function fill(id, value) {
  const field = control(id);
  const isBeingTyped = field === document.activeElement && field.value !== field.defaultValue;
  field.defaultValue = value;
  if (!isBeingTyped) field.value = value;
}

/** @param {App} app */
export function showChosen(app) {
  const item = app.chosen;
  const many = app.selected.size > 0;
  byId("hint").textContent = hint(app);
  byId("fields").hidden = !item && !many;
  byId("fields").className = many ? "many" : (item?.knows ?? "");
  byId("both").hidden = !item || !["arrived", "left"].includes(app.store.status(item));
  byId("select-all").textContent = many && app.selected.size === app.shown.length ? "Select none" : "Select all";
  byId("gallery").setAttribute("aria-activedescendant", item ? `aircraft-${item.id}` : "");
  if (many) fill("label", "");
  if (many || !item) return;

  const { length, span, heading, unit } = app.store.measures(item);
  const names = { nose: ["Length", "Wingspan"], rectangle: ["Side", "Other side"], upright: ["Height", "Width"] }[item.knows];
  const lying = item.knows === "upright" && Math.round(item.box[4] / 90) % 2 === 1;
  byId("length-name").textContent = `${names[Number(lying)]}, ${unit}`;
  byId("span-name").textContent = `${names[Number(!lying)]}, ${unit}`;
  fill("label", item.label);
  fill("length", length.toFixed(1));
  fill("span", span.toFixed(1));
  fill("heading", String(heading ?? ""));
}

/** @param {Scene} scene */
export function sceneFacts(scene) {
  const { width, height, gsd, acquired, picture, reduced, patches } = scene;
  return [
    `${width} × ${height} px`,
    gsd && `${gsd.toPrecision(2)} m a pixel`,
    reduced && `reduced ${reducedTo(scene)}${patches?.length ? " away from aircraft" : ""}`,
    readableTime(acquired),
    !picture && "imagery not found",
  ].filter(Boolean).join(" · ");
}

/** @param {Scene} scene */
export function showSceneFacts(scene) {
  byId("scene-facts").textContent = sceneFacts(scene);
}
