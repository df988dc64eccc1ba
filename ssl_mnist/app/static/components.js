// Formatters and small components that several views share.

import { h } from "./dom.js";

export const formatNumber = (count) => count.toLocaleString("en-US");
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatPercent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;
export const formatInterval = (bounds, digits) => bounds.map((bound) => formatPercent(bound, digits)).join(" to ");

/** A user-supplied name, of any length and text direction. */
export const Name = (name, text = name) => h("bdi.name", { title: name }, text);
export const Key = (text) => h("kbd", text);
export const Img = (index, size = "small", alt = "") =>
  h("img", { src: `images/${size}/${index}`, alt, draggable: "false" });
export const Button = (text, onclick, shortcut) => h("button.button", { onclick }, shortcut && Key(shortcut), text);
export const IconButton = (icon, title, onclick) => h("button.round", { title, "aria-label": title, onclick }, icon);
export const EmptyState = (title, hint, action) => h(".empty", h("h2", title), h("p", hint), action);
export const Spinner = (task) => h(".empty", h("progress", { "aria-label": task }));

/** `options` are `[value, text]` pairs. If none has `value`, the list displays its `title`. */
export function Select(title, options, value, onChange) {
  const placeholder = !options.some(([other]) => other === value) && h("option", { value: "", selected: true, disabled: true }, title);
  const Item = ([other, text]) => h("option", { value: other, selected: other === value }, text);
  return h("select", { "aria-label": title, onchange: (event) => onChange(event.target.value) }, placeholder, options.map(Item));
}

export const Metric = (fraction, caption) => h("p.metric", h("strong", formatPercent(fraction, 1)), caption);

/** `kind` is "command" or "path". */
export function CopyableText(text, kind, action) {
  const copyText = () => navigator.clipboard.writeText(text).then(() => showToast(`Copied the ${kind}.`));
  const words = text.split(" ").map((word, position) => [position > 0 && " ", h("span", word)]); // prevents line breaks at hyphens
  return h(`.copyable.${kind}`, h("code", words), action, h("button.link", { onclick: copyText }, "Copy"));
}

export function ProgressBar({ task, fraction }) {
  const caption = h("span", task, fraction != null && ` ${formatPercent(fraction)}`);
  return h(".progress-bar", caption, h("progress", { value: fraction, "aria-label": task }));
}

let toastTimer;

export function showToast(...message) {
  const element = document.getElementById("toast");
  element.replaceChildren(h("p", message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 4000);
}
