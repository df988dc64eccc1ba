// The list of keyboard shortcuts.

import { Key } from "../components.js";
import { h } from "../dom.js";
import { openDialog } from "./dialog.js";

const SECTIONS = {
  Labeling: [
    ["a 1", "Assign the class with that key"],
    ["/", "Find or add a class"],
    ["Enter", "Accept the prediction"],
    ["→", "Skip the image"],
    ["Backspace", "Undo"],
    ["+", "Enlarge"],
    ["*", "Find similar images"],
    ["Ctrl+F", "Search by words"],
    ["F2", "Rename or merge a class"],
    ["[ ]", "Previous or next tab"],
  ],
  "In a grid": [
    ["← ↑ ↓ →", "Move; with Shift, select"],
    ["Space", "Select or deselect"],
    ["Ctrl+A", "Select the page"],
    ["Esc", "Clear the selection"],
    ["Delete", "Remove the labels"],
    ["PgUp PgDn", "Previous or next page"],
    [", .", "Previous or next group"],
    [";", "Next kind of grid"],
  ],
  "On the map": [
    ["+ -", "Zoom"],
    ["← ↑ ↓ →", "Pan"],
    ["Esc", "Show the whole map"],
  ],
};

const Entry = ([keys, description]) => [h("dt", keys.split(" ").map(Key)), h("dd", description)];
const Section = ([title, entries]) => h("section", h("h2", title), h("dl", entries.map(Entry)));
export const showHelp = () => openDialog(h(".help", Object.entries(SECTIONS).map(Section)));
