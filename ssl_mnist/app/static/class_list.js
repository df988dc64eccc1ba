// The sidebar of classes.

import { abbreviateClassName, getClassColor, getClasses } from "./classes.js";
import { Button, Img, Key, Name, formatNumber } from "./components.js";
import { openClassPicker } from "./dialogs/class_picker.js";
import { h } from "./dom.js";
import { renameClass } from "./labels.js";

export const openAssignDialog = (onSelect, query) => openClassPicker({ title: "Find or add a class", query, onSelect });
export const openRenameDialog = () =>
  openClassPicker({ title: "Rename or merge which class?", canAdd: false, onSelect: requestNewName });

function requestNewName(name) {
  const title = ["Rename ", Name(name), ", or merge it into another class"];
  openClassPicker({ title, renamedClass: name, onSelect: (newName) => renameClass(name, newName) });
}

/** For a caption that has room for only a few characters. */
export const ShortClassName = (name) => Name(name, abbreviateClassName(name));

function ClassItem({ name, example_index }, { marker, count, isActive, onClick }) {
  const example = example_index == null ? h("span.no-example") : Img(example_index);
  return h(
    "li",
    { "data-active": isActive },
    h("button.class", { onclick: () => onClick(name) }, marker, example, Name(name), h("span.count", formatNumber(count))),
    h("button.rename", { onclick: () => requestNewName(name), title: "Rename or merge (F2)", "aria-label": `Rename ${name}` }, "✎"),
  );
}

export function ClassList(assignClass, predictedClass) {
  const classes = getClasses();
  const Item = (entry) =>
    ClassItem(entry, { marker: Key(entry.key), count: entry.label_count, isActive: entry.name === predictedClass, onClick: assignClass });
  return h(
    "aside.classes",
    h("h2", "Classes"),
    classes.length
      ? h("ul", classes.map(Item))
      : h("p.muted", "None yet. Press / and type a name. Each class then gets a shortcut key."),
    Button(classes.length ? "Find or add a class" : "Add a class", () => openAssignDialog(assignClass), "/"),
  );
}

/** The classes with their colors on the map. */
export function ClassLegend(onClick, highlightedClass) {
  const Item = (entry, position) => {
    const marker = h("span.swatch", { style: `background: ${getClassColor(position)}` });
    return ClassItem(entry, { marker, count: entry.label_count + entry.predicted_count, isActive: entry.name === highlightedClass, onClick });
  };
  const classes = getClasses();
  const hint = classes.length ? "Click a class to highlight it." : "None yet. Draw around a cluster to label it.";
  return h("aside.classes", h("h2", "Labeled or predicted"), h("ul", classes.map(Item)), h("p.muted.legend-hint", hint));
}
