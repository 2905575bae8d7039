// Starts the page.

import { App } from "./app.js";
import { connect } from "./controls.js";
import { byId } from "./data.js";

export const app = new App(JSON.parse(byId("data").textContent ?? ""));
connect(app);
