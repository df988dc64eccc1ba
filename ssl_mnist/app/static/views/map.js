// The Map view: the embeddings in two dimensions. A lasso or a click opens the images as a grid.

import { ClassLegend } from "../class_list.js";
import { callApi, client, requestRender } from "../client.js";
import { Button, EmptyState, IconButton, Img, Name, ProgressBar, formatCount } from "../components.js";
import { area, h } from "../dom.js";
import { ImageGrid, getUnlabeledPrediction } from "../image_grid.js";
import { ScatterPlot, resetContext } from "../scatter_plot.js";

const HOVER_DISTANCE = 14; // in pixels, like the next three
const MIN_LASSO_EXTENT = 6;
const TOOLTIP = { width: 136, height: 166, offset: 14 }; // must match map.css
const PAN_STEP = 80;
const ZOOM_STEP = 1.6;
const CLICK_IMAGE_COUNT = 100;
const REDRAW_DELAY = 120; // in milliseconds after the last zoom or pan

const plot = new ScatterPlot();
const grid = new ImageGrid({ getSuggestion: getUnlabeledPrediction });
let isGridOpen = false;
let highlightedClass = null;
let hovered = null; // { point, x, y }
let drag = null; // { path: [[x, y]], isPan }
let loadedVersion = null;
let drawn = { inputs: [], viewport: null };
let redraw = { viewport: null, timer: null };
let isFrameRequested = false;

/** Fetch the points whenever the layout, the labels or the predictions have changed. */
async function updatePoints() {
  const { revision, worker, classes } = client.state;
  const version = JSON.stringify([revision, worker.revision, worker.graph_revision, worker.map_revision, worker.embedded_count, classes]);
  if (isGridOpen || version === loadedVersion) return;
  loadedVersion = version;
  const data = await callApi("get_map").catch(() => (loadedVersion = null)); // the banner reports the failure
  if (data && version === loadedVersion) [plot.data, hovered] = [data, null];
  requestRender();
}

function requestFrame() {
  if (isFrameRequested) return;
  isFrameRequested = true;
  requestAnimationFrame(() => {
    isFrameRequested = false;
    requestRender();
  });
}

function openGrid(indices) {
  isGridOpen = indices.length > 0;
  hovered = null;
  grid.load(async () => indices);
}

function closeGrid() {
  isGridOpen = false;
  updatePoints();
}

const getPosition = (event) => [event.offsetX, event.offsetY];

const POINTER_HANDLERS = {
  onpointerdown(event) {
    event.target.setPointerCapture(event.pointerId);
    drag = { path: [getPosition(event)], isPan: event.shiftKey || event.button > 0 };
  },
  onpointermove(event) {
    const [position, previous] = [getPosition(event), hovered];
    if (drag?.isPan) plot.panBy(...position.map((value, axis) => value - drag.path.at(-1)[axis]));
    drag?.path.push(position);
    hovered = drag ? null : plot.findNearest(position, HOVER_DISTANCE);
    if (drag || hovered?.point !== previous?.point) requestFrame();
  },
  onpointerup() {
    if (!drag) return;
    const { path, isPan } = drag;
    drag = null;
    if (isPan) return;
    const center = [0, 1].map((axis) => path.reduce((sum, position) => sum + position[axis], 0) / path.length);
    const isLasso = path.some(([x, y]) => Math.hypot(x - center[0], y - center[1]) > MIN_LASSO_EXTENT);
    if (isLasso) openGrid(plot.listImages(center, path));
    else if (plot.findNearest(center, HOVER_DISTANCE)) openGrid(plot.listImages(center, null).slice(0, CLICK_IMAGE_COUNT));
  },
  onpointerleave() {
    [hovered, drag] = [null, null];
    requestFrame();
  },
  onwheel(event) {
    event.preventDefault();
    plot.zoomBy(Math.exp(-event.deltaY / 300), getPosition(event));
    hovered = null;
    requestFrame();
  },
  oncontextmenu: (event) => event.preventDefault(),
};

