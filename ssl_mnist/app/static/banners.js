// Errors and warnings, which are displayed above every view.

import { ShortClassName } from "./class_list.js";
import { client, getUnsentCalls, requestSync, runAction, setOutbox } from "./client.js";
import { Button, Img, Name, formatCount, formatNumber } from "./components.js";
import { h } from "./dom.js";
import { assignLabels } from "./labels.js";

const MAX_LOST_THUMBNAILS = 100;
const restoreChoices = new Map(); // where the user has overridden the default, by store and index
const dismissedFailures = new Set();

function ErrorBanner(message) {
  const unsavedCount = getUnsentCalls().flatMap((call) => call.body.changes ?? []).length;
  const discardCalls = () => {
    setOutbox([]);
    requestSync();
  };
  const text = h("p", message, unsavedCount > 0 && ` Not saved yet: ${formatCount(unsavedCount, "label")}.`);
  return h(".banner.error", { role: "alert" }, text, unsavedCount > 0 && Button("Discard", discardCalls));
}

function LostLabelsBanner([store, lostLabels]) {
  const isStaleCopy = lostLabels.some((lost) => !lost.is_edit);
  const isSelected = ({ index, is_edit }) => restoreChoices.get(`${store} ${index}`) ?? !(isStaleCopy && is_edit);
  const selected = lostLabels.filter(isSelected);
  const resolveLabels = (restored) => {
    const discarded = [...new Set(lostLabels).difference(new Set(restored))];
    const listIndices = (entries) => entries.map(({ index }) => index);
    runAction("resolve_lost_labels", { store, restored: listIndices(restored), discarded: listIndices(discarded) }).then(() => restoreChoices.clear());
  };
  const Thumbnail = (lost) => {
    const onclick = () => restoreChoices.set(`${store} ${lost.index}`, !isSelected(lost));
    return h("button", { role: "checkbox", "aria-checked": `${isSelected(lost)}`, "data-index": lost.index, onclick }, Img(lost.index), ShortClassName(lost.label));
  };
  const cause = isStaleCopy ? ", as when an older copy is saved over it" : "";
  return h(
    ".banner.lost-labels",
    { role: "alert" },
    h("p", Name(client.state.label_paths[store]), ` has lost ${formatCount(lostLabels.length, "label")}${cause}. Select those to restore.`),
    Button(`Restore ${formatNumber(selected.length)}`, () => resolveLabels(selected)),
    Button("Keep the file as it is", () => resolveLabels([])),
    h(".thumbnails", lostLabels.toSorted((a, b) => b.is_edit - a.is_edit).slice(0, MAX_LOST_THUMBNAILS).map(Thumbnail)),
  );
}

function MissingImagesBanner(indices) {
  const [first, ...others] = indices.map((index) => client.images.get(index).name);
  const subject = [Name(first), others.length ? ` and ${formatCount(others.length, "other image")} are` : " is"];
  const text = h("p", subject, " labeled, but no longer in the directory. To train, restore the files or remove their labels.");
  return h(".banner.missing-images", text, Button("Remove the labels", () => assignLabels(indices.map((index) => [index, ""]))));
}

function FailureBanner(failures) {
  const [first, ...others] = failures;
  const text = others.length ? h("details", h("summary", first, " There are more."), others.map((line) => h("p", line))) : h("p", first);
  const dismissFailures = () => failures.forEach((failure) => dismissedFailures.add(failure));
  return h(".banner.failures", text, Button("Try again", () => runAction("retry_workers")), Button("Dismiss", dismissFailures));
}

export function Banners() {
  const { storage_error, lost_labels, missing_indices, worker } = client.state;
  const error = client.error ?? storage_error;
  const failures = worker.failures.filter((failure) => !dismissedFailures.has(failure));
  return h(
    ".banners",
    error && ErrorBanner(error),
    Object.entries(lost_labels).filter(([, entries]) => entries.length).map(LostLabelsBanner),
    missing_indices.length > 0 && MissingImagesBanner(missing_indices),
    failures.length > 0 && FailureBanner(failures),
  );
}
