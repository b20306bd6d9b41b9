// The matrix as a grid: one axis across, the others down.
import { builtCells, cells, core, isBuilt, valueOn, valuesOn } from "report/data.js";
import { h } from "report/dom.js";
import { formatBytes, formatCount, formatRatio } from "report/format.js";
import { currentAdvice } from "report/limits.js";
import { groupBy, sortedBy } from "report/lists.js";
import { badge, controls, explanation, muted, notes, picker, section, verdictBadge } from "report/parts.js";
import { linkTo } from "report/state.js";
import { table } from "report/table.js";

function tile(cell, advice) {
  const attributes = {
    href: linkTo("cell", { cell: cell.id }),
    title: isBuilt(cell) ? cell.label : `${cell.label}: ${cell.reason}`,
  };
  if (!isBuilt(cell)) {
    const status = badge(cell.status === "failed" ? "bad" : "plain", cell.status);
    return h("a.tile.unbuilt", attributes, status, muted(cell.reason));
  }
  const assessment = advice.assessments.get(cell.id);
  const figures = [
    cell.baseline === cell.id && "baseline",
    cell.lost !== undefined && `${formatCount(cell.lost)} lost`,
    assessment?.time && `time ${formatRatio(assessment.time.ratio)}`,
  ];
  const verdict = assessment ? verdictBadge(assessment, advice) : badge("plain", "not chosen");
  return h(
    "a.tile",
    attributes,
    verdict,
    h("strong", formatBytes(cell.shipped_bytes)),
    muted(figures.filter(Boolean).join(" · ")),
  );
}

function gridColumn(across, value, advice) {
  const own = (row) => row.filter((cell) => valueOn(cell, across) === value);
  return {
    title: value === undefined ? "other" : `${across} ${value}`,
    heading: value,
    unit: "shipped bytes",
    style: "tiles",
    value: (row) => {
      const entries = own(row).map((cell) =>
        isBuilt(cell) ? cell.shipped_bytes : `${cell.status}: ${cell.reason}`,
      );
      return entries.length > 1 ? entries.join("; ") : entries[0];
    },
    show: (row) => own(row).map((cell) => tile(cell, advice)),
  };
}

export function renderGrid() {
  const advice = currentAdvice();
  const offered = [...core.axes].reverse().sort((a, b) => Number(b === "link") - Number(a === "link"));
  const across = picker(
    "across",
    "Across",
    offered.length > 0 ? offered.map((axis) => [axis, axis]) : [["", ""]],
  );
  const down = core.axes.filter((axis) => axis !== across.value);
  // Columns in which nothing was built come last.
  const anyBuilt = valuesOn(across.value, builtCells);
  const values = sortedBy(valuesOn(across.value), (value) => Number(!anyBuilt.includes(value)));
  if (cells.some((cell) => valueOn(cell, across.value) === undefined)) values.push(undefined);
  const downValues = (cell) => down.map((axis) => valueOn(cell, axis) ?? "–");
  const columns = [
    ...(down.length > 0
      ? [{ title: down.join(" · "), style: "name", value: (row) => downValues(row[0]).join(" · ") }]
      : []),
    ...values.map((value) => gridColumn(across.value, value, advice)),
  ];
  const rows = [...groupBy(cells, (cell) => JSON.stringify(downValues(cell))).values()];
  return [
    h("h2", "The matrix"),
    explanation(
      "Each cell with its shipped size, and its verdict under your limits. Open one to see how it was built.",
    ),
    controls(across.element),
    table({ id: "matrix", title: "the matrix", columns, rows }),
    core.notes.length > 0 && section("What was not built or timed, and why", notes()),
  ];
}