/** While the viewport moves, the drawn points are only transformed, which is fast at any number. */
function updatePointCanvas(canvas) {
  const inputs = [canvas, canvas.width, canvas.height, getComputedStyle(canvas).color, plot.data, highlightedClass];
  if (inputs.some((input, position) => input !== drawn.inputs[position])) {
    plot.drawPoints(canvas, highlightedClass);
    drawn = { inputs, viewport: plot.viewport };
  }
  canvas.style.transform = plot.getTransformFrom(drawn.viewport);
  if (plot.viewport === drawn.viewport || plot.viewport === redraw.viewport) return;
  clearTimeout(redraw.timer);
  const timer = setTimeout(() => {
    drawn.inputs = [];
    requestRender();
  }, REDRAW_DELAY);
  redraw = { viewport: plot.viewport, timer };
}

function drawCanvases() {
  const [canvas, overlay] = document.querySelectorAll(".plot canvas");
  if (!canvas) return;
  updatePointCanvas(canvas);
  const context = resetContext(overlay);
  context.strokeStyle = context.fillStyle = getComputedStyle(overlay).color;
  context.lineWidth = 2;
  if (hovered) context.arc(hovered.x, hovered.y, 7, 0, 2 * Math.PI);
  else if (drag && !drag.isPan) drag.path.forEach((position) => context.lineTo(...position));
  context.closePath();
  context.stroke();
  context.globalAlpha = 0.12;
  context.fill("evenodd");
}

function Tooltip({ point, x, y }) {
  const { indices, classes, class_indices, labeled_points } = plot.data;
  const { width, height, offset } = TOOLTIP;
  const left = x + offset + width < area.width ? x + offset : x - offset - width;
  const top = Math.max(Math.min(y - height / 2, area.height - height), 0);
  const name = classes[class_indices[point]];
  const caption = labeled_points.includes(point) ? h("figcaption.labeled", "✓", Name(name ?? "")) : h("figcaption", name ? [Name(name), "?"] : "No prediction");
  return h("figure.tooltip", { style: `translate: ${left}px ${top}px`, "data-index": indices[point] }, Img(indices[point]), caption);
}

function Plot() {
  const { progress, embedded_count } = client.state.worker;
  if (!plot.data) {
    const task = embedded_count ? { task: "Laying out the map" } : progress;
    return EmptyState("No map yet", "It places similar images together, once more than ten are embedded.", task && ProgressBar(task));
  }
  const size = { width: Math.round(area.width * devicePixelRatio), height: Math.round(area.height * devicePixelRatio) };
  const description = { role: "img", "aria-label": `Map of ${formatCount(plot.data.indices.length, "image")}` };
  return h(".plot", h("canvas", { ...size, ...description }), h("canvas.overlay", { ...size, ...POINTER_HANDLERS }), hovered && Tooltip(hovered));
}

const MAP_KEY_BINDINGS = {
  "+": () => plot.zoomBy(ZOOM_STEP),
  "-": () => plot.zoomBy(1 / ZOOM_STEP),
  ArrowLeft: () => plot.panBy(PAN_STEP, 0),
  ArrowRight: () => plot.panBy(-PAN_STEP, 0),
  ArrowUp: () => plot.panBy(0, PAN_STEP),
  ArrowDown: () => plot.panBy(0, -PAN_STEP),
  Escape: () => plot.zoomBy(0),
};

function renderMap() {
  const toggleHighlight = (name) => (highlightedClass = name === highlightedClass ? null : name);
  const footer = h(
    "footer",
    h("p.muted", "Draw around points to open them. Scroll to zoom, and Shift-drag to pan. Outlined points are labeled."),
    h(".stepper", IconButton("−", "Zoom out (-)", MAP_KEY_BINDINGS["-"]), IconButton("+", "Zoom in (+)", MAP_KEY_BINDINGS["+"])),
  );
  return h("main.with-classes", h("section", h(".area", Plot()), footer), ClassLegend(toggleHighlight, highlightedClass));
}

const renderGrid = () =>
  grid.render({ toolbar: h(".toolbar", Button("Back to the map", closeGrid, "Esc")), caption: "The images that you chose on the map, from the center outward." });

export const mapView = {
  render: () => (isGridOpen ? renderGrid() : renderMap()),
  afterRender: drawCanvases,
  onOpen: () => (isGridOpen = false),
  onSync: updatePoints,
  getVisibleIndices: () => (isGridOpen ? grid.getVisibleIndices() : []),
  allowsRepeatedMoves: true,
  get assignClass() {
    return isGridOpen ? grid.assignClass : undefined;
  },
  get keyBindings() {
    if (!isGridOpen) return MAP_KEY_BINDINGS;
    return grid.hasSelection ? grid.keyBindings : { ...grid.keyBindings, Escape: closeGrid };
  },
};
