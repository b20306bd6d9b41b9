// Where the bytes go: all cells side by side, and one cell against its baseline.
import { stackedBars } from "report/charts.js";
import { baselineOf, builtCells, gpuLabel, loadDetails } from "report/data.js";
import { h } from "report/dom.js";
import { formatByteChange, formatBytes, naturally } from "report/format.js";
import { distinct, leastBy, sortedBy, sum } from "report/lists.js";
import {
  axisPickers,
  bytesColumn,
  cellColumn,
  cellLink,
  changeColumn,
  controls,
  explanation,
  figure,
  link,
  namedCell,
  picker,
  shortLabel,
  tableSection,
  textColumn,
} from "report/parts.js";
import { linkTo } from "report/state.js";
import { table } from "report/table.js";

const mostBars = 40;
const mostSections = 7;

// Each gives a file's bytes as [part, bytes] pairs.
const splits = {
  library: (file) => [[file.library, file.bytes]],
  SM: (file) => Object.entries(file.bytes_by_sm),
  section: (file) => Object.entries(file.bytes_by_section),
  file: (file) => [[file.name, file.bytes]],
};

const splitName = (split) => (split === "SM" ? "GPU" : split);
const partName = (split, part) => (split === "SM" ? gpuLabel(part) : part);

function bytesBy(split, files) {
  const totals = new Map();
  for (const [part, bytes] of files.flatMap(splits[split])) totals.set(part, (totals.get(part) ?? 0) + bytes);
  return totals;
}

// Architectures by age, and anything else by size.
function partsOf(split, totals) {
  const names = distinct(totals.flatMap((each) => [...each.keys()]));
  if (split === "SM") return names.sort(naturally);
  return sortedBy(names, (name) => -sum(totals.map((each) => each.get(name) ?? 0)));
}

// As [name, bytesOf(row)]. An ELF file has dozens of tiny sections, which are taken together.
function seriesOf(split, rows) {
  const parts = partsOf(
    split,
    rows.map((row) => row.totals),
  );
  const small = split === "section" && parts.length > mostSections + 1 ? parts.splice(mostSections) : [];
  const series = parts.map((part) => [partName(split, part), (row) => row.totals.get(part) ?? 0]);
  if (small.length > 0)
    series.push(["all others", (row) => sum(small.map((part) => row.totals.get(part) ?? 0))]);
  return series;
}

function bars(split, rows, series) {
  return stackedBars(
    `Shipped bytes by ${splitName(split)}. The table has the same figures.`,
    "MB",
    rows.map((row) => ({ label: shortLabel(row.cell), href: linkTo("bytes", { cell: row.cell.id }) })),
    series.map(([name, bytesOf]) => ({
      name,
      values: rows.map((row) => bytesOf(row) / 1e6),
      texts: rows.map((row) => formatBytes(bytesOf(row))),
    })),
  );
}

function keyFigures(cells, detailsOf) {
  const [smallest, largest] = [1, -1].map((sign) => leastBy(cells, (cell) => sign * cell.shipped_bytes));
  const { files } = detailsOf(smallest);
  const share = (bytes) => `${Math.round((100 * bytes) / smallest.shipped_bytes)}%`;
  const libraries = [...bytesBy("library", files)];
  const [library, libraryBytes] = libraries.length > 1 ? leastBy(libraries, ([, bytes]) => -bytes) : [];
  const gpuBytes = sum(
    [...bytesBy("SM", files)].filter(([sm]) => sm.startsWith("sm_")).map(([, bytes]) => bytes),
  );
  const named = (word, cell) =>
    figure(formatBytes(cell.shipped_bytes), [
      `${word}: `,
      link("bytes", { cell: cell.id }, shortLabel(cell)),
    ]);
  return h(
    "div.figures",
    named("smallest", smallest),
    largest !== smallest && named("largest", largest),
    library && figure(share(libraryBytes), `of the smallest is ${library}`),
    gpuBytes > 0 && figure(share(gpuBytes), "of the smallest is GPU code"),
  );
}

