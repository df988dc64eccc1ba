// The Search view: unlabeled images, ranked by words, by a class, or by their similarity to others.

import { getClasses } from "../classes.js";
import { callApi, client, requestSync, runAction } from "../client.js";
import { Button, EmptyState, IconButton, Img, Name, ProgressBar, Select, formatCount } from "../components.js";
import { h, isComposing } from "../dom.js";
import { ImageGrid, getUnlabeledPrediction } from "../image_grid.js";

const MAX_QUERY_THUMBNAILS = 4;

let query = null; // { text }, { name } of a class, or { indices } of images
let searchedCount = 0; // the number of images that were indexed for the query
let isFocusPending = false;
const grid = new ImageGrid({ getSuggestion: getUnlabeledPrediction, canAccept: () => false });

const usesWords = () => query.text || getClasses().some((entry) => entry.name === query.name && !entry.label_count);
const getIndexedCount = () => client.state.worker[usesWords() ? "searchable_count" : "embedded_count"];

function runSearch(body) {
  query = body;
  const method = body.text ? "search_by_text" : body.name ? "search_by_class" : "search_by_images";
  grid.load(async () => {
    if (client.outbox.length) await requestSync(); // the results must omit the images just labeled
    searchedCount = getIndexedCount();
    return callApi(method, body);
  });
}

function openSearch({ indices, isFocused }) {
  if (indices) runSearch({ indices });
  isFocusPending = isFocused ?? !query;
}

function focusInput() {
  const input = document.querySelector(".search-field input");
  if (isFocusPending) input.select();
  if (isFocusPending) input.focus();
  else if (document.activeElement !== input) input.value = query?.text ?? "";
  isFocusPending = false;
}

function handleInputKey(event) {
  if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  const text = event.target.value.trim();
  event.target.blur();
  if (event.key === "Enter" && text) runSearch({ text });
}

function moveClass(offset) {
  const names = getClasses().map(({ name }) => name);
  const position = names.includes(query?.name) ? names.indexOf(query.name) + offset : Math.min(offset, 0);
  if (names.length) runSearch({ name: names.at(position % names.length) });
}

function Toolbar() {
  const attributes = { type: "text", dir: "auto", placeholder: "Describe an image in a few words", "aria-label": "Search", onkeydown: handleInputKey };
  const examples = h(".query-images", query?.indices?.slice(0, MAX_QUERY_THUMBNAILS).map((index) => Img(index)));
  const options = getClasses().map(({ name }) => [name, name]);
  return h(
    ".toolbar",
    h(".search-field", { role: "search" }, h("input", attributes), examples),
    options.length > 0 &&
      h(
        ".stepper",
        IconButton("‹", "Previous class (,)", () => moveClass(-1)),
        Select("Candidates for a class", options, query?.name, (name) => runSearch({ name })),
        IconButton("›", "Next class (.)", () => moveClass(1)),
      ),
  );
}

function Caption() {
  const criterion = query.indices ? `most similar to ${formatCount(query.indices.length, "image")}` : ["that best match ", Name(query.text ?? query.name)];
  const isPartial = searchedCount < getIndexedCount() || (usesWords() && client.state.worker.search_progress);
  if (!isPartial) return ["The unlabeled images ", criterion, ". Select some, and press a class's key."];
  const refresh = h("button.link", { onclick: () => runSearch(query) }, `Search all ${formatCount(getIndexedCount(), "indexed image")}`);
  return [`Only ${formatCount(searchedCount, "image")} had been indexed. `, refresh];
}

function Placeholder() {
  const { progress, search_progress, has_search_failed } = client.state.worker;
  if (!query) {
    const hint = "Type a few English words, or press * on any image to see those like it. The first search by words downloads a model of 605 MB.";
    return EmptyState("Find a rare class", hint);
  }
  if (grid.indices) return EmptyState("No results", "Every indexed image has a label, or the image that you chose is not indexed yet.");
  if (usesWords() && has_search_failed) {
    const hint = "Its model could not be loaded. Press * on any image to see those like it, which needs no download.";
    return EmptyState("Search by words is unavailable", hint, Button("Try again", () => runAction("retry_workers")));
  }
  if (!usesWords() && !progress && !getIndexedCount()) return EmptyState("Nothing to search yet", "Similar images are found once more than ten are embedded.");
  const task = usesWords() ? search_progress : progress;
  return task && EmptyState("Preparing the search", "You can label meanwhile.", ProgressBar(task));
}

export const searchView = {
  render: () => grid.render({ toolbar: Toolbar(), caption: query && Caption(), placeholder: Placeholder() }),
  afterRender: focusInput,
  onOpen: openSearch,
  getVisibleIndices: grid.getVisibleIndices,
  assignClass: grid.assignClass,
  allowsRepeatedMoves: true,
  keyBindings: { ...grid.keyBindings, ",": () => moveClass(-1), ".": () => moveClass(1) },
};
