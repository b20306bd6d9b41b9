// The pieces that several views are made of.
import { cellNamed, cells, core, valueOn, valuesOn } from "report/data.js";
import { h } from "report/dom.js";
import {
  formatByteChange,
  formatBytes,
  formatCount,
  formatInterval,
  formatRatio,
  formatTime,
} from "report/format.js";
import { obstaclesPhrase } from "report/recommend.js";
import { choose, linkTo, parameter } from "report/state.js";
import { table } from "report/table.js";

export const link = (view, changes, ...children) => h("a", { href: linkTo(view, changes) }, ...children);
export const cellLink = (cell, view = "cell", more = {}) =>
  link(view, { cell: cell.id, ...more }, cell.label);
export const muted = (text) => h("span.muted", text);
export const explanation = (...children) => h("p.explanation", ...children);
export const section = (title, ...children) => h("section", h("h3", title), ...children);

// `tone` is "good", "bad", "warn" or "plain". The text always says it too, so that colour is never needed.
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

// Sets the long names within a sentence apart, so that the words around them can be read.
export const prose = (text) =>
  text.split(/(\S{40,})/).map((part, i) => (i % 2 === 1 ? h("code", part) : part));

// A section with one table; nothing if there are no rows.
export function tableSection(options, ...before) {
  return options.rows.length > 0 && section(options.title, ...before, table(options));
}

// Takes [term, value] pairs, and leaves out those without a value.
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.map(([term, value]) => (value ? [h("dt", term), h("dd", value)] : null)),
  );
}

export const measureName = (measure) => (measure === "deflated" ? "compressed" : measure);

export const figure = (value, caption) => h("div.figure", h("strong", value), h("span", caption));

// The cell that the address names. A link from another run's report may name one that is not here.
export function namedCell() {
  const cell = cellNamed(parameter("cell"));
  if (!cell) throw new RangeError(`These results have no cell '${parameter("cell") ?? ""}'.`);
  return cell;
}

// The values alone, where they tell the cell apart: "11.8 · 8.0.5 · static".
export function shortLabel(cell, axes = core.axes) {
  const values = axes.map((axis) => valueOn(cell, axis)).filter((value) => value !== undefined);
  return cell.label === cell.id || values.length === 0 ? cell.id : values.join(" · ");
}

const ships = (assessment, advice) => [advice, ...advice.each].some(({ ship }) => ship === assessment);

export function verdictText(assessment, advice) {
  if (ships(assessment, advice)) return assessment.time ? "ship" : "smallest";
  return assessment.obstacles.length === 0 ? "meets the limits" : obstaclesPhrase(assessment);
}

export function verdictBadge(assessment, advice) {
  const { obstacles } = assessment;
  if (obstacles.length === 0)
    return badge(
      ships(assessment, advice) && assessment.time ? "good" : "plain",
      verdictText(assessment, advice),
    );
  const tone = (obstacle) =>
    ["not-timed", "noisy", "no-coverage", "over-budget", "no-reference"].includes(obstacle) ? "warn" : "bad";
  return h(
    "span",
    obstacles.map((each) => [badge(tone(each), core.obstacles[each]), " "]),
  );
}

export function comparisonText(comparison) {
  const { verdict, ratio } = comparison;
  const strength = Math.abs(Math.log(ratio)) > Math.log(1.25) ? ".strong" : "";
  return h(
    `span.ratio.${verdict}${strength}`,
    { title: `${verdict}: ${formatInterval(comparison)}` },
    formatRatio(ratio),
  );
}

export function remedy({ remedy: text, remedy_bytes: bytes }) {
  const cost = bytes !== undefined && [" Cost: ", h("strong", formatByteChange(bytes)), "."];
  return text !== "" && h("p", h("strong", "Remedy: "), text, cost);
}

// A drop-down list whose choice is kept in the address. `options` are [value, text], the default first.
export function picker(name, title, options) {
  const value = (options.find(([each]) => each === parameter(name)) ?? options[0])[0];
  const select = h(
    "select",
    { id: `pick-${name}`, onchange: () => choose({ [name]: select.value }) },
    options.map(([each, text]) => h("option", { value: each, selected: each === value }, text)),
  );
  return { value, element: options.length > 1 && h("label.field", h("span", title), select) };
}

export const gpuPicker = (names) =>
  picker(
    "gpu",
    "GPU",
    names.map((name) => [name, name]),
  );

// A picker for each axis, and the cells that match them all.
export function axisPickers(among) {
  const axes = core.axes.filter((axis) => valuesOn(axis, among).length > 1);
  const pickers = axes.map((axis) =>
    picker(`with.${axis}`, axis, [["", "all"], ...valuesOn(axis, among).map((value) => [value, value])]),
  );
  const matches = (cell) => pickers.every(({ value }, i) => value === "" || value === valueOn(cell, axes[i]));
  return { cells: among.filter(matches), elements: pickers.map((each) => each.element) };
}

export const controls = (...children) => h("div.controls", ...children);

// Why cells were not built or timed, each reason once.
export function notes(test = () => true) {
  const item = (note) => {
    const subject = note.cells.length === 1 ? cellLink(cellNamed(note.cells[0])) : note.subject;
    const tone = note.topic === "failed" ? "bad" : "warn";
    return h("li", badge(tone, note.topic), " ", subject, h("p.verbatim", note.text));
  };
  const chosen = core.notes.filter(test);
  return chosen.length > 0 && h("ul.notes", chosen.map(item));
}

// Columns, for table.js.

export const textColumn = (title, value, style) => ({ title, value, style });

function numberColumn(format, unit) {
  return (title, value, absent = "not measured") => ({
    title,
    value,
    unit,
    numeric: true,
    show: (row) => ((value(row) ?? null) === null ? muted(absent) : format(value(row))),
  });
}

export const countColumn = numberColumn(formatCount);
export const bytesColumn = numberColumn(formatBytes, "bytes");
export const changeColumn = numberColumn(formatByteChange, "bytes");
export const timeColumn = numberColumn(formatTime, "µs");

// A ratio, with the ends of its interval for the export.
export function ratioColumns(title, comparison, show) {
  const end = (name) => ({
    title: `${title}, ${name}`,
    value: (row) => comparison(row)?.[name],
    numeric: true,
    exportOnly: true,
  });
  return [
    { title, unit: "ratio", numeric: true, value: (row) => comparison(row)?.ratio, show },
    end("low"),
    end("high"),
  ];
}

export function cellColumn(cellOf, view, more) {
  const title =
    cells.every((cell) => cell.label !== cell.id) && core.axes.length > 0 ? core.axes.join(" · ") : "Cell";
  return {
    title: "Cell",
    heading: title,
    style: "name",
    value: (row) => cellOf(row).label,
    show: (row) => link(view ?? "cell", { cell: cellOf(row).id, ...more }, shortLabel(cellOf(row))),
  };
}
