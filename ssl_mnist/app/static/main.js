// Renders the current view, and dispatches key presses to it.
//
// A view has `render()`. It may have `tab`, `onOpen(options)`, `onSync()` (after each new state),
// `afterRender()`, `getVisibleIndices()`, `assignClass(name)` and `keyBindings` (actions by key).

import { Banners } from "./banners.js";
import { openAssignDialog, openRenameDialog } from "./class_list.js";
import { findClassByKey } from "./classes.js";
import { client, getUnsentCalls, pollServer, requestSync } from "./client.js";
import { EmptyState } from "./components.js";
import { dialog } from "./dialogs/dialog.js";
import { showHelp } from "./dialogs/help.js";
import { getLightboxActions } from "./dialogs/lightbox.js";
import { h, measureArea, patchNode } from "./dom.js";
import { Header } from "./header.js";
import { TABS, openView } from "./navigation.js";
import { finishView } from "./views/finish.js";
import { mapView } from "./views/map.js";
import { progressView } from "./views/progress.js";
import { reviewView } from "./views/review.js";
import { searchView } from "./views/search.js";
import { auditView, labelView } from "./views/single_image.js";

const VIEWS = { label: labelView, search: searchView, map: mapView, review: reviewView, progress: progressView, finish: finishView, audit: auditView };
const KEY_BINDINGS = {
  "?": showHelp,
  F2: openRenameDialog,
  "Ctrl+f": () => openView("search", { isFocused: true }),
  "[": () => moveTab(-1),
  "]": () => moveTab(1),
};
const KEY_ALIASES = { "=": "+", "Ctrl+z": "Backspace" };
let view, tab;

function renderApp() {
  const patchApp = (content) => patchNode(document.getElementById("app"), h("div", { id: "app" }, content));
  if (!client.state) return patchApp(EmptyState("Nothing to show yet", client.error ?? "Opening the images…"));
  const renderView = () => patchApp([Header(tab), Banners(), view.render()]);
  renderView();
  if (measureArea()) renderView();
  view.afterRender?.();
}

function showView({ detail } = {}) {
  const name = Object.keys(VIEWS).find((key) => location.hash === `#${key}`) ?? "label";
  view = VIEWS[name];
  tab = view.tab ?? name;
  document.activeElement.blur();
  view.onOpen?.(detail ?? {});
  renderApp();
  requestSync();
}

function moveTab(offset) {
  const tabs = Object.keys(TABS);
  openView(tabs.at((tabs.indexOf(tab) + offset) % tabs.length));
}

/** `target` has the `keyBindings` and `assignClass` that take precedence over the view's. */
function findAction(event, target = view) {
  const isCharacter = event.key.length === 1 && !event.metaKey && event.ctrlKey === event.altKey; // AltGr sets both
  const chord = (event.ctrlKey || event.metaKey) && !isCharacter ? `Ctrl+${event.key}` : event.key;
  const key = KEY_ALIASES[chord] ?? chord;
  const action = target.keyBindings?.[key] ?? view.keyBindings?.[key] ?? KEY_BINDINGS[key];
  const { assignClass } = target;
  if (action || !assignClass || !isCharacter) return action;
  const className = findClassByKey(key);
  if (className) return () => assignClass(className);
  if (/[/\p{L}\p{N}]/u.test(key)) return () => openAssignDialog(assignClass, key.replace("/", ""));
}

function handleKeyDown(event) {
  if (!client.state || event.defaultPrevented || event.target.closest("#app input")) return;
  const lightboxActions = getLightboxActions();
  if (dialog.open) {
    if (dialog.querySelector("input") || event.key === "Escape" || !findAction(event)) return;
    dialog.close();
    // Only the lightbox forwards the key, so that an enlarged image can be labeled directly.
    if (!lightboxActions || ["+", "="].includes(event.key)) return;
  }
  const isForControl = ["Enter", " "].includes(event.key) && event.target.closest("button, a, summary");
  const isForBrowser = event.altKey && event.key.length > 1;
  const action = !isForControl && !isForBrowser && !event.target.closest("select") && findAction(event, lightboxActions);
  if (!action) return;
  event.preventDefault();
  if (event.repeat && !(view.allowsRepeatedMoves && /^(Arrow|Page)/.test(event.key))) return; // auto-repeat must not label unseen images
  document.activeElement.blur(); // returns Enter and Space to the view
  action(event);
  renderApp();
}

addEventListener("keydown", handleKeyDown);
for (const type of ["hashchange", "openview"]) addEventListener(type, showView);
for (const type of ["render", "resize", "click"]) addEventListener(type, renderApp);
// A clicked button must not keep the focus, or Enter would activate it again. Nor may a list keep the keys.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("#app :is(button, a)")) return;
  event.preventDefault();
  document.activeElement.blur();
});
addEventListener("change", (event) => event.target.matches("select") && event.target.blur());
addEventListener("beforeunload", (event) => {
  if (getUnsentCalls().length) event.preventDefault();
});
showView();
pollServer({ getVisibleIndices: () => view.getVisibleIndices?.() ?? [], onSync: () => view.onSync?.() });
