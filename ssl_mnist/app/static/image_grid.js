// A paged grid of images, in which one key labels a whole selection.
// Its order is fixed when it loads, so that no image moves while the user edits it. Everything that
// it displays about an image comes from the current state.

import { ClassList, ShortClassName } from "./class_list.js";
import { client, requestRender, requestSync, showError } from "./client.js";
import { Button, IconButton, Img, Spinner, formatNumber, formatPercent, showToast } from "./components.js";
import { openLightbox } from "./dialogs/lightbox.js";
import { area, h } from "./dom.js";
import { assignLabels, getLabel, getStore, undoStep } from "./labels.js";
import { openSimilarSearch } from "./navigation.js";

const TILE = { targetHeight: 135, captionHeight: 26, gap: 10 }; // the last two must match grid.css
const RETRY_DELAY = { initial: 20, growth: 1.3, max: 1000 }; // in milliseconds

function computeLayout() {
  const rowCount = Math.max(Math.round(area.height / TILE.targetHeight), 1);
  const tileSize = Math.max((area.height + TILE.gap) / rowCount - TILE.captionHeight, 40);
  const columnCount = Math.ceil((area.width + TILE.gap) / tileSize);
  return { columnCount, pageSize: columnCount * rowCount };
}

export class ImageGrid {
  indices = null; // null while they load
  #cursor = 0; // a position in `indices`
  #selection = new Set(); // image indices
  #range = null; // while Shift extends the selection: its anchor, and the selection before it
  #requestCount = 0;

  /**
   * `getSuggestion(index)` returns the prediction to display, which Enter accepts if `canAccept()`.
   * If `canConfirm()`, assigning an image's current label confirms it, and removes it from the grid.
   */
  constructor({ getSuggestion, canAccept = () => true, canConfirm = () => false, undo = undoStep }) {
    Object.assign(this, { getSuggestion, canAccept, canConfirm, undo });
  }

  /** `fetchIndices(isCurrent)` is called again for as long as it resolves to null. */
  async load(fetchIndices) {
    const requestId = ++this.#requestCount;
    const isCurrent = () => requestId === this.#requestCount;
    [this.indices, this.#cursor] = [null, 0];
    this.#clearSelection();
    queueMicrotask(requestRender);
    for (let delay = RETRY_DELAY.initial; isCurrent() && !this.indices; delay *= RETRY_DELAY.growth) {
      const indices = await fetchIndices(isCurrent).catch((error) => showError(error) ?? []);
      if (!indices) await new Promise((resolve) => setTimeout(resolve, Math.min(delay, RETRY_DELAY.max)));
      else if (isCurrent()) this.indices = indices;
    }
    requestRender();
  }

  get hasSelection() {
    return this.#selection.size > 0;
  }

  get #pageStart() {
    return this.#cursor - (this.#cursor % computeLayout().pageSize);
  }

