// What the audit shows: the accuracy, the certified threshold, a table by class, and the confusion matrix.

import { ShortClassName } from "../class_list.js";
import { client, runAction } from "../client.js";
import { Metric, Name, formatCount, formatInterval, formatNumber, formatPercent } from "../components.js";
import { h } from "../dom.js";
import { openView } from "../navigation.js";

const MAX_ERRORS = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2];
const MAX_MATRIX_CLASSES = 40; // above this, the matrix has only the classes with the most errors

const sumValues = (values) => values.reduce((sum, value) => sum + value, 0);

function Certificate({ threshold, coverage, labels_needed }) {
  const Choice = (max_error) => {
    const onclick = () => runAction("set_max_error", { max_error });
    return h("button", { "aria-current": max_error === client.state.max_error, onclick }, `${100 * max_error}%`);
  };
  const certified = [
    h("strong", `Certified: confidence ≥ ${threshold}. `),
    `That accepts about ${formatPercent(coverage)} of the images. With 95% confidence, their error is within the tolerance. Sort uses this threshold.`,
  ];
  const remedy = labels_needed == null ? "Tolerate more error, or improve the model." : `About ${formatCount(labels_needed, "more audit label")} should suffice.`;
  return h(
    ".certificate",
    { "data-certified": threshold != null },
    h(".tolerance", h("h2", "Tolerated error"), h(".segments", { role: "group", "aria-label": "Tolerated error" }, MAX_ERRORS.map(Choice))),
    h("p", threshold == null ? [h("strong", "No threshold is certified yet. "), remedy] : certified),
  );
}

function ClassTable(classes) {
  const Cell = (value, range) => h("td", value, h("span.muted.interval", range));
  const ProportionCell = ({ successes, size, interval }) =>
    size ? Cell(formatPercent(successes / size), interval.map((bound) => Math.round(100 * bound)).join("–")) : Cell("–");
  const Row = ({ name, precision, recall, count }) =>
    h(
      "tr",
      h("th", { scope: "row" }, h(".class-title", Name(name))),
      [precision, recall].map(ProportionCell),
      h("td", formatNumber(count.predicted)),
      Cell(formatNumber(Math.round(count.estimated)), count.interval.map(formatNumber).join("–")),
    );
  const headings = ["Class", "Precision", "Recall", "Predicted", "Estimated count"].map((text) => h("th", { scope: "col" }, text));
  const caption = h("caption.muted", "Small figures are 95% intervals. The estimated count is the predicted one, corrected by the audit.");
  return h("table.class-results", caption, h("thead", h("tr", headings)), h("tbody", classes.map(Row)));
}

function ConfusionMatrix(classes, confusion) {
  const rowTotals = confusion.map(sumValues);
  const columnTotals = classes.map((_, column) => sumValues(confusion.map((row) => row[column])));
  const countErrors = (index) => rowTotals[index] + columnTotals[index] - 2 * confusion[index][index];
  const present = [...classes.keys()].filter((index) => rowTotals[index] + columnTotals[index]);
  const shown = present.toSorted((a, b) => countErrors(b) - countErrors(a)).slice(0, MAX_MATRIX_CLASSES).sort((a, b) => a - b);
  const Cell = (row, column) => {
    const [count, { name }] = [confusion[row][column], classes[row]];
    if (!count) return h("td");
    const attributes = { style: `--fraction: ${count / rowTotals[row]}`, title: `${count} of ${name}, predicted as ${classes[column].name}` };
    const onclick = () => openView("review", { kind: "audit", group: name });
    return h("td", h(row === column ? "button.correct" : "button.incorrect", { ...attributes, onclick }, count));
  };
  const Heading = (scope) => (index) => h("th", { scope }, ShortClassName(classes[index].name));
  const rows = shown.map((row) => h("tr", Heading("row")(row), shown.map((column) => Cell(row, column))));
  const omitted = shown.length < present.length && ` Only the ${shown.length} classes with the most errors are shown.`;
  return [
    h("p.muted", h("strong", "Confusion matrix. "), "Rows are your labels, and columns are predictions. Click a cell to see its row's images.", omitted),
    h(".scroller", h("table.confusion", h("thead", h("tr", h("td"), shown.map(Heading("col")))), h("tbody", rows))),
  ];
}

export function AuditResults({ audit }) {
  const { accuracy, classes, confusion, certificate, excluded_count, backlog_count } = audit;
  return h(
    ".audit-results",
    { "aria-busy": `${client.state.worker.is_scoring}` },
    Metric(accuracy.successes / accuracy.size, `of ${formatCount(accuracy.size, "audited image")}; 95% interval: ${formatInterval(accuracy.interval, 1)}`),
    excluded_count > 0 && h("p.muted", `Excluded, as training images or their copies: ${formatNumber(excluded_count)}.`),
    backlog_count > 0 &&
      h("p.warning.backlog", `These figures do not cover new or skipped images. Label ${formatNumber(backlog_count)} more to make the audit a random sample again.`),
    Certificate(certificate),
    ClassTable(classes),
    ConfusionMatrix(classes, confusion),
  );
}
