// Labeling, skipping and undo. Reads are optimistic: they include the calls in the outbox.
// A `store` is "labels" or "audit".

import { getClasses } from "./classes.js";
import { callApi, client, enqueueCall, getPendingBodies, requestRender, requestSync, showError } from "./client.js";
import { Name, formatCount, showToast } from "./components.js";
import { loadValue, saveValue } from "./storage.js";

const MAX_UNDO_STEPS = 200;

/** Each step has a `description`, the `inverseCalls` that undo it, and perhaps an image's `index` and `store`. */
export const undoStack = loadValue("undoStack") ?? [];

const getPendingChanges = (store) =>
  getPendingBodies("set_labels").flatMap((edit) => (edit.store === store ? edit.changes : []));

/** An audited image's answer stays in the audit, so that it never trains. */
export const getStore = (index) => (getLabel(index, "audit") && !getLabel(index, "labels") ? "audit" : "labels");

export const getLabel = (index, store = getStore(index)) =>
  getPendingChanges(store).findLast(([changed]) => changed === index)?.[2] ?? client.images.get(index)?.[store];

export const isSkipPending = (index) =>
  getPendingBodies("set_skipped").some((body) => body.is_skipped && body.indices.includes(index));

const applyPendingRenames = (label) =>
  getPendingBodies("rename_class").reduce((name, body) => (name === body.name ? body.new_name : name), label);

/** `changes` are `[store, index, oldLabel, newLabel]`. */
const createLabelCalls = (changes) =>
  [...Map.groupBy(changes, ([store]) => store)].map(([store, rows]) => ["set_labels", { store, changes: rows.map((row) => row.slice(1)) }]);

/** Apply `[index, label]` pairs and confirm the labels of `confirmedIndices`, as one step. Return whether saving is possible. */
export function assignLabels(pairs, { store, confirmedIndices = [] } = {}) {
  const changes = pairs
    .map(([index, label]) => [store ?? getStore(index), index, getLabel(index, store), applyPendingRenames(label)])
    .filter(([, , oldLabel, newLabel]) => oldLabel !== newLabel);
  const createConfirmCalls = (is_confirmed) => (confirmedIndices.length ? [["set_confirmed", { indices: confirmedIndices, is_confirmed }]] : []);
  const inverseChanges = changes.map(([name, index, oldLabel, newLabel]) => [name, index, newLabel, oldLabel]);
  return applyStep([...createLabelCalls(changes), ...createConfirmCalls(true)], {
    description: formatCount(changes.length + confirmedIndices.length, "label"),
    inverseCalls: [...createLabelCalls(inverseChanges), ...createConfirmCalls(false)],
    store: changes[0]?.[0],
    index: changes[0]?.[1],
  });
}

export function skipImage(index, store) {
  const createCalls = (is_skipped) => [["set_skipped", { indices: [index], is_skipped }]];
  return applyStep(createCalls(true), { description: "the skip", inverseCalls: createCalls(false), store, index });
}

/** If a class `newName` exists, the two are merged. */
export async function renameClass(name, newName) {
  const step = { description: "the rename", inverseCalls: [["rename_class", { name: newName, new_name: name }]] };
  if (getClasses().some((entry) => entry.name === newName)) {
    await requestSync();
    const members = await callApi("get_class_members", { name }).catch(showError);
    if (!members) return;
    const changes = Object.entries(members).flatMap(([store, indices]) => indices.map((index) => [store, index, newName, name]));
    Object.assign(step, { description: "the merge", inverseCalls: createLabelCalls(changes) });
  }
  if (applyStep([["rename_class", { name, new_name: newName }]], step)) showToast(Name(name), " is now ", Name(newName));
  requestRender();
}

/** Revert the last step, and return it. */
export function undoStep() {
  if (!undoStack.length) return showToast("There is nothing to undo.");
  if (!checkCanSave()) return;
  const step = undoStack.pop();
  saveValue("undoStack", undoStack);
  for (const call of step.inverseCalls) enqueueCall(...call);
  showToast(`Undid ${step.description}.`);
  return step;
}

function applyStep(calls, step) {
  if (!checkCanSave()) return false;
  if (!calls.length) return true;
  for (const call of calls) enqueueCall(...call);
  undoStack.push(step);
  undoStack.splice(0, undoStack.length - MAX_UNDO_STEPS);
  saveValue("undoStack", undoStack);
  return true;
}

function checkCanSave() {
  const error = client.error || client.state.storage_error;
  if (error) showToast("Labels cannot be saved at the moment, so the key press was ignored.");
  return !error;
}
