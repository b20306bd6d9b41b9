// Size, coverage and speed over the runs of a history, and where each step change began (history/trends.hpp).
import { axis, chart, colours, legend, plain } from "report/charts.js";
import { block } from "report/data.js";
import { h } from "report/dom.js";
import { countOf, formatBytes, formatCount, formatTime, shortened } from "report/format.js";
import { distinct } from "report/lists.js";
import { controls, explanation, gpuPicker, link, picker, section, textColumn } from "report/parts.js";
import { table } from "report/table.js";

// Plotly's first marker symbols, in order.
const glyphs = [..."●■◆✚✖▲▼◀"];
const mostLines = glyphs.length;
const figures = {
  shipped_bytes: { title: "Size", unit: "MB", scale: 1e6, format: formatBytes },
  lost_kernels: { title: "Lost kernels", unit: "kernels", scale: 1, format: formatCount },
  time_us: { title: "Time", unit: "µs", scale: 1, format: formatTime },
};
const unknownChange = "no known cause; versions, source, driver, link line and shipped files are as before";
const dayOf = (created) => created.slice(0, 16).replace("T", " ");
const choices = (names) => distinct(names).map((name) => [name, name]);

function linesChart(figure, lines, steps, createdOf) {
  const palette = Object.values(colours);
  const traces = lines.map((line, i) => ({
    type: "scatter",
    mode: "lines+markers",
    x: line.runs.map(createdOf),
    y: line.values.map((value) => value / figure.scale),
    hovertext: line.runs.map(
      (run, j) =>
        `${plain(line.cell)}<br>run ${run}, ${plain(dayOf(createdOf(run)))}: ${figure.format(line.values[j])}`,
    ),
    hoverinfo: "text",
    line: { color: palette[i], width: 1.5 },
    marker: { size: 5, symbol: i },
  }));
  const shapes = distinct(steps.map((step) => step.created)).map((x) => ({
    type: "line",
    x0: x,
    x1: x,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { color: colours.grey, width: 1, dash: "dot" },
  }));
  const plot = chart(`${figure.title} of each cell, run after run. The table lists the steps.`, 360, () => ({
    traces,
    layout: {
      shapes,
      xaxis: axis("", { type: "date" }),
      yaxis: axis(figure.unit, { tickformat: ",~r", rangemode: figure.unit === "µs" ? "normal" : "tozero" }),
    },
  }));
  return h("div", legend(lines.map((line, i) => [shortened(line.cell, 60), palette[i], glyphs[i]])), plot);
}

function stepsTable(steps) {
  const chartOf = ({ line }) => ({
    figure: line.metric,
    gpu: line.gpu,
    timed: line.case_name,
    line: line.cell,
  });
  const columns = [
    textColumn("Began (UTC)", (step) => dayOf(step.created)),
    textColumn("Cell", (step) => step.line.cell, "name"),
    {
      title: "Step",
      value: (step) => step.summary,
      show: (step) => link("history", chartOf(step), step.summary),
    },
    textColumn("What changed then", (step) =>
      [step.cause || unknownChange, step.evidence].filter(Boolean).join("; "),
    ),
  ];
  return table({ id: "steps", title: "step changes", columns, rows: steps });
}

// The pickers that narrow the series down to one figure, and the series that are left.
function chosenLines(series) {
  const metrics = distinct(series.map((line) => line.metric));
  const metric = picker(
    "figure",
    "Figure",
    metrics.map((name) => [name, figures[name].title]),
  );
  let lines = series.filter((line) => line.metric === metric.value);
  const gpu = gpuPicker(distinct(lines.map((line) => line.gpu)));
  lines = lines.filter((line) => line.gpu === gpu.value);
  const timed = picker("timed", "Case", choices(lines.map((line) => line.case_name)));
  lines = lines.filter((line) => line.case_name === timed.value);
  const cell = picker("line", "Cell", [["", "all"], ...choices(lines.map((line) => line.cell))]);
  return {
    figure: figures[metric.value],
    title: [figures[metric.value].title, timed.value && `of ${timed.value} on ${gpu.value}`].join(" "),
    lines: lines.filter((line) => cell.value === "" || line.cell === cell.value),
    elements: [metric.element, gpu.element, timed.element, cell.element],
  };
}

export async function renderHistory() {
  const history = await block("history");
  if (history.series.length === 0) return [h("h2", "History"), h("p", "No run has measured a cell yet.")];
  const created = new Map(history.runs.map((run) => [run.id, run.created]));
  const steps = history.steps.map((step) => ({ ...step, line: history.series[step.series] }));
  const { figure, title, lines, elements } = chosenLines(history.series);
  const stepped = new Set(steps.map((step) => step.line));
  const shown = lines.toSorted((a, b) => stepped.has(b) - stepped.has(a)).slice(0, mostLines);
  const marked = steps.filter((step) => shown.includes(step.line));
  return [
    h("h2", "History"),
    explanation(
      `${countOf(history.runs.length, "run")}, with ${countOf(steps.length, "step change")}. A dotted line marks the first run at a new level. A step in time counts once three runs have held it.`,
    ),
    section(
      title,
      controls(elements),
      h(
        "div.card",
        linesChart(figure, shown, marked, (run) => created.get(run)),
      ),
      lines.length > mostLines && explanation(`The chart shows ${mostLines} cells, those with steps first.`),
    ),
    steps.length > 0 && section("Step changes", stepsTable(steps)),
  ];
}
