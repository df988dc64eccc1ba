// Creates elements and patches the document with them. Strings become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "polyline", "line", "circle", "text"]);
const EVENT_HANDLERS = [
  "onclick", "ondblclick", "onchange", "oninput", "onkeydown", "onwheel", "oncontextmenu",
  "onpointerdown", "onpointermove", "onpointerup", "onpointerleave",
];

/** Hyperscript: `h("a.tab", { href }, ...children)`. Attributes are optional; false and null are omitted. */
export function h(selector, ...children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const [tag, ...classNames] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classNames.length) element.classList.add(...classNames);
  for (const [name, value] of Object.entries(attributes)) {
    if (EVENT_HANDLERS.includes(name)) element[name] = value;
    else if (name === "style") element.style.cssText = value; // the CSP forbids the attribute
    else if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== false && value != null;

/** Update `node` in place to match `target`, which preserves focus and scroll positions. */
export function patchNode(node, target) {
  // An image whose `src` changes would display its old content until the new one loads.
  if (node.nodeName !== target.nodeName || node.src !== target.src) return node.replaceWith(target);
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== target.data) node.data = target.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...target.getAttributeNames()])) {
    const text = target.getAttribute(name);
    if (text === node.getAttribute(name) || name === "open") continue;
    if (text === null) node.removeAttribute(name);
    else if (name === "style") node.style.cssText = text;
    else node.setAttribute(name, text);
  }
  for (const name of EVENT_HANDLERS) node[name] = target[name];
  const { value } = target;
  const [children, targets] = [[...node.childNodes], [...target.childNodes]];
  targets.forEach((child, index) => (children[index] ? patchNode(children[index], child) : node.append(child)));
  children.slice(targets.length).forEach((child) => child.remove());
  if (node.localName === "select" && node.value !== value) node.value = value; // after a choice, `selected` is ignored
}

/** Safari ends an input method's composition before the keydown of its Enter, which has this code. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** The size of the view's `.area` element, which a grid or the map fills. */
export const area = { width: 1, height: 1 };

/** Update `area`, and return whether it has changed. */
export function measureArea() {
  const { width, height } = document.querySelector(".area")?.getBoundingClientRect() ?? area;
  const isChanged = width !== area.width || height !== area.height;
  Object.assign(area, { width, height });
  return isChanged;
}
