// A review as a file: written for `planform review`, put into a copy of the page, and opened again.

/** @import { Described } from "./data.js" */
/** @import { Store } from "./store.js" */
import { byId, control, element, fileName, plural, say } from "./data.js";
import { centreOf } from "./geometry.js";

const CORNERS = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"];
const UNTOUCHED_PAGE = /** @type {HTMLElement} */ (document.documentElement.cloneNode(true));

/** @param {Store} store */
function reviewText(store) {
  const { data, edits, pairs, threshold } = store;
  edits.readStorage();
  store.rebuild();
  const aircraft = store.items.map((item) => ({
    ...item.columns,
    ...(pairs && { change: store.pairs?.change(item) }),
    source: data.scenes[item.scene].source,
    scene: item.scene + 1,
    label: item.label,
    score: item.score,
    knows: item.knows,
    size_class: item.size_class ?? undefined,
    review: store.state(item),
    ...Object.fromEntries(CORNERS.map((name, index) => [name, item.corners[index]])),
  }));
  const imagery = data.scenes.map((scene) => scene.imagery);
  const review = { ...data.described, comparison: data.comparison, threshold, imagery, aircraft, edits: [...edits.byKey.values()] };
  return JSON.stringify(review).replaceAll("<", "\\u003c"); // It cannot then end the element that a page holds it in.
}

/**
 * @param {string} name
 * @param {string} type
 * @param {string[]} parts
 */
export function download(name, type, ...parts) {
  element("a", { href: URL.createObjectURL(new Blob(parts, { type })), download: name }).click();
}

/** @param {Store} store */
function saveReview(store) {
  download("review.json", "application/json", reviewText(store));
  store.unsaved = false;
}

/** @param {Store} store */
function savePage(store) {
  /** @type {HTMLElement} */ (UNTOUCHED_PAGE.querySelector("#review")).textContent = reviewText(store);
  const stem = decodeURIComponent(fileName(location.pathname)).replace(/(-reviewed)?\.html$/i, "");
  download(`${stem}-reviewed.html`, "text/html", "<!doctype html>\n", UNTOUCHED_PAGE.outerHTML);
  store.unsaved = false;
}

/**
 * For each scene of a review, the fingerprint of that scene on this page, if it is here.
 * @param {Store} store
 * @param {{scenes: Described[], imagery?: string[]}} review
 */
function fingerprintsHere({ data, scenesOf }, { scenes, imagery }) {
  const nameOf = (/** @type {Described} */ one) => JSON.stringify([fileName(one.source), one.width, one.height]);
  return scenes.map((described, index) => {
    if (imagery && scenesOf.has(imagery[index])) return imagery[index];
    // A review of format 1 has no fingerprints, and a page without its imagery has none to trust.
    const alike = data.scenes.filter((scene) => (!imagery || !scene.picture) && nameOf(scene) === nameOf(described));
    return (alike.length > 1 ? alike.find((scene) => scene.source === described.source) : alike[0])?.imagery;
  });
}

/**
 * The verdicts in a review's rows, as edits that any other edit of the same aircraft overrules.
 * @param {any} review
 * @param {(string | undefined)[]} here
 */
function editsInRows(review, here) {
  const sources = review.scenes.map((/** @type {Described} */ scene) => scene.source);
  const judged = review.aircraft.filter((/** @type {any} */ row) => ["accepted", "added", "rejected"].includes(row.review));
  return judged.map((/** @type {any} */ stored) => {
    const { label, score, knows, review: state } = stored;
    const corners = CORNERS.map((name) => stored[name]);
    const changes = state === "rejected" ? { verdict: state } : { verdict: "accepted", added: state === "added", label, knows, corners };
    const imagery = here[stored.scene ? stored.scene - 1 : sources.indexOf(stored.source)];
    return { imagery, at: centreOf(corners), time: 0, changes, row: { label, score, knows, corners, columns: {} } };
  });
}

/**
 * Adds a review's edits to those here. Returns what to tell the user.
 * @param {Store} store
 * @param {any} review
 */
function merge(store, review) {
  const here = fingerprintsHere(store, review);
  if (!here.some(Boolean)) return "That review is of other imagery, so nothing was changed.";
  const renamed = new Map(here.map((fingerprint, index) => [review.imagery?.[index], fingerprint]));
  const own = (review.edits ?? []).map((/** @type {any} */ edit) => ({ ...edit, imagery: renamed.get(edit.imagery) }));
  const moved = new Set(own.map((/** @type {any} */ edit) => edit.changes?.corners?.join()));
  const places = new Set(own.map((/** @type {any} */ edit) => edit.row?.corners?.join()));
  const inRows = editsInRows(review, here).filter((/** @type {any} */ { row }) => !moved.has(row.corners.join()) && !places.has(row.corners.join()));
  const taken = store.edits.keep([...inRows, ...own]);
  store.commit();
  const absent = here.filter((fingerprint) => !fingerprint).length;
  return `Took in ${plural(taken.length, "edit")}.${absent ? ` ${plural(absent, "scene")} of that review could not be found here.` : ""}`;
}

/**
 * @param {Store} store
 * @param {File} file A review.json or a saved page.
 */
async function open(store, file) {
  try {
    const text = await file.text();
    const review = JSON.parse(text.match(/<script id="review" type="application\/json">([^<]+)</)?.[1] ?? text);
    const isFirstWork = !store.editOf.size;
    say(merge(store, review));
    if (isFirstWork && store.editOf.size) takeThreshold(store, review);
  } catch {
    say(`${file.name} is not a review that a Planform page saved.`);
  }
}

/**
 * @param {Store} store
 * @param {any} review
 */
function takeThreshold(store, { threshold }) {
  if (!store.verdictsOnly && !store.pairs && threshold >= 0 && threshold <= 1) store.setThreshold(threshold);
}

/**
 * Takes in the review that the page was saved with, and makes its Save and Open buttons work.
 * @param {Store} store
 */
export function connectFiles(store) {
  const saved = byId("review").textContent;
  if (saved) {
    const review = JSON.parse(saved);
    const isFirstWork = !store.editOf.size;
    store.edits.keep(review.edits);
    store.commit();
    if (isFirstWork) takeThreshold(store, review);
  } else if (store.editOf.size) {
    say(`This browser has ${plural(store.editOf.size, "earlier edit")} of this imagery, and has carried them over.`);
  }

  byId("save").onclick = () => saveReview(store);
  byId("save-page").onclick = () => savePage(store);
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = async () => {
    for (const file of control("file").files ?? []) await open(store, file);
    control("file").value = "";
  };
  addEventListener("beforeunload", (event) => store.unsaved && !store.edits.kept && event.preventDefault());
}
