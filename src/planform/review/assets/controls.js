// What the buttons, the lists, the fields and the keys do.

/** @import { App } from "./app.js" */
import { byId, control } from "./data.js";
import { changed } from "./geometry.js";

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = 1.5;
const NUDGE_PIXELS = 2; // On screen.
const PAN_PIXELS = 40;

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

const keysDialog = () => /** @type {HTMLDialogElement} */ (byId("keys"));

/** @param {App} app */
function connectButtons(app) {
  /** @type {Record<string, (event: MouseEvent) => void>} */
  const actions = {
    undo: () => app.undo(),
    save: () => app.save(),
    theme: switchTheme,
    help: () => keysDialog().showModal(),
    add: () => app.setAdding(!app.adding),
    fit: () => app.fit(),
    "zoom-in": () => app.zoom(ZOOM_STEP),
    "zoom-out": () => app.zoom(1 / ZOOM_STEP),
    accept: () => app.judge("accepted"),
    reject: () => app.judge("rejected"),
    turn: (event) => app.turn(event.shiftKey),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

/** @param {App} app */
function connectLists(app) {
  for (const id of ["show", "sort", "only-scene"]) {
    byId(id).onchange = () => {
      byId("gallery").scrollTop = 0;
      app.refresh();
    };
  }
  byId("threshold").oninput = () => app.store.setThreshold(Number(control("threshold").value));
  byId("scene").onchange = () => {
    app.chosenId = null;
    app.showScene(Number(control("scene").value));
    app.refresh();
    app.fit();
  };
}

/** @param {App} app */
function connectFields(app) {
  byId("label").onchange = () => {
    const label = control("label").value.trim();
    if (label && app.chosen) app.store.relabel(app.chosen, label);
  };
  for (const name of ["length", "span", "heading"]) {
    byId(name).onchange = () => {
      const { value, validity } = control(name);
      if (!value || !validity.valid || !app.chosen) return;
      app.reshape(changed(app.chosen.box, { [name]: Number(value) }), name === "heading" ? "nose" : undefined);
    };
  }
  // A field must commit to the aircraft it was typed for, before a click chooses another.
  const commit = (/** @type {Event} */ { target }) => {
    const typedIn = document.activeElement?.closest("#fields input");
    if (typedIn instanceof HTMLElement && !byId("fields").contains(/** @type {Node} */ (target))) typedIn.blur();
  };
  addEventListener("pointerdown", commit, true);
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 * @param {[number, number]} direction
 * @returns {() => void}
 */
function arrowAction(app, { target, shiftKey }, [right, down]) {
  const { x, y, scale } = app.camera;
  const box = app.editable && shiftKey && app.chosen?.box;
  if (box) {
    const step = NUDGE_PIXELS / scale;
    return () => app.reshape(changed(box, { x: box[0] + step * right, y: box[1] + step * down }));
  }
  if (target instanceof HTMLCanvasElement) {
    return () => app.look(x + (PAN_PIXELS * right) / scale, y + (PAN_PIXELS * down) / scale);
  }
  return () => app.choose(app.neighbour(right + down * app.gallery.columns), true);
}

/**
 * What each plain key does just now.
 * @param {App} app
 * @param {boolean} shiftKey
 * @returns {Record<string, (() => void) | undefined>}
 */
function plainKeys(app, shiftKey) {
  const press = (/** @type {string} */ id) => () => byId(id).click();
  const box = app.editable && app.chosen?.box;
  return {
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("fit"),
    "?": press("help"),
    escape: () => (app.adding ? app.setAdding(false) : app.choose(null, false)),
    ...(app.adding && { enter: () => app.add(undefined, [app.camera.x, app.camera.y]) }),
    ...(app.editable && { n: press("add"), u: press("undo") }),
    ...(box && {
      a: press("accept"),
      r: press("reject"),
      l: () => control("label").select(),
      t: () => app.turn(shiftKey),
      "[": () => app.reshape(changed(box, { heading: box[4] - 1 })),
      "]": () => app.reshape(changed(box, { heading: box[4] + 1 })),
    }),
  };
}

/**
 * Undefined for a key that is the browser's.
 * @param {App} app
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function keyAction(app, event) {
  const target = /** @type {Element} */ (event.target);
  const key = event.key.toLowerCase();
  const arrow = ARROWS[event.key];
  const typing = target.matches("#fields input");
  const command = event.ctrlKey || event.metaKey;
  // Many keyboards need Alt, or AltGr, for the brackets.
  if (keysDialog().open || (event.altKey && !"[]".includes(key))) return undefined;
  if (typing && ["enter", "escape"].includes(key)) return () => byId("gallery").focus();
  if (command && app.editable && key === "s") return () => app.save();
  if (typing || (arrow && target.matches("input, select"))) return undefined;
  if (command && !event.altKey) return app.editable && key === "z" ? () => app.undo() : undefined;
  return arrow ? arrowAction(app, event, arrow) : plainKeys(app, event.shiftKey)[key];
}

/** @param {App} app */
export function connect(app) {
  connectButtons(app);
  connectLists(app);
  connectFields(app);
  addEventListener("keydown", (event) => {
    const action = keyAction(app, event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
