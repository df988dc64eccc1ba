// The Review view: a grid for each class, for the label issues, and for each out-of-distribution cluster.

import { callApi, client, countGridImages, isSettled, requestSync } from "../client.js";
import { EmptyState, IconButton, ProgressBar, Select, formatNumber } from "../components.js";
import { h } from "../dom.js";
import { ImageGrid, getUnlabeledPrediction } from "../image_grid.js";
import { getLabel, undoStep } from "../labels.js";

function getDisagreement(index, key) {
  const prediction = client.images.get(index)?.[key];
  return prediction?.name === getLabel(index) ? null : prediction;
}

const getPredictedClass = (key) => (index) => client.images.get(index)?.[key]?.name;

// `getClass(index)` is defined where the groups are classes. `empty` is a title and a hint.
const GRID_KINDS = {
  model: {
    title: "Model",
    caption: "The trained model's predictions, least confident first. Corrections are labels.",
    empty: ["No predictions here", "The trained model predicts this class for no unlabeled image."],
    getSuggestion: (index) => getUnlabeledPrediction(index, "model_prediction"),
    getClass: getPredictedClass("model_prediction"),
    canAccept: true,
    isOptional: true,
  },
  predicted: {
    title: "Predicted",
    caption: "Predicted from your labels so far, least confident first.",
    empty: ["No predictions here", "They appear after a few labels in two classes, once the images are processed."],
    getSuggestion: getUnlabeledPrediction,
    getClass: getPredictedClass("prediction"),
    canAccept: true,
  },
  labeled: {
    title: "Labeled",
    caption: "Your labels, the least typical of their class first.",
    empty: ["No labels yet", "Add a few under Label, and check them here."],
    getClass: (index) => getLabel(index),
  },
  audit: {
    title: "Audit",
    caption: "Audit labels, the model's errors first. Corrections stay in the audit.",
    empty: ["No audit labels", "Label a random sample under Finish."],
    getSuggestion: (index) => getDisagreement(index, "model_prediction"),
    getClass: (index) => getLabel(index),
    isOptional: true,
  },
  issues: {
    title: "Label issues",
    caption: "Enter accepts the other class. The current class's key confirms the label.",
    empty: ["No possible label issues", "A label is listed if the most similar images are of another class. Check again after more labels."],
    getSuggestion: (index) => getDisagreement(index, "prediction"),
    canAccept: true,
    hasBadge: true,
  },
  ood: {
    title: "Out of distribution",
    caption: "These resemble no labeled image, and may be a new class. Press / to name it.",
    empty: ["No out-of-distribution images", "These are images that resemble no labeled one. Check again after more labels."],
    hasBadge: true,
  },
};

let [kind, group] = ["predicted", ""];
let loadedGroups = null; // their names and sizes, as JSON
let seenRun = null; // the first visit after a training opens its predictions
const grid = new ImageGrid({
  getSuggestion: (index) => GRID_KINDS[kind].getSuggestion?.(index),
  canAccept: () => GRID_KINDS[kind].canAccept ?? false,
  canConfirm: () => kind === "issues",
  undo: () => undoStep() && kind === "issues" && loadGrid(),
});

const getGroups = (name = kind) => client.state.groups[name];
const listKinds = () => Object.keys(GRID_KINDS).filter((name) => name === kind || !GRID_KINDS[name].isOptional || getGroups(name).length);

function loadGrid(requestedKind = kind, requestedGroup = group) {
  [kind, group] = [requestedKind, requestedGroup];
  grid.load(async (isCurrent) => {
    await requestSync(); // the grid must reflect the outbox
    loadedGroups = JSON.stringify(client.state?.groups[requestedKind]);
    const response = await callApi("get_grid", { kind: requestedKind, group: requestedGroup });
    if (isCurrent()) group = response.group;
    return response.indices;
  });
}

function openGrid(options) {
  const run = client.state?.model?.directory ?? null;
  loadGrid(options.kind ?? (run && run !== seenRun ? "model" : kind), options.group);
  seenRun = run;
}

/** Fill an empty grid once it has images, and follow a class that was renamed or merged. */
function updateGrid() {
  if (!grid.indices || !isSettled() || JSON.stringify(getGroups()) === loadedGroups) return;
  const size = new Map(getGroups()).get(group);
  const { getClass } = GRID_KINDS[kind];
  if (!grid.indices.length && (size ?? getGroups().length)) loadGrid();
  else if (grid.indices.length && getClass && size === undefined) loadGrid(kind, getClass(grid.pageIndices[0]) ?? "");
}

function moveGroup(offset) {
  const names = getGroups().map(([name]) => name);
  if (names.length) loadGrid(kind, names.at((names.indexOf(group) + offset) % names.length));
}

function loadNextKind() {
  const kinds = listKinds();
  loadGrid(kinds[(kinds.indexOf(kind) + 1) % kinds.length]);
}

function Toolbar() {
  const Tab = (name) => {
    const count = GRID_KINDS[name].hasBadge && countGridImages(name);
    const badge = count > 0 && h("span.badge", formatNumber(count));
    return h("button", { "aria-current": name === kind, onclick: () => loadGrid(name) }, GRID_KINDS[name].title, badge);
  };
  const options = getGroups().map(([name, size]) => [name, `\u2068${name}\u2069 · ${formatNumber(size)}`]);
  return h(
    ".toolbar",
    h(".segments", listKinds().map(Tab)),
    kind !== "issues" &&
      options.length > 0 &&
      h(
        ".stepper",
        IconButton("‹", "Previous group (,)", () => moveGroup(-1)),
        Select("Group", options, group, (name) => loadGrid(kind, name)),
        IconButton("›", "Next group (.)", () => moveGroup(1)),
      ),
  );
}

function renderView() {
  const [{ caption, empty }, { progress }] = [GRID_KINDS[kind], client.state.worker];
  return grid.render({ toolbar: Toolbar(), caption, placeholder: grid.indices && EmptyState(...empty, progress && ProgressBar(progress)) });
}

export const reviewView = {
  render: renderView,
  onOpen: openGrid,
  onSync: updateGrid,
  getVisibleIndices: grid.getVisibleIndices,
  assignClass: grid.assignClass,
  allowsRepeatedMoves: true,
  keyBindings: { ...grid.keyBindings, ",": () => moveGroup(-1), ".": () => moveGroup(1), ";": loadNextKind },
};
