// One case in one cell, beside its baseline: why it is as fast as it is.
import { axis, chart, colours, plain } from "report/charts.js";
import { baselineOf, builtCells, core, loadCaseDetails, loadCases, loadLostKernels } from "report/data.js";
import { h } from "report/dom.js";
import { countOf, formatBytes, formatCount, formatRatio, formatTime, timeUnit } from "report/format.js";
import {
  badge,
  cellColumn,
  cellLink,
  countColumn,
  explanation,
  facts,
  figure,
  link,
  muted,
  namedCell,
  prose,
  ratioColumns,
  remedy,
  section,
  tableSection,
  textColumn,
  timeColumn,
} from "report/parts.js";
import { parameter } from "report/state.js";
import { table } from "report/table.js";
import { showComparison, statusBadge } from "report/views/speed.js";

const isTimed = (result) => result?.status === "ok" && result.median !== null;

function keyFigures(own, theirs) {
  const time = own.comparison;
  return h(
    "div.figures",
    time &&
      figure(
        formatRatio(time.ratio),
        `${time.verdict}; ${core.confidence} interval ${formatRatio(time.low)} to ${formatRatio(time.high)}`,
      ),
    isTimed(own) && figure(formatTime(own.median), "median, this cell"),
    isTimed(theirs) && figure(formatTime(theirs.median), "median, baseline"),
  );
}

function distributions(sides) {
  const drawn = sides.filter(({ result }) => result.samples.length > 0);
  if (drawn.length === 0) return null;
  const [unit, size] = timeUnit(Math.max(...drawn.map(({ result }) => result.median)));
  const traces = drawn.map(({ name, colour, result }) => ({
    type: "box",
    name: plain(name),
    x: result.samples.map((sample) => sample / size),
    boxpoints: "all",
    jitter: 0.7,
    pointpos: 0,
    hoverinfo: "skip",
    marker: { color: colour, size: 4, opacity: 0.6 },
    line: { color: colour, width: 1.5 },
  }));
  const layout = {
    xaxis: axis(unit),
    yaxis: axis("", { autorange: "reversed", ticklabelstandoff: 6 }),
  };
  const thinned = drawn.some(({ result }) => result.samples.length < result.sampleCount);
  return section(
    "Samples",
    h(
      "div.card",
      chart("The samples of each side, as box plots.", 70 + 60 * drawn.length, () => ({ traces, layout })),
    ),
    thinned &&
      explanation(
        "The points are evenly spaced quantiles, from the least sample to the greatest. results.json has every sample.",
      ),
  );
}

function sideFacts(result) {
  const passed = result.passed_over;
  return facts([
    ["Status", result.status !== "ok" && [statusBadge(result.status), " ", result.reason]],
    ["Algorithm", result.algorithm],
    ["Workspace", isTimed(result) && result.algorithm && formatBytes(result.workspace_bytes)],
    [
      "Passed over",
      passed &&
        `${passed.algorithm}: needs ${formatBytes(passed.workspace_bytes)}, had ${formatBytes(passed.available_bytes)}`,
    ],
    [
      "Samples",
      result.sampleCount &&
        `${formatCount(result.sampleCount)} from ${formatCount(result.processes)} ${result.processes === 1 ? "process" : "processes"}`,
    ],
    [
      "Largest error",
      result.errorPercent !== null && `${formatCount(result.errorPercent)}% of the tolerance`,
    ],
    ["Notes", result.notes.join("; ")],
  ]);
}

function side({ id, name, cell, result }, other, lostLink) {
  // An empty list means that kernels were not traced, which shows nothing about this one.
  const isApart = (kernel) =>
    other?.kernels.length > 0 && !other.kernels.some((each) => each.name === kernel.name);
  const show = (kernel) => [
    kernel.name,
    isApart(kernel) && [" ", badge("warn", "only here")],
    " ",
    lostLink(kernel.name),
  ];
  const columns = [
    { ...textColumn("Kernel", (kernel) => kernel.name, "symbol"), show },
    countColumn("Launches", (kernel) => kernel.launches),
    timeColumn("Time", (kernel) => kernel.time),
  ];
  return section(
    [`${name}: `, cellLink(cell)],
    sideFacts(result),
    result.kernels.length > 0
      ? table({ id, title: `kernels of ${cell.label}`, columns, rows: result.kernels })
      : explanation("No kernels were recorded."),
  );
}

function otherCells(gpu, name, find) {
  const rows = builtCells.map((cell) => ({ cell, result: find(cell) })).filter((row) => row.result);
  const comparison = ({ result }) =>
    result.status === "ok" ? showComparison(result.comparison, "–") : statusBadge(result.status);
  const columns = [
    cellColumn((row) => row.cell, "case", { gpu, case: name }),
    timeColumn("Median", ({ result }) => (isTimed(result) ? result.median : undefined)),
    ...ratioColumns("Against its baseline", (row) => row.result.comparison, comparison),
    textColumn("Algorithm", (row) => row.result.algorithm),
  ];
  return tableSection({ id: "case", title: "This case in every cell", columns, rows, firstRows: 25 });
}

export async function renderCase() {
  const [cell, gpu, name] = [namedCell(), parameter("gpu"), parameter("case")];
  const [casesOf, detailed, lostOf] = await Promise.all([loadCases(), loadCaseDetails(), loadLostKernels()]);
  const find = (each) => {
    const result = casesOf(each, gpu).find((one) => one.name === name);
    return result && detailed(each, gpu, result);
  };
  const baseline = baselineOf(cell);
  const [own, theirs] = [find(cell), baseline && find(baseline)];
  if (!own) throw new RangeError(`${cell.label} has no case '${name}' on ${gpu}.`);

  const lost = new Set(lostOf(cell).flatMap((group) => Object.values(group.names_by_family).flat()));
  const toKernel = (kernel, text) => link("kernels", { cell: cell.id, "kernels.find": kernel }, text);
  // A kernel that ran here is lost for another architecture at most.
  const isLost = (kernel) => lost.has(kernel) && !own.kernels.some((each) => each.name === kernel);
  const lostLink = (kernel) => isLost(kernel) && toKernel(kernel, badge("bad", "lost in this cell"));
  const cause = (each) => {
    const missing = each.kind === "kernel-missing" ? each.kernels.find(isLost) : undefined;
    return h(
      "li.card",
      h("h4", each.kind),
      h("p", prose(each.evidence)),
      remedy(each),
      missing && toKernel(missing, "See the lost kernel"),
    );
  };
  const sides = [
    { id: "cell-kernels", name: "This cell", colour: colours.red, cell, result: own },
    { id: "baseline-kernels", name: "Baseline", colour: colours.blue, cell: baseline, result: theirs },
  ].filter((each) => each.result);
  const about = [
    own.description,
    own.model && `model ${own.model}`,
    own.weight !== 1 && `weight ${own.weight}`,
    own.report && `from ${own.report}`,
  ];
  return [
    h("h2", name, " ", muted(`on ${gpu}`), " ", own.status !== "ok" && statusBadge(own.status)),
    explanation(about.filter(Boolean).join(" · ")),
    keyFigures(own, theirs),
    own.causes.length > 0 &&
      section(
        own.causes.length === 1 ? "Cause" : countOf(own.causes.length, "cause"),
        h("ul.stack", own.causes.map(cause)),
      ),
    distributions(sides),
    h(
      "div.pair",
      sides.map((each, i) => side(each, sides[1 - i]?.result, i === 1 ? lostLink : () => null)),
    ),
    otherCells(gpu, name, find),
  ];
}
