// The timeline's map, which steps through the dates on the same ground, and on which a false aircraft is rejected.
// series/page.py makes its data.

/** @import { Data, Item } from "./data.js" */
import { byId, control, drawn, element, grouped, plural } from "./data.js";
import { cornersOf, roundLength } from "./geometry.js";
import { keyMeant } from "./keys.js";
import { connectFiles, download } from "./saving.js";
import { Store } from "./store.js";
import { Tallies } from "./tallies.js";

/**
 * @typedef {object} TimelineDate
 * @property {string} acquired
 * @property {string | null} picture A JPEG in base 64.
 * @property {string} unseen An SVG path.
 * @property {[number | null, number | false][]} counts For each zone: its count, and the share seen if not all was.
 * @property {string[]} facts
 *
 * @typedef {object} TimelineData
 * @property {number[]} size The map's width and height in pixels, which all places are in.
 * @property {number} gsd
 * @property {{name: string, path: string, at: number[]}[]} zones
 * @property {boolean} named Whether the zones are the user's.
 * @property {number[][]} places
 * @property {TimelineDate[]} dates
 */

const LETTERS_ACROSS = 55;
const SCALE_SHARE = 0.2;
const CLOSE_UP = 3; // In sizes of the chosen aircraft.

/** @type {Data & TimelineData} */
const data = JSON.parse(byId("data").textContent ?? "");
const [width, height] = data.size;
const letter = Math.max(width, height) / LETTERS_ACROSS;
const tallies = new Tallies();
const store = new Store(data, refresh, true);
let chosenId = -1;

/** @param {Item} item */
const dateOf = (item) => data.scenes[item.scene].date ?? 0;

/** @param {Item} item */
const roleOf = (item) => (Object.hasOwn(data.colours, item.columns.role ?? "") ? (item.columns.role ?? "") : "no_role");

const rejected = () => store.items.filter((item) => item.verdict === "rejected");

function drawScale() {
  const metres = roundLength(width * data.gsd * SCALE_SHARE);
  const d = `M${letter} ${height - letter}h${metres / data.gsd}`;
  byId("scale").append(
    drawn("path", { d, stroke: "#17202b", "stroke-width": 6 }),
    drawn("path", { d, stroke: "#fff", "stroke-width": 3 }),
    drawn("text", { x: letter, y: height - 1.6 * letter, "font-size": letter }, [`${metres} m, north up`]),
  );
}

function drawNumbers() {
  const numbers = data.places.map(([x, y], index) => drawn("text", { x, y, "font-size": 0.7 * letter }, [`${index + 1}`]));
  byId("places").replaceChildren(...(control("numbers").checked ? numbers : []));
}

/** @param {Item} item */
function drawnAircraft(item) {
  const d = `M${cornersOf(item.box).join(" ")}Z`;
  const thick = item.id === chosenId ? 2 : 0;
  const lines = [drawn("path", { d, stroke: "#fff", "stroke-width": 3.5 + thick }), drawn("path", { d, stroke: data.colours[roleOf(item)], "stroke-width": 2 })];
  const aircraft = drawn("g", { id: `aircraft-${item.id}`, class: item.verdict ?? "" }, lines);
  aircraft.addEventListener("click", () => {
    chosenId = item.id;
    show(dateOf(item));
  });
  return aircraft;
}

/** @param {number} index Of the date. */
function showChosen(index) {
  const item = store.byId.get(chosenId);
  byId("chosen").hidden = !item || dateOf(item) !== index;
  if (!item) return;
  const [x, y, length, span] = item.box;
  const side = CLOSE_UP * Math.max(length, span);
  byId("close-up").setAttribute("viewBox", [x - side / 2, y - side / 2, side, side].join(" "));
  const { role, type } = item.columns;
  byId("chosen-facts").textContent = [role ?? item.label, type && `likely ${type}`, `score ${item.score.toFixed(2)}`].filter(Boolean).join(" · ");
  byId("reject").textContent = item.verdict === "rejected" ? "Count it again" : "Reject";
}

/** @param {number} index Of the date. */
function zoneFacts(index) {
  const gone = rejected().filter((item) => dateOf(item) === index).flatMap((item) => item.zones ?? []);
  return data.dates[index].counts.map(([count, seen], zone) => {
    const left = count === null ? "not seen" : count - gone.filter((own) => own === zone).length;
    return `${data.zones[zone].name}: ${left}${count !== null && seen ? `, with ${Math.round(seen * 100)}% seen` : ""}`;
  });
}

/** @param {number} index */
function show(index) {
  const date = data.dates[index];
  if (!date) return;
  control("date").value = String(index);
  control("earlier").disabled = index === 0;
  control("later").disabled = index === data.dates.length - 1;
  byId("when").textContent = date.acquired.replace("T", " ").replace("Z", " UTC");
  byId("picture").setAttribute("href", date.picture ? `data:image/jpeg;base64,${date.picture}` : "data:,");
  byId("picture").setAttribute("visibility", date.picture ? "visible" : "hidden");
  byId("not-seen").setAttribute("d", date.unseen);
  byId("aircraft").replaceChildren(...store.items.filter((item) => dateOf(item) === index).map(drawnAircraft));
  const facts = [...zoneFacts(index), ...date.facts, ...(date.picture ? [] : ["Its imagery was not at hand."])];
  byId("facts").replaceChildren(...facts.map((text) => element("li", {}, text)));
  showChosen(index);
}

function refresh() {
  const gone = rejected();
  const inBars = gone.flatMap((item) => (item.zones ?? []).map((zone) => ({ bar: `bar-${dateOf(item)}-${zone}`, role: roleOf(item) })));
  const byBar = [...grouped(inBars, ({ bar }) => bar)];
  tallies.lowerBars(new Map(byBar.map(([bar, own]) => [bar, own.map(({ role }) => role)])));
  tallies.emptyCells(gone.map((item) => [item.place ?? -1, dateOf(item)]));
  byId("rejected").textContent = gone.length ? `${plural(gone.length, "sighting")} rejected, and not counted.` : "";
  show(control("date").valueAsNumber);
}

byId("map").setAttribute("viewBox", `0 0 ${width} ${height}`);
byId("picture").setAttribute("width", String(width));
byId("picture").setAttribute("height", String(height));
for (const { name, path, at } of data.named ? data.zones : []) {
  const label = drawn("text", { x: at[0], y: at[1] - 0.4 * letter, "font-size": letter }, [name]);
  byId("zones").append(drawn("path", { d: path }), label);
}
drawScale();
control("date").max = String(data.dates.length - 1);
control("date").valueAsNumber = data.dates.length - 1;
byId("date").oninput = () => show(control("date").valueAsNumber);
byId("earlier").onclick = () => show(control("date").valueAsNumber - 1);
byId("later").onclick = () => show(control("date").valueAsNumber + 1);
byId("numbers").onchange = drawNumbers;
byId("save-chart").onclick = () => download("timeline.svg", "image/svg+xml", new XMLSerializer().serializeToString(byId("chart").children[0]));
byId("reject").onclick = ({ detail }) => {
  const item = store.byId.get(chosenId);
  if (item && detail !== 2) store.edit([item], () => ({ verdict: item.verdict === "rejected" ? "accepted" : "rejected" }));
};
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || keyMeant(event) !== "s") return;
  event.preventDefault();
  byId("save").click();
});
connectFiles(store);
refresh();

export const timeline = { show };
