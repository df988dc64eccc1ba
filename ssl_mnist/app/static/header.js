// The header: the input, the tabs, and whether the labels are saved.

import { client } from "./client.js";
import { IconButton, Name, formatCount, formatPercent } from "./components.js";
import { showHelp } from "./dialogs/help.js";
import { h } from "./dom.js";
import { TABS } from "./navigation.js";

export function Header(currentTab) {
  const { source, image_count, label_count, worker, label_paths, storage_error } = client.state;
  const Tab = ([name, text]) => h("a", { href: `#${name}`, "aria-current": name === currentTab && "page" }, text);
  const saveStatus = client.error || storage_error ? "Not saving" : client.outbox.length ? "Saving" : "Saved";
  const accuracy = worker.estimate && `about ${formatPercent(worker.estimate.accuracy)} accurate`;
  return h(
    "header",
    h(
      ".source",
      { title: source },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", Name(source.split(/[\\/]/).slice(-2).join("/"))),
      h("span.muted.image-count", formatCount(image_count, "image")),
    ),
    h("nav.segments", Object.entries(TABS).map(Tab)),
    h(
      ".status",
      h("strong", formatCount(label_count, "label")),
      accuracy && h("span.muted.accuracy", { title: "Estimated accuracy of the predictions; see Progress" }, accuracy),
      h("span.save-status", { "data-state": saveStatus, title: label_paths.labels }, saveStatus),
      IconButton("?", "Keyboard shortcuts (?)", showHelp),
    ),
  );
}
