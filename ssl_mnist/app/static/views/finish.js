// The Finish view: training, the audit and the outputs, each with its command line.

import { client, runAction } from "../client.js";
import { Button, CopyableText, Metric, Name, ProgressBar, formatCount, formatInterval, formatNumber } from "../components.js";
import { h } from "../dom.js";
import { openView } from "../navigation.js";
import { AuditResults } from "./audit_results.js";

const ACTIVITIES = { train: "Training", predict: "Classifying", sort: "Sorting", import: "Importing", export: "Exporting" };
const isBusy = (job) => ["running", "stopping"].includes(job?.status);
const formatDuration = (seconds) => (seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`);

/** It never turns into a Stop button, which the second click of a double click would hit. */
function StartButton(name, text, { isReady = true, isPrimary = false } = {}) {
  const { jobs, commands } = client.state;
  const disabled = !isReady || !commands[name] || client.outbox.length > 0 || Object.values(jobs).some(isBusy);
  const onclick = () => runAction("start_job", { job: name });
  return h(isPrimary ? "button.button.primary" : "button.button", { disabled, onclick }, text);
}

function JobProgress(name, { status, progress }) {
  const activity = status === "stopping" ? "Stopping" : ACTIVITIES[name];
  const remaining = progress?.remaining_seconds && `${formatDuration(progress.remaining_seconds)} left`;
  const details = [progress?.task, remaining].filter(Boolean).join(", ");
  const fraction = progress && progress.completed / progress.total;
  const stopButton = Button(status === "stopping" ? "Force stop" : "Stop", (event) => event.detail < 2 && runAction("stop_jobs"));
  return h(".job-progress", ProgressBar({ task: details ? `${activity} (${details})` : activity, fraction }), stopButton);
}

function JobStatus(name, renderResult) {
  const job = client.state.jobs[name];
  if (isBusy(job)) return JobProgress(name, job);
  if (job?.status === "failed") return h("pre.failed", { role: "alert" }, job.stderr || "The process was terminated externally.");
  if (job?.status === "stopped") return h("p.muted", "Stopped.");
  return job && renderResult(job);
}

function Panel(name, { title, description, controls }, ...content) {
  const heading = h(".heading", h("div", h("h3", title), h("p.muted", description)), controls);
  return h(".job", { id: `job-${name}` }, heading, content);
}

const CommandLine = (name) => client.state.commands[name] && CopyableText(client.state.commands[name], "command");

function describeChanges({ changes, is_outdated }) {
  if (!is_outdated) return null;
  if (!changes) return "This run may be outdated: it has no record of its images and labels.";
  const counts = { "new image": changes.added_image_count, "removed image": changes.removed_image_count, "changed label": changes.changed_label_count };
  const parts = Object.entries(counts).filter(([, count]) => count).map(([noun, count]) => formatCount(count, noun));
  return `This run is outdated: it predates ${new Intl.ListFormat("en-US").format(parts)}.`;
}

function RunSummary(run) {
  const { accuracy, interval, directory, label_count, kind, ood_count } = run;
  const { model, worker } = client.state;
  return [
    accuracy != null && Metric(accuracy, `estimated from held-out labels: ${formatInterval(interval, 1)}. Only an audit is unbiased.`),
    h("p.run", Name(directory), ` was trained on ${formatCount(label_count, "label")}, as ${kind}.`),
    ood_count > 0 && h("p.muted", `Images that resemble no labeled one: ${formatNumber(ood_count)}.`),
    run.is_outdated && h("p.warning.outdated", describeChanges(run)),
    worker.model_progress && ProgressBar(worker.model_progress),
    model && h("p", h("button.link", { onclick: () => openView("review", { kind: "model" }) }, "Review and correct its predictions ›")),
  ];
}

function TrainingPanel() {
  const { classes, label_count, run, can_resume, missing_indices, jobs } = client.state;
  const classCount = classes.filter((entry) => entry.label_count).length;
  const text = can_resume && !isBusy(jobs.train) ? "Resume training" : run ? "Train again" : "Train";
  const description =
    classCount > 1
      ? `On ${formatCount(label_count, "label")} in ${classCount} classes, and all the unlabeled images.`
      : "First label images of at least two classes, under Label.";
  const controls = StartButton("train", text, { isReady: classCount > 1 && !missing_indices.length, isPrimary: !run || run.is_outdated });
  const status = JobStatus("train", (job) => h("details", h("summary", "Training output"), h("pre", job.stdout)));
  return Panel("train", { title: "Train a classifier", description, controls }, run && RunSummary(run), status, CommandLine("train"));
}

function AuditPanel() {
  const { audit_count, label_paths, model } = client.state;
  const controls = h("a.button", { href: "#audit" }, audit_count ? "Label more" : "Label a sample");
  const description = audit_count
    ? [`${formatCount(audit_count, "label")} in `, Name(label_paths.audit), ", excluded from training."]
    : "Label random images, with no prediction shown. A hundred give the accuracy to a few points.";
  const commands = h("details", h("summary", "Commands"), CommandLine("evaluate"), CommandLine("count"));
  return Panel("evaluate", { title: "Audit it", description, controls }, model?.audit && [AuditResults(model), commands]);
}

function OutputPanel(name, buttonText, title, description, isReady = true) {
  const { outputs, jobs } = client.state;
  const Output = ({ key, path, is_file }) =>
    CopyableText(path, "path", is_file && h("a.link", { href: `outputs/${key}`, download: "" }, "Download"));
  const Result = ({ stdout, stderr, warnings, is_outdated }) => [
    name !== "predict" && name !== "export" && h("pre.done", `${stdout}\n${stderr}`.trim()),
    name === "export" && h("p.muted", stdout),
    warnings && h("pre.warning", warnings),
    is_outdated && h("p.warning.outdated", "This output is outdated: the labels, the images or the threshold have changed."),
  ];
  const paths = !isBusy(jobs[name]) && outputs.filter(({ job }) => job === name).map(Output);
  const command = client.state.commands[name] && h("details", h("summary", "Command"), CommandLine(name));
  return Panel(name, { title, description, controls: StartButton(name, buttonText, { isReady }) }, JobStatus(name, Result), paths, command);
}

function describeSorting() {
  const { model, max_error } = client.state;
  const threshold = model?.audit?.certificate.threshold;
  const rule = threshold == null ? "below 90% confidence" : `below the threshold that is certified for ${100 * max_error}% error`;
  return `Copies, in a directory for each class. Unusual images, and those ${rule}, go to unsure.`;
}

function FinishView() {
  const { outputs, run, worker } = client.state;
  const hasSorted = outputs.some(({ job }) => job === "sort");
  const [renamedClass] = Object.keys(run?.changes?.renamed_classes ?? {});
  const outputPanels = [
    renamedClass && h(".job", h("p.warning", "Predictions in these files keep the class names from training, such as ", Name(renamedClass), ". Train again to use the new names.")),
    OutputPanel("predict", "Predict", "Predictions", "A CSV with each image's class and confidence. Your own labels override the model."),
    OutputPanel("sort", "Sort", "Sorted directories", describeSorting(), !worker.is_scoring),
    hasSorted && OutputPanel("import", "Import", "Moved files", "Each file that you move to another class's directory becomes a label."),
    OutputPanel("export", "Export", "ONNX model", "One file that classifies an image of any size."),
  ];
  const Step = (panels, index) => h("li.card", h("span.step-number", index + 1), h("div", panels));
  return h("main.page", h("ol.finish", [TrainingPanel(), AuditPanel(), outputPanels].map(Step)));
}

export const finishView = { render: FinishView };
