// The tabs, and links from one view into another.

export const TABS = { label: "Label", search: "Search", map: "Map", review: "Review", progress: "Progress", finish: "Finish" };

/** Open a view at once, and pass `options` to its `onOpen`. */
export function openView(name, options) {
  if (location.hash !== `#${name}`) history.pushState(null, "", `#${name}`);
  dispatchEvent(new CustomEvent("openview", { detail: options }));
}

export const openSimilarSearch = (indices) => indices.length > 0 && openView("search", { indices });
