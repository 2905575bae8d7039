// Starts the page.

import { App } from "./app.js";
import { connectPrinting } from "./briefing.js";
import { connect } from "./controls.js";
import { byId } from "./data.js";
import { connectFiles } from "./saving.js";

export const app = new App(JSON.parse(byId("data").textContent ?? ""));
connect(app);
connectFiles(app.store);
connectPrinting(app);
