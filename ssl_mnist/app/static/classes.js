// The classes, with their shortcut keys, colors and abbreviations.

import { client, getPendingBodies } from "./client.js";

const PALETTE = ["#3f7fd9", "#f28e2b", "#3fa34d", "#e1454a", "#9a6fd6", "#17b3c4", "#e66fb8", "#b5b42a", "#9c6b4e", "#5b6b8c"];
const GOLDEN_ANGLE = 137.5;
const MIN_ABBREVIATED_LENGTH = 10;
const MIN_SHARED_PREFIX = 5;

/** Return the server's classes, and those of the labels in the outbox. */
export function getClasses() {
  const classes = new Map(client.state.classes.map((entry) => [entry.name, entry]));
  for (const [index, , name] of getPendingBodies("set_labels").flatMap((edit) => edit.changes)) {
    if (name && !classes.has(name)) classes.set(name, { name, example_index: index, label_count: 0, predicted_count: 0 });
  }
  const shortcuts = new Map(client.state.shortcuts);
  return [...classes.values()].map((entry) => ({ ...entry, key: shortcuts.get(entry.name) }));
}

export function findClassByKey(pressedKey) {
  const classes = getClasses();
  const exactMatch = classes.find(({ key }) => key === pressedKey);
  return (exactMatch ?? classes.find(({ key }) => key?.toLowerCase() === pressedKey.toLowerCase()))?.name;
}

export const getClassColor = (position) =>
  PALETTE[position] ?? `oklch(${position % 2 ? 0.58 : 0.76} 0.14 ${(position * GOLDEN_ANGLE) % 360})`;

/** Replace by an ellipsis the start that a long name shares with another class's. */
export function abbreviateClassName(name) {
  const characters = [...name];
  if (characters.length < MIN_ABBREVIATED_LENGTH) return name;
  const countShared = (other) => characters.findIndex((character, offset) => character !== other[offset]);
  const length = Math.max(...client.state.classes.map((entry) => countShared([...entry.name])));
  if (length < MIN_SHARED_PREFIX) return name;
  const [prefix, suffix] = [characters.slice(0, length).join(""), characters.slice(length).join("")];
  const wordStart = prefix.match(/\p{Lu}?[\p{Ll}\p{N}]{0,3}$/u)[0];
  return `…${/^\p{Lu}/u.test(suffix) ? "" : wordStart}${suffix}`;
}
