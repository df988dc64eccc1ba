// The Progress view: the estimated accuracy, the class counts, and whether to keep labeling.

import { client, countGridImages } from "../client.js";
import { Img, Name, ProgressBar, formatCount, formatInterval, formatNumber, formatPercent } from "../components.js";
import { h } from "../dom.js";

const MAX_CHANGED_FRACTION = 0.03; // up to this, the predictions count as stable
const MAX_OOD_FRACTION = 0.02;
const CHART = { width: 480, height: 170, left: 42, right: 12, top: 10, bottom: 24 };

function getAdvice() {
  const { estimate, embedded_count, changed_fraction } = client.state.worker;
  const [issueCount, oodCount] = [countGridImages("issues"), countGridImages("ood")];
  const singletonCount = client.state.classes.filter((entry) => entry.label_count === 1).length;
  if (!estimate) return "Keep labeling. An estimate needs about a dozen labels, with two or more in a class.";
  if (issueCount) return `Check the ${formatCount(issueCount, "possible label issue")} under Review.`;
  if (oodCount > MAX_OOD_FRACTION * embedded_count) return "Many images resemble no labeled one. Keep labeling, or see them under Review.";
  if (singletonCount) return `Keep labeling: ${singletonCount === 1 ? "one class has" : `${singletonCount} classes have`} only one label.`;
  if (estimate.near_baseline) return "The predictions are close to the majority-class baseline. Label more, or train to see whether a network does better.";
  if ((changed_fraction ?? 1) > MAX_CHANGED_FRACTION) return "New labels may still change the predictions. Keep labeling, or train now for a first result.";
  return "The predictions are stable. This is a good time to train, under Finish.";
}

/** `points` are `[labelCount, accuracy]` pairs, in increasing order of `labelCount`. */
function AccuracyChart(points) {
  const { width, height, left, right, top, bottom } = CHART;
  const [minCount, maxCount] = [points[0][0], points.at(-1)[0]];
  const minAccuracy = Math.min(Math.floor(5 * Math.min(...points.map(([, accuracy]) => accuracy))) / 5, 0.8);
  const toX = (count) => left + ((count - minCount) / (maxCount - minCount)) * (width - left - right);
  const toY = (accuracy) => top + ((1 - accuracy) / (1 - minAccuracy)) * (height - top - bottom);
  const Gridline = (accuracy) => [
    h("line", { x1: left, x2: width - right, y1: toY(accuracy), y2: toY(accuracy) }),
    h("text", { x: left - 8, y: toY(accuracy) + 4, "text-anchor": "end" }, formatPercent(accuracy)),
  ];
  return h(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Estimated accuracy by number of labels" },
    [minAccuracy, (minAccuracy + 1) / 2, 1].map(Gridline),
    h("text", { x: left, y: height - 4 }, formatCount(minCount, "label")),
    h("text", { x: width - right, y: height - 4, "text-anchor": "end" }, formatCount(maxCount, "label")),
    h("polyline", { points: points.map(([count, accuracy]) => `${toX(count)},${toY(accuracy)}`).join(" ") }),
    h("circle", { cx: toX(maxCount), cy: toY(points.at(-1)[1]), r: 4 }),
  );
}

function AccuracyCard() {
  const { estimate, accuracy_curve, changed_fraction, change_window, kind, progress } = client.state.worker;
  return h(
    "section.card",
    h("h2", "Estimated accuracy of the predictions"),
    h("p.metric", h("strong", estimate ? formatPercent(estimate.accuracy) : "–"), estimate && `likely ${formatInterval(estimate.interval)}`),
    h("p.advice", getAdvice()),
    accuracy_curve.length > 1 && AccuracyChart(accuracy_curve),
    changed_fraction != null &&
      h("p", `The last ${change_window} labels changed ${formatPercent(changed_fraction, 1)} of the predictions.`),
    h(
      "p.muted",
      "The estimate is cross-validated on your labels, and ignores classes that have no label. ",
      kind === "images" && "On images like these, the predictions and the estimate are less accurate, and training does better. ",
      "An audit, under Finish, gives an unbiased figure.",
    ),
    progress && ProgressBar(progress),
  );
}

function ClassTable() {
  const { classes } = client.state;
  if (!classes.length) return [h("h2", "Classes"), h("p.muted", "None yet. Add the first under Label.")];
  const createBarCell = (field, selector) => {
    const maxCount = Math.max(1, ...classes.map((entry) => entry[field]));
    return (entry) =>
      h(selector, h(".bar", { style: `--fraction: ${entry[field] / maxCount}` }, h("span", formatNumber(entry[field]))));
  };
  const NameCell = ({ name, example_index }) =>
    h("th", { scope: "row" }, h(".class-title", example_index != null && Img(example_index), Name(name)));
  const columns = [NameCell, createBarCell("label_count", "td"), createBarCell("predicted_count", "td.predicted")];
  const headings = ["Class", "Labeled", "Predicted"].map((text) => h("th", { scope: "col" }, text));
  const rows = classes.map((entry) => h("tr", columns.map((Cell) => Cell(entry))));
  return h("table", h("thead", h("tr", headings)), h("tbody", rows));
}

function Notes() {
  const { notes, worker, image_count } = client.state;
  const isSample = !worker.progress && worker.embedded_count > 0 && worker.embedded_count + worker.failures.length < image_count;
  const lines = [...notes, ...worker.notes];
  if (isSample) lines.push(`Predictions cover a sample of ${formatCount(worker.embedded_count, "image")}. Training uses all.`);
  return lines.length > 0 && h("section.notes", lines.map((line) => h("p.muted", line)));
}

export const progressView = {
  render: () => h("main.page", h(".progress", AccuracyCard(), h("section.card", ClassTable()), Notes())),
};
