// Times on one GPU, as cases × cells.
import { baselineOf, builtCells, gpusWith, loadCases, loadDetails, runOn } from "report/data.js";
import { h } from "report/dom.js";
import { formatCount, formatInterval, formatTime } from "report/format.js";
import { sortedBy } from "report/lists.js";
import {
  axisPickers,
  badge,
  cellColumn,
  comparisonText,
  controls,
  countColumn,
  explanation,
  gpuPicker,
  link,
  muted,
  notes,
  picker,
  ratioColumns,
  section,
  shortLabel,
  tableSection,
  textColumn,
  timeColumn,
} from "report/parts.js";
import { table } from "report/table.js";
import { relations } from "report/views/relations.js";

const mostColumns = 24;

export const timingNotes = (gpu) =>
  notes((note) => (gpu && note.gpu ? note.gpu === gpu : note.kind === "not-timed"));

export const statusBadge = (status) =>
  badge(status === "unsupported" ? "plain" : "bad", status.replace("-", " "));

export const showComparison = (comparison, absent) =>
  comparison
    ? [
        formatInterval(comparison),
        " ",
        comparison.verdict === "same"
          ? muted("same")
          : badge(
              { slower: "bad", faster: "good", inconclusive: "warn" }[comparison.verdict],
              comparison.verdict,
            ),
      ]
    : muted(absent);

// A row for each case, with its result in each cell; the greatest slowdown first.
function caseRows(cells, gpu, casesOf) {
  const rows = new Map();
  for (const cell of cells) {
    for (const result of casesOf(cell, gpu)) {
      if (!rows.has(result.name)) rows.set(result.name, { about: result, results: new Map(), worst: 0 });
      const row = rows.get(result.name);
      row.results.set(cell, result);
      if (result.status === "wrong-values") row.worst = Number.MAX_VALUE;
      if (result.comparison?.verdict === "slower") row.worst = Math.max(row.worst, result.comparison.ratio);
    }
  }
  return sortedBy([...rows.values()], (row) => -row.worst);
}

function caseColumn(cell, gpu, asRatio, isShown) {
  const value = (row) => {
    const result = row.results.get(cell);
    if (result?.status !== "ok") return result?.status;
    return asRatio ? result.comparison?.ratio : result.median;
  };
  const content = ({ status, comparison, median }) => {
    if (status !== "ok") return statusBadge(status);
    if (asRatio && comparison) return comparisonText(comparison);
    return median === null ? muted("not measured") : formatTime(median);
  };
  const show = (row) => {
    const result = row.results.get(cell);
    return result ? link("case", { cell: cell.id, gpu, case: result.name }, content(result)) : muted("–");
  };
  const heading = shortLabel(cell)
    .split(" · ")
    .map((part) => h("span.line", part));
  const style = cell.baseline === cell.id ? "heat baseline" : "heat";
  return {
    title: cell.label,
    heading,
    unit: asRatio ? "ratio" : "µs",
    numeric: true,
    style,
    exportOnly: !isShown,
    value,
    show,
  };
}

function caseGrid(cells, gpu, casesOf, asRatios) {
  const worst = (cell) =>
    cell.speeds.find((speed) => speed.gpu === gpu)?.against[cell.baseline]?.slowest ?? 0;
  const shown = sortedBy(cells, (cell) => -worst(cell)).slice(0, mostColumns);
  const columns = [
    {
      title: "Case",
      style: "name",
      value: (row) => row.about.name,
      show: ({ about }) =>
        h(
          "span",
          { title: about.description },
          about.name.split(/(?<=\/)/).map((part) => [part, h("wbr")]),
        ),
    },
    ...["description", "model", "report"].map((field) => ({
      title: field,
      value: (row) => row.about[field],
      exportOnly: true,
    })),
    ...cells.map((cell) =>
      caseColumn(
        cell,
        gpu,
        asRatios && runOn(cell, gpu).overall !== undefined && baselineOf(cell) !== undefined,
        shown.includes(cell),
      ),
    ),
  ];
  return [
    shown.length < cells.length &&
      explanation(
        `Of ${formatCount(cells.length)} cells, these ${mostColumns} have the slowest cases. Choose among the axes for others; the export has them all.`,
      ),
    table({ id: "cases", title: "cases", columns, rows: caseRows(cells, gpu, casesOf) }),
  ];
}

function suiteTable(cells, gpu, casesOf) {
  const rows = cells.map((cell) => ({
    cell,
    cases: casesOf(cell, gpu),
    overall: baselineOf(cell) && runOn(cell, gpu).overall,
  }));
  const count = (title, test) => countColumn(title, (row) => row.cases.filter(test).length);
  const absent = ({ cell }) => (cell.baseline === cell.id ? "baseline" : "not compared");
  const columns = [
    cellColumn((row) => row.cell),
    ...ratioColumns(
      "Against its baseline",
      (row) => row.overall,
      (row) => showComparison(row.overall, absent(row)),
    ),
    count("Timed", (each) => each.status === "ok"),
    count("Slower", (each) => each.comparison?.verdict === "slower"),
    count("Faster", (each) => each.comparison?.verdict === "faster"),
    count("Unsupported", (each) => each.status === "unsupported"),
    count("Failed or wrong", (each) => ["failed", "wrong-values"].includes(each.status)),
  ];
  return tableSection({ id: "suite", title: "The whole suite", columns, rows, firstRows: mostColumns });
}

function modelTable(runs) {
  const columns = [
    cellColumn((row) => row.cell),
    textColumn("Model", (row) => row.name),
    timeColumn("Its cases together", (row) => row.total_us),
    ...ratioColumns(
      "Against its baseline",
      (row) => row.comparison,
      (row) => showComparison(row.comparison, "–"),
    ),
  ];
  const rows = runs.flatMap(({ cell, models }) => models.map((model) => ({ cell, ...model })));
  return tableSection({ id: "models", title: "Models", columns, rows, firstRows: mostColumns });
}

export async function renderSpeed() {
  const gpus = gpusWith((run) => run.case_count > 0);
  if (gpus.length === 0) return [h("h2", "Speed"), h("p", "Speed was not measured."), timingNotes()];
  const [casesOf, detailsOf] = await Promise.all([loadCases(), loadDetails()]);
  const { value: gpu, element: gpuChoice } = gpuPicker(gpus);
  const display = picker("show", "Show", [
    ["ratio", "against the baseline"],
    ["time", "median time"],
  ]);
  const { cells, elements } = axisPickers(builtCells.filter((cell) => runOn(cell, gpu)?.case_count > 0));
  const runs = cells.map((cell) => ({ cell, ...runOn({ timings: detailsOf(cell).runs }, gpu) }));
  const doubts = timingNotes(gpu);
  return [
    h("h2", `Speed on ${gpu}`),
    explanation(
      "Each cell against its own baseline, the worst case first: ▲ slower, ▼ faster, ? too noisy to tell. Open a figure to see its samples, kernels and cause.",
    ),
    controls(gpuChoice, display.element, elements),
    caseGrid(cells, gpu, casesOf, display.value === "ratio"),
    suiteTable(cells, gpu, casesOf),
    modelTable(runs),
    relations(runs),
    doubts && section("What limits these figures", doubts),
  ];
}