export async function renderSize() {
  const detailsOf = await loadDetails();
  const split = picker(
    "by",
    "Split by",
    ["library", "SM", "section"].map((name) => [name, splitName(name)]),
  );
  const chosen = axisPickers(builtCells);
  const rows = chosen.cells.map((cell) => ({ cell, totals: bytesBy(split.value, detailsOf(cell).files) }));
  const series = seriesOf(split.value, rows);
  const hasInstalled = rows.some(({ cell }) => cell.size.installed_bytes !== undefined);
  const columns = [
    cellColumn((row) => row.cell, "bytes"),
    bytesColumn("Shipped", (row) => row.cell.shipped_bytes),
    bytesColumn("Compressed", (row) => row.cell.deflated_bytes),
    ...(hasInstalled ? [bytesColumn("Installed", ({ cell }) => cell.size.installed_bytes)] : []),
    changeColumn("Against baseline", ({ cell }) => baselineOf(cell) && cell.size.increase_bytes, "–"),
    ...series.map(([name, bytesOf]) => bytesColumn(name, bytesOf)),
  ];
  return [
    h("h2", "Where the bytes go"),
    rows.length > 0 && keyFigures(chosen.cells, detailsOf),
    controls(split.element, chosen.elements),
    rows.length > 0 && h("div.card", bars(split.value, rows.slice(0, mostBars), series)),
    rows.length > mostBars &&
      explanation(`The chart shows the first ${mostBars} cells; the table has them all.`),
    explanation(
      "Shipped is every file that the build needs; compressed is their size in a wheel. A static library counts under the file that it is linked into. ",
      rows.some(({ cell }) => cell.size.dependency_bytes !== undefined) &&
        "Here NVIDIA's shared libraries come as dependencies, so only the installed size counts them. ",
      split.value === "SM" && "What is not GPU code counts under host. ",
      "Open a cell to see what changed against its baseline.",
    ),
    table({ id: "size", title: "sizes", columns, rows }),
  ];
}

function changeTable(split, own, baseline) {
  const [after, before] = [own, baseline ?? []].map((files) => bytesBy(split, files));
  const bytesIn = (totals) => (part) => totals.get(part) ?? 0;
  const columns = [
    textColumn(splitName(split), (part) => partName(split, part), "name"),
    bytesColumn("This cell", bytesIn(after)),
  ];
  if (baseline) {
    columns.push(
      bytesColumn("Baseline", bytesIn(before)),
      changeColumn("Change", (part) => bytesIn(after)(part) - bytesIn(before)(part)),
    );
  }
  return tableSection({
    id: `bytes-by-${split}`,
    title: `By ${splitName(split)}`,
    columns,
    rows: partsOf(split, [after, before]),
  });
}

export async function renderBytes() {
  const cell = namedCell();
  if (!builtCells.includes(cell)) throw new RangeError(`${cell.label} was not built, so it has no size.`);
  const detailsOf = await loadDetails();
  const baseline = baselineOf(cell);
  const [own, other] = [cell, baseline].map((each) => each && detailsOf(each).files);
  const tables = (...names) =>
    h(
      "div",
      names.map((split) => changeTable(split, own, other)),
    );
  return [
    h("h2", "Bytes of ", cellLink(cell)),
    h(
      "div.figures",
      figure(formatBytes(cell.shipped_bytes), "shipped"),
      figure(formatBytes(cell.deflated_bytes), "compressed"),
      cell.size.installed_bytes !== undefined && figure(formatBytes(cell.size.installed_bytes), "installed"),
      baseline &&
        figure(formatByteChange(cell.shipped_bytes - baseline.shipped_bytes), [
          "against ",
          cellLink(baseline, "bytes"),
        ]),
    ),
    h("div.pair", tables("library", "file", "SM"), tables("section")),
  ];
}
