// One image at a time: active learning with predictions, or an audit's random sample without them.

import { ClassList, ShortClassName } from "../class_list.js";
import { client, runAction } from "../client.js";
import { Button, EmptyState, Img, Key, Name, ProgressBar, Spinner, formatCount, formatPercent } from "../components.js";
import { openLightbox } from "../dialogs/lightbox.js";
import { h } from "../dom.js";
import { assignLabels, getLabel, isSkipPending, skipImage, undoStack, undoStep } from "../labels.js";
import { openSimilarSearch } from "../navigation.js";

const THUMBNAIL_COUNT = 3; // on each side of the current image
const preloaded = new Map(); // a referenced element stays in the browser's memory cache

function preloadImages(indices) {
  for (const index of indices) if (!preloaded.has(index)) preloaded.set(index, Img(index, "large"));
  for (const index of preloaded.keys()) if (!indices.includes(index)) preloaded.delete(index);
}

const isAvailable = (index) => getLabel(index, "labels") === "" && getLabel(index, "audit") === "" && !isSkipPending(index) && !client.images.get(index).is_missing;

function createView(store, { getPrediction, getHint }) {
  let currentIndex = null; // stays on screen while the server reranks the queue

  const getStepIndex = (step) => (step.store === store ? step.index : null);
  const getRecentIndices = () =>
    [...new Set(undoStack.slice(-4 * THUMBNAIL_COUNT).map(getStepIndex))].filter((index) => index != null);

  const requireImage = (action) => (value) => currentIndex != null && action(value);
  const assignClass = requireImage((name) => assignLabels([[currentIndex, name]], { store }));
  const acceptPrediction = requireImage(() => getPrediction(currentIndex) && assignClass(getPrediction(currentIndex).name));
  const skipCurrent = requireImage(() => skipImage(currentIndex, store) && (currentIndex = null));
  const showEnlarged = requireImage(() => openLightbox(currentIndex, { assignClass }));
  const showSimilar = requireImage(() => openSimilarSearch([currentIndex]));

  function undoAndShow() {
    const step = undoStep();
    if (step) currentIndex = getStepIndex(step) ?? currentIndex;
  }

  function Filmstrip(title, indices) {
    const Thumbnail = (index) => h("figure", Img(index, "large"), h("figcaption", ShortClassName(getLabel(index, store))));
    return h(".filmstrip", h("h2", indices.length > 0 && title), indices.map(Thumbnail));
  }

  function Viewer(nextIndices, prediction) {
    const { name } = client.images.get(currentIndex);
    const labeledIndices = getRecentIndices().filter((index) => getLabel(index, store)).slice(-THUMBNAIL_COUNT).reverse();
    const frame = h(".frame", { onclick: showEnlarged }, Img(currentIndex, "large", `${name} cannot be displayed. Skip it.`));
    const figure = h("figure.current", { "data-index": currentIndex }, frame, h("figcaption", Name(name)));
    const confidence = h("span.confidence", prediction?.confidence == null ? "?" : formatPercent(prediction.confidence));
    const content = prediction && [Name(prediction.name), confidence, Key("Enter")];
    const button = prediction && h("button.prediction", { onclick: acceptPrediction, title: "Accept the prediction" }, content);
    return [
      h(".viewer", Filmstrip("Just labeled", labeledIndices), figure, Filmstrip("Up next", nextIndices)),
      h(".prompt", button, h("p.muted", getHint(prediction))),
    ];
  }

  function renderView() {
    const { queues, worker } = client.state;
    const progress = worker.progress ?? worker.search_progress;
    const [firstIndex = null, ...nextIndices] = [...new Set([currentIndex, ...queues[store]])].filter(isAvailable);
    currentIndex = firstIndex;
    preloadImages(nextIndices.slice(0, THUMBNAIL_COUNT + 2));
    const prediction = getPrediction(currentIndex);
    const content = currentIndex == null ? EmptyQueue(store) : Viewer(nextIndices.slice(0, THUMBNAIL_COUNT), prediction);
    const footer = h(
      "footer",
      [Button("Undo", undoAndShow, "⌫"), Button("Skip", skipCurrent, "→"), Button("Enlarge", showEnlarged, "+")],
      store === "audit" ? FinishLink("Back to Finish") : [Button("Similar", showSimilar, "*"), progress && ProgressBar(progress)],
    );
    return h("main.with-classes", h("section", content, footer), ClassList(assignClass, prediction?.name));
  }

  return {
    render: renderView,
    assignClass,
    // With the queue, because one of its images may be on screen before the response arrives.
    getVisibleIndices: () => [currentIndex, ...getRecentIndices(), ...(client.state?.queues[store] ?? [])].filter((index) => index != null),
    keyBindings: {
      Enter: acceptPrediction,
      ArrowRight: skipCurrent,
      ArrowLeft: undoAndShow,
      Backspace: undoAndShow,
      "+": showEnlarged,
      "*": showSimilar,
    },
  };
}

const FinishLink = (text) => h("a.button.primary", { href: "#finish" }, text);

function EmptyQueue(store) {
  const { skipped_count, queues } = client.state;
  if (queues[store].length) return Spinner("Selecting the next images");
  if (!skipped_count) return EmptyState("Every image has a label", "Check them under Review, or train.", FinishLink("Go to Finish"));
  const button = Button("Show them again", () => runAction("clear_skipped"));
  return EmptyState("Only skipped images are left", `You skipped ${formatCount(skipped_count, "image")}.`, button);
}

function getLabelingHint(prediction) {
  const { embedded_count, progress, kind } = client.state.worker;
  if (prediction?.confidence === null) return "This is among the best matches for that class's name.";
  if (prediction) return kind === "images" && "Predictions are less accurate on images like these. Training does better.";
  if (!client.state.label_count) return "What does this show? Press / and name its class.";
  if (!embedded_count && progress) return "Predictions appear once the images are processed. You can label meanwhile.";
  return "Predictions appear after a few labels in two classes.";
}

const getAuditHint = () => [
  h("strong", `Audit: ${formatCount(client.state.audit_count, "label")}. `),
  "These are random images, and training never uses their labels. Skipping hard ones inflates the score.",
];

export const labelView = createView("labels", {
  getPrediction: (index) => client.images.get(index)?.prediction,
  getHint: getLabelingHint,
});
export const auditView = { ...createView("audit", { getPrediction: () => null, getHint: getAuditHint }), tab: "finish" };
