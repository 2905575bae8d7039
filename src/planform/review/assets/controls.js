// What the buttons, the lists, the fields and the keys do.

/** @import { App } from "./app.js" */
import { byId, control, dialog, say } from "./data.js";
import { changed } from "./geometry.js";
import { keyMeant } from "./keys.js";

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = 1.5;
const NUDGE_PIXELS = 2; // On screen.
const PAN_PIXELS = 40;
const DOUBLE_CLICK_MS = 400;
const GOING_ON = ["a", "r", "b"]; // These keys go to the next aircraft, so one that is held down must not repeat.

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

/**
 * For a button that goes on to the next aircraft, which the second click of a double one would hit.
 * @param {() => void} action
 */
function once(action) {
  let last = -Infinity;
  return (/** @type {MouseEvent} */ { detail, timeStamp }) => {
    const isByPointer = detail > 0;
    if (isByPointer && (detail === 2 || timeStamp - last < DOUBLE_CLICK_MS)) return;
    if (isByPointer) last = timeStamp;
    action();
  };
}

/** @param {App} app */
function connectButtons(app) {
  /** @type {Record<string, (event: MouseEvent) => void>} */
  const actions = {
    undo: () => app.undo(),
    theme: switchTheme,
    help: () => dialog("keys").showModal(),
    previous: () => app.goToScene(app.sceneList.neighbour(-1)),
    next: () => app.goToScene(app.sceneList.neighbour(1)),
    "all-scenes": () => app.sceneList.open(),
    add: () => app.setAdding(!app.adding),
    fit: () => app.fit(),
    "zoom-in": () => app.zoom(ZOOM_STEP),
    "zoom-out": () => app.zoom(1 / ZOOM_STEP),
    "select-all": () => app.selectAll(),
    like: () => app.sortByLikeness(),
    accept: once(() => app.judge("accepted")),
    reject: once(() => app.judge("rejected")),
    both: once(() => app.addOnOtherDate()),
    turn: (event) => app.turn(event.shiftKey),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

/** @param {App} app */
function connectLists(app) {
  const relist = () => {
    byId("gallery").scrollTop = 0;
    app.refresh();
  };
  byId("show").onchange = byId("only-scene").onchange = relist;
  byId("sort").onchange = () => (control("sort").value === "like" ? app.sortByLikeness() : relist());
  byId("type").onchange = () => app.toggleFilter("type", control("type").value);
  byId("threshold").oninput = () => app.store.setThreshold(Number(control("threshold").value));
  byId("scene").onchange = () => app.goToScene(Number(control("scene").value));
}

/** Commits the field that is being typed in, if one is. */
function leaveField() {
  if (document.activeElement?.matches("#fields input")) byId("gallery").focus({ preventScroll: true });
}

/** @param {App} app */
function connectFields(app) {
  /** @type {(id: string, commit: (text: string) => void) => void} */
  const onLeaving = (id, commit) => {
    const field = control(id);
    field.onblur = () => {
      if (document.activeElement === field) return; // It is the window that was left.
      const text = field.value.trim();
      if (text && text !== field.defaultValue && field.validity.valid) commit(text);
      field.value = field.defaultValue;
    };
  };
  onLeaving("label", (text) => app.name(text));
  for (const name of ["length", "span", "heading"]) {
    onLeaving(name, (text) => app.chosen && app.reshape(changed(app.chosen.box, { [name]: Number(text) }), name === "heading" ? "nose" : undefined));
  }
  // A field must commit to the aircraft it was typed for, before a click chooses another.
  addEventListener("pointerdown", ({ target }) => byId("fields").contains(/** @type {Node} */ (target)) || leaveField(), true);
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 * @param {[number, number]} direction
 * @returns {() => void}
 */
function arrowAction(app, { target, shiftKey }, [right, down]) {
  const { x, y, scale } = app.camera;
  const box = shiftKey && !app.selected.size && app.chosen?.box;
  if (box) {
    const step = NUDGE_PIXELS / scale;
    return () => app.reshape(changed(box, { x: box[0] + step * right, y: box[1] + step * down }));
  }
  if (target instanceof HTMLCanvasElement) {
    return () => app.look(x + (PAN_PIXELS * right) / scale, y + (PAN_PIXELS * down) / scale);
  }
  return () => app.choose(app.neighbour(right + down * app.gallery.columns), true);
}

/** @param {string} id */
const press = (id) => () => byId(id).click();

/**
 * What each plain key does just now.
 * @param {App} app
 * @param {KeyboardEvent} event
 * @returns {Record<string, (() => void) | undefined>}
 */
function plainKeys(app, { shiftKey, target }) {
  const box = !app.selected.size && app.chosen?.box;
  const viewer = app.viewers.find(({ canvas }) => canvas === target) ?? app.viewers[0];
  return {
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("fit"),
    "?": press("help"),
    n: press("add"),
    u: press("undo"),
    escape: () => (app.adding ? app.setAdding(false) : app.choose(null, false)),
    ...(!app.data.comparison && { ",": press("previous"), ".": press("next") }),
    ...(app.adding && { enter: () => app.add(viewer.scenes, app.usualBox([app.camera.x, app.camera.y])) }),
    ...(app.targets.length > 0 && { a: press("accept"), r: press("reject"), l: () => control("label").select() }),
    ...(box && {
      s: press("like"),
      b: press("both"),
      t: () => app.turn(shiftKey),
      "[": () => app.reshape(changed(box, { heading: box[4] - 1 })),
      "]": () => app.reshape(changed(box, { heading: box[4] + 1 })),
    }),
  };
}

/**
 * What each key does with Ctrl or Cmd.
 * @param {boolean} typing
 * @returns {Record<string, (() => void) | undefined>}
 */
function commandKeys(typing) {
  const afterTyping = (/** @type {string} */ id) => () => {
    leaveField();
    byId(id).click();
  };
  return { s: afterTyping("save"), p: afterTyping("print"), ...(!typing && { z: press("undo"), a: press("select-all") }) };
}

/**
 * @param {HTMLInputElement} field
 * @returns {Record<string, (() => void) | undefined>}
 */
function keysInAField(field) {
  const escape = () => {
    field.value = field.defaultValue;
    leaveField();
  };
  return { enter: leaveField, escape };
}

/**
 * Undefined for a key that is the browser's.
 * @param {App} app
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function keyAction(app, event) {
  const target = /** @type {HTMLInputElement} */ (event.target);
  const key = keyMeant(event);
  const arrow = ARROWS[event.key];
  const typing = target.matches("#fields input");
  // Many keyboards need Alt, or AltGr, for the brackets.
  if (event.isComposing || document.querySelector("dialog[open]") || (event.altKey && !"[]".includes(key))) return undefined;
  if ((event.ctrlKey || event.metaKey) && !event.altKey) return commandKeys(typing)[key];
  if (typing) return keysInAField(target)[key];
  if (target.closest("select") || (arrow && target.matches("input"))) return undefined;
  if (event.repeat && GOING_ON.includes(key)) return undefined;
  return arrow ? arrowAction(app, event, arrow) : plainKeys(app, event)[key];
}

/** @param {App} app */
export function connect(app) {
  connectButtons(app);
  connectLists(app);
  connectFields(app);
  addEventListener("pointerdown", () => say(""), true);
  addEventListener("keydown", (event) => {
    const action = keyAction(app, event);
    if (!action) return;
    event.preventDefault();
    say("");
    action();
  });
}
