import "./actions.js";
import "./editor.js";
import "./graph.js";
import { start } from "./page.js";

start();
