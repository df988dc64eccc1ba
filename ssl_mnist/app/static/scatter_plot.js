// The map's points on a canvas: their projection to pixels, drawing, and hit testing.

import { getClassColor } from "./classes.js";
import { area } from "./dom.js";

const MARGIN = 16;
const MAX_ZOOM = 64;
const UNKNOWN_COLOR = "#9a9db0";

/** Even-odd rule. `polygon` is a list of `[x, y]`. */
function isInsidePolygon(x, y, polygon) {
  let isInside = false;
  let [x0, y0] = polygon.at(-1);
  for (const [x1, y1] of polygon) {
    if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) isInside = !isInside;
    [x0, y0] = [x1, y1];
  }
  return isInside;
}

/** Return a cleared context, whose units are CSS pixels. */
export function resetContext(canvas) {
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** A `point` is a position in the columns of `data`, which is the response of `get_map`. */
export class ScatterPlot {
  data = null;
  viewport = { zoom: 1, x: 0.5, y: 0.5 }; // the center, as a fraction of the layout

  get #size() {
    return [area.width, area.height].map((length) => (length - 2 * MARGIN) * this.viewport.zoom);
  }

  /** Return the x and y of every point, in pixels. */
  projectPoints() {
    const [{ x, y, resolution }, [width, height]] = [this.data, this.#size];
    const projectAxis = (values, center, size, length) => values.map((value) => (value / resolution - center) * size + length / 2);
    return [projectAxis(x, this.viewport.x, width, area.width), projectAxis(y, this.viewport.y, height, area.height)];
  }

  /** Return the CSS transform that moves a drawing of an earlier viewport to the current one. */
  getTransformFrom({ zoom, x, y }) {
    const [width, height] = this.#size;
    return `translate(${(x - this.viewport.x) * width}px, ${(y - this.viewport.y) * height}px) scale(${this.viewport.zoom / zoom})`;
  }

  panBy(dx, dy) {
    const [{ zoom, x, y }, [width, height]] = [this.viewport, this.#size];
    const clampCenter = (center) => Math.min(Math.max(center, 0.5 / zoom), 1 - 0.5 / zoom);
    this.viewport = { zoom, x: clampCenter(x - dx / width), y: clampCenter(y - dy / height) };
  }

  /** The position `[x, y]` stays fixed. */
  zoomBy(factor, [x, y] = [area.width / 2, area.height / 2]) {
    const zoom = Math.min(Math.max(this.viewport.zoom * factor, 1), MAX_ZOOM);
    const shift = 1 - zoom / this.viewport.zoom;
    this.viewport = { ...this.viewport, zoom };
    this.panBy(shift * (x - area.width / 2), shift * (y - area.height / 2));
  }

  /** Return the point that is nearest to `[x, y]`, if it is within `maxDistance`. */
  findNearest([x, y], maxDistance) {
    const [xs, ys] = this.projectPoints();
    let [nearest, minSquare] = [null, maxDistance ** 2];
    for (let point = 0; point < xs.length; point++) {
      const square = (xs[point] - x) ** 2 + (ys[point] - y) ** 2;
      if (square < minSquare) [nearest, minSquare] = [{ point, x: xs[point], y: ys[point] }, square];
    }
    return nearest;
  }

  /** Return the image indices inside `polygon`, or all if it is null, nearest to `[x, y]` first. */
  listImages([x, y], polygon) {
    const [xs, ys] = this.projectPoints();
    const distances = xs.map((_, point) => Math.hypot(xs[point] - x, ys[point] - y));
    const points = [...xs.keys()].filter((point) => !polygon || isInsidePolygon(xs[point], ys[point], polygon));
    return points.sort((a, b) => distances[a] - distances[b]).map((point) => this.data.indices[point]);
  }

  drawPoints(canvas, highlightedClass) {
    const [context, [xs, ys], { classes, class_indices, labeled_points }] = [resetContext(canvas), this.projectPoints(), this.data];
    const spacing = Math.sqrt((area.width * area.height) / xs.length);
    const radius = Math.min(Math.max(0.17 * spacing * Math.sqrt(this.viewport.zoom), 1), 5);
    const isVisible = (point) => xs[point] > -MARGIN && xs[point] < area.width + MARGIN && ys[point] > -MARGIN && ys[point] < area.height + MARGIN;
    const drawGroups = (points, opacity, drawPoint) => {
      for (const [classIndex, members] of Map.groupBy(points.filter(isVisible), (point) => class_indices[point])) {
        context.fillStyle = classIndex < 0 ? UNKNOWN_COLOR : getClassColor(classIndex);
        context.globalAlpha = classes.includes(highlightedClass) && classes[classIndex] !== highlightedClass ? 0.08 : opacity;
        for (const point of members) drawPoint(xs[point], ys[point]);
      }
    };
    const fillCircle = (x, y, size) => {
      context.beginPath();
      context.arc(x, y, size, 0, 2 * Math.PI);
      context.fill();
    };
    // A square is several times as fast as a circle, and a small one looks the same.
    const fillSquare = (x, y) => context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    drawGroups([...xs.keys()], 0.7, radius < 2 ? fillSquare : (x, y) => fillCircle(x, y, radius));
    context.strokeStyle = getComputedStyle(canvas).color;
    drawGroups(labeled_points, 1, (x, y) => {
      fillCircle(x, y, radius + 2);
      context.stroke();
    });
  }
}