  get pageIndices() {
    return this.indices?.slice(this.#pageStart, this.#pageStart + computeLayout().pageSize) ?? [];
  }

  /** Empty, or one index. */
  get #cursorIndices() {
    return this.indices?.slice(this.#cursor, this.#cursor + 1) ?? [];
  }

  get #targetIndices() {
    return this.hasSelection ? [...this.#selection] : this.#cursorIndices;
  }

  getVisibleIndices = () => [...this.pageIndices, ...this.#selection];
  assignClass = (name) => this.#relabelTargets(() => name);

  keyBindings = {
    ArrowLeft: (event) => this.#moveCursor(this.#cursor - 1, event.shiftKey),
    ArrowRight: (event) => this.#moveCursor(this.#cursor + 1, event.shiftKey),
    ArrowUp: (event) => this.#moveCursor(this.#cursor - computeLayout().columnCount, event.shiftKey),
    ArrowDown: (event) => this.#moveCursor(this.#cursor + computeLayout().columnCount, event.shiftKey),
    PageUp: () => this.#movePage(-1),
    PageDown: () => this.#movePage(1),
    " ": () => this.#toggleSelection(),
    "Ctrl+a": () => this.pageIndices.forEach((index) => this.#selection.add(index)),
    Escape: () => this.#clearSelection(),
    Enter: () => this.#relabelTargets(this.#getAcceptedName),
    Delete: () => this.assignClass(""),
    Backspace: () => this.undo(),
    "+": () => this.#cursorIndices.forEach(this.#enlargeImage),
    "*": () => openSimilarSearch(this.#targetIndices),
  };

  #getAcceptedName = (index) => (this.canAccept() ? this.getSuggestion(index)?.name : undefined);

  /** While an image is enlarged, the keys apply to it, and not to the selection behind it. */
  #enlargeImage = (index) => {
    const assignClass = (name) => this.#relabelImages([index], () => name) && this.#selection.delete(index);
    const keyBindings = {
      Enter: () => assignClass(this.#getAcceptedName(index)),
      Delete: () => assignClass(""),
      "*": () => openSimilarSearch([index]),
    };
    openLightbox(index, { assignClass, keyBindings });
  };

  #relabelTargets(getNewLabel) {
    const indices = this.#targetIndices;
    if (!this.#relabelImages(indices, getNewLabel)) return;
    if (!this.hasSelection && this.#cursorIndices[0] === indices[0]) this.#moveCursor(this.#cursor + 1);
    this.#clearSelection();
  }

  /** `getNewLabel` returns undefined to omit an image. Return whether any label was assigned. */
  #relabelImages(indices, getNewLabel) {
    if (!indices.every((index) => client.images.has(index))) return showToast("These images are still loading. Press the key again.");
    const pairs = indices.map((index) => [index, getNewLabel(index)]).filter(([, label]) => label != null);
    const isConfirmation = ([index, label]) => this.canConfirm() && label && label === getLabel(index);
    const confirmedIndices = pairs.filter(isConfirmation).map(([index]) => index);
    if (!pairs.length || !assignLabels(pairs, { confirmedIndices })) return false;
    this.indices = this.indices.filter((index) => !confirmedIndices.includes(index));
    this.#cursor = Math.max(Math.min(this.#cursor, this.indices.length - 1), 0);
    return true;
  }

  #clearSelection() {
    [this.#selection, this.#range] = [new Set(), null];
  }

  #toggleSelection() {
    this.#range = null;
    for (const index of this.#cursorIndices) if (!this.#selection.delete(index)) this.#selection.add(index);
  }

  #moveCursor(position, extendsSelection = false) {
    if (!this.indices?.length) return;
    this.#range = extendsSelection ? (this.#range ?? { anchor: this.#cursor, base: this.#selection }) : null;
    this.#cursor = Math.min(Math.max(position, 0), this.indices.length - 1);
    if (!this.#range) return;
    const ends = [this.#range.anchor, this.#cursor];
    this.#selection = new Set([...this.#range.base, ...this.indices.slice(Math.min(...ends), Math.max(...ends) + 1)]);
  }

  #movePage(offset) {
    const position = this.#pageStart + offset * computeLayout().pageSize;
    if (position < this.indices?.length) this.#moveCursor(position);
  }

  #Tile = (index, offset) => {
    const [position, label, suggestion] = [this.#pageStart + offset, getLabel(index), this.getSuggestion(index)];
    const onclick = (event) => {
      this.#moveCursor(position, event.shiftKey);
      if (!event.shiftKey) this.#toggleSelection();
    };
    const state = { "data-index": index, "data-cursor": position === this.#cursor, "aria-selected": `${this.#selection.has(index)}` };
    const confidence = suggestion?.confidence != null && h("span.confidence", formatPercent(suggestion.confidence));
    return h(
      "figure.tile",
      { role: "option", title: client.images.get(index)?.name, ...state, onclick, ondblclick: () => this.#enlargeImage(index) },
      Img(index),
      getStore(index) === "audit" && h("span.audit-mark", { title: "Its label stays in the audit, and never trains" }, "audit"),
      label && suggestion && h("span.suggestion", ShortClassName(suggestion.name), "?"),
      label ? h("figcaption.labeled", "✓", ShortClassName(label)) : h("figcaption", suggestion && [ShortClassName(suggestion.name), confidence]),
    );
  };

  #Footer() {
    if (!this.indices?.length) return h("footer");
    const [first, last] = [this.#pageStart + 1, this.#pageStart + this.pageIndices.length].map(formatNumber);
    return h(
      "footer",
      Button("Select page", this.keyBindings["Ctrl+a"], "Ctrl+A"),
      this.canAccept() && Button("Accept", this.keyBindings.Enter, "Enter"),
      Button("Similar", this.keyBindings["*"], "*"),
      Button("Undo", this.keyBindings.Backspace, "⌫"),
      h(
        ".stepper",
        h("span.muted", `${first}–${last} of ${formatNumber(this.indices.length)}`),
        IconButton("‹", "Previous page (PgUp)", this.keyBindings.PageUp),
        IconButton("›", "Next page (PgDn)", this.keyBindings.PageDown),
      ),
    );
  }

  /** `placeholder` replaces a grid that is loading or empty. */
  render({ toolbar, caption, placeholder }) {
    if (!this.getVisibleIndices().every((index) => client.images.has(index)) && !client.error) requestSync();
    const attributes = { role: "listbox", "aria-label": "Images", "aria-multiselectable": "true", style: `--columns: ${computeLayout().columnCount}` };
    const content = this.indices?.length ? h(".grid", attributes, this.pageIndices.map(this.#Tile)) : (placeholder ?? Spinner("Loading"));
    const status = this.hasSelection
      ? h("p.grid-caption.selected", `${formatNumber(this.#selection.size)} selected: press a class's key, or / for a new class`)
      : h("p.grid-caption", this.indices?.length > 0 && caption);
    return h("main.with-classes", h("section", toolbar, status, h(".area", content), this.#Footer()), ClassList(this.assignClass));
  }
}

/** The suggestion of most grids: the prediction of an image that has no label. */
export const getUnlabeledPrediction = (index, key = "prediction") => (getLabel(index) ? null : client.images.get(index)?.[key]);
