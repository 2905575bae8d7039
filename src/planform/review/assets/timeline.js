// The timeline's map, which steps through the dates on the same ground. series/page.py makes its data.

/**
 * @typedef {object} TimelineDate
 * @property {string} acquired
 * @property {string | null} picture A JPEG in base 64.
 * @property {Record<string, string>} aircraft An SVG path of their boxes for each colour.
 * @property {string} unseen An SVG path.
 * @property {string[]} facts
 *
 * @typedef {object} TimelineData
 * @property {number[]} size The map's width and height in pixels, which all places are in.
 * @property {number} gsd
 * @property {{name: string, path: string, at: number[]}[]} zones
 * @property {number[][]} places
 * @property {TimelineDate[]} dates
 */

const LETTERS_ACROSS = 55;
const SCALE_SHARE = 0.2;

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {TimelineData} */
const data = JSON.parse(element("data").textContent ?? "");
const [width, height] = data.size;
const letter = Math.max(width, height) / LETTERS_ACROSS;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function drawn(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

function drawScale() {
  const most = width * data.gsd * SCALE_SHARE;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * ([5, 2].find((step) => step * power <= most) ?? 1);
  const d = `M${letter} ${height - letter}h${metres / data.gsd}`;
  element("scale").append(
    drawn("path", { d, stroke: "#17202b", "stroke-width": 6 }),
    drawn("path", { d, stroke: "#fff", "stroke-width": 3 }),
    drawn("text", { x: letter, y: height - 1.6 * letter, "font-size": letter }, `${metres} m, north up`),
  );
}

function drawNumbers() {
  const numbers = data.places.map(([x, y], index) => drawn("text", { x, y, "font-size": 0.7 * letter }, `${index + 1}`));
  element("places").replaceChildren(...(element("numbers").checked ? numbers : []));
}

/** @param {number} index */
function show(index) {
  const date = data.dates[index];
  if (!date) return;
  element("date").value = String(index);
  element("earlier").disabled = index === 0;
  element("later").disabled = index === data.dates.length - 1;
  element("when").textContent = date.acquired.replace("T", " ").replace("Z", " UTC");
  element("picture").setAttribute("href", date.picture ? `data:image/jpeg;base64,${date.picture}` : "data:,");
  element("picture").setAttribute("visibility", date.picture ? "visible" : "hidden");
  element("not-seen").setAttribute("d", date.unseen);
  const boxes = Object.entries(date.aircraft).flatMap(([stroke, d]) => [
    drawn("path", { d, stroke: "#fff", "stroke-width": 3.5 }),
    drawn("path", { d, stroke, "stroke-width": 2 }),
  ]);
  element("aircraft").replaceChildren(...boxes);
  const facts = date.picture ? date.facts : [...date.facts, "Its imagery was not at hand."];
  element("facts").replaceChildren(...facts.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

element("map").setAttribute("viewBox", `0 0 ${width} ${height}`);
for (const { name, path, at } of data.zones) {
  const label = drawn("text", { x: at[0], y: at[1] - 0.4 * letter, "font-size": letter }, name);
  element("zones").append(drawn("path", { d: path }), label);
}
drawScale();
element("date").max = String(data.dates.length - 1);
element("date").oninput = () => show(element("date").valueAsNumber);
element("earlier").onclick = () => show(element("date").valueAsNumber - 1);
element("later").onclick = () => show(element("date").valueAsNumber + 1);
element("numbers").onchange = drawNumbers;
show(data.dates.length - 1);

export const timeline = { show };
