// What a process pays before its first result, in time and memory.
import { axis, chart, colours, plain, stackedBars } from "report/charts.js";
import { builtCells, gpusWith, runOn } from "report/data.js";
import { h } from "report/dom.js";
import { formatBytes, formatTime } from "report/format.js";
import { distinct } from "report/lists.js";
import {
  axisPickers,
  bytesColumn,
  cellColumn,
  controls,
  explanation,
  gpuPicker,
  picker,
  shortLabel,
  timeColumn,
} from "report/parts.js";
import { linkTo } from "report/state.js";
import { table } from "report/table.js";
import { timingNotes } from "report/views/speed.js";

const mostBars = 40;
const phases = [
  ["Load", "load_ms"],
  ["First call", "first_call_ms"],
];

function bars(rows) {
  return stackedBars(
    "Start-up time of each cell. The table has the same figures.",
    "ms",
    rows.map(({ cell }) => ({ label: shortLabel(cell), href: linkTo("cell", { cell: cell.id }) })),
    phases.map(([name, field]) => ({
      name,
      values: rows.map((row) => row[field]),
      texts: rows.map((row) => (row[field] ? formatTime(row[field] * 1000) : "not measured")),
    })),
  );
}

// One build that compiles PTX takes a thousand times as long as the rest, so the scale may be logarithmic.
function againstSize(rows) {
  const times = rows.map((row) => row.load_ms + row.first_call_ms);
  const isWide = Math.max(...times) > 20 * Math.min(...times);
  const hover = ({ cell }, i) =>
    `${plain(cell.label)}<br>${formatBytes(cell.shipped_bytes)}, ${formatTime(times[i] * 1000)}`;
  const points = {
    mode: "markers",
    marker: { size: 10, color: colours.blue, opacity: 0.75 },
    x: rows.map(({ cell }) => cell.shipped_bytes / 1e6),
    y: times,
    customdata: rows.map(({ cell }) => linkTo("cell", { cell: cell.id })),
    hovertext: rows.map(hover),
    hoverinfo: "text",
  };
  const scale = isWide ? { type: "log", dtick: 1 } : { rangemode: "tozero" };
  const layout = {
    xaxis: axis("MB, shipped", { tickformat: ",~r" }),
    yaxis: axis("Load and first call, ms", { tickformat: ",~r", ...scale }),
  };
  const title = "Size against start-up time";
  return [
    h("h3", title),
    chart(`${title}. The table has the same figures.`, 260, () => ({ traces: [points], layout })),
  ];
}

export function renderStartup() {
  const gpus = gpusWith((run) => run.startup.length > 0);
  if (gpus.length === 0) return [h("h2", "Start-up"), h("p", "Start-up was not measured."), timingNotes()];
  const gpu = gpuPicker(gpus);
  const startups = (cell) => (runOn(cell, gpu.value)?.startup ?? []).map((each) => ({ cell, ...each }));
  const modes = distinct(builtCells.flatMap(startups).map((row) => row.module_loading));
  const mode = picker(
    "loading",
    "Module loading",
    modes.map((name) => [name, name]),
  );
  const chosen = axisPickers(builtCells.filter((cell) => startups(cell).length > 0));
  const rows = chosen.cells.flatMap(startups).filter((row) => row.module_loading === mode.value);
  const columns = [
    cellColumn((row) => row.cell),
    bytesColumn("Shipped", (row) => row.cell.shipped_bytes),
    // No process takes no time or no memory: a zero is a figure that was not measured.
    ...phases.map(([name, field]) => timeColumn(name, (row) => row[field] * 1000 || undefined)),
    bytesColumn("Host memory", (row) => row.host_memory_bytes || undefined),
    bytesColumn("GPU memory", (row) => row.gpu_memory_bytes || undefined),
  ];
  return [
    h("h2", `Start-up on ${gpu.value}`),
    explanation(
      `The time that a new process takes to load the build and make its first call, and the memory that it then holds, with ${mode.value} module loading (CUDA_MODULE_LOADING).`,
    ),
    controls(gpu.element, mode.element, chosen.elements),
    rows.length > 0 && h("div.card", rows.length > 1 && againstSize(rows), bars(rows.slice(0, mostBars))),
    rows.length > mostBars &&
      explanation(`The chart shows the first ${mostBars} cells; the table has them all.`),
    table({ id: "startup", title: "start-up", columns, rows }),
  ];
}
