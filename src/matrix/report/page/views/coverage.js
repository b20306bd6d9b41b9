// Kernels, as cells × architectures.
import { builtCells, gpuLabel, loadDetails } from "report/data.js";
import { h } from "report/dom.js";
import { formatCount, naturally } from "report/format.js";
import { distinct, sum } from "report/lists.js";
import {
  axisPickers,
  badge,
  cellColumn,
  controls,
  explanation,
  facts,
  link,
  muted,
  picker,
  section,
} from "report/parts.js";
import { table } from "report/table.js";

// The fields of KernelCounts (model/coverage.hpp), as [field, title, meaning].
export const fates = [
  [
    "lost",
    "Lost",
    "Dropped with an archive member that no public function reaches, so no ordinary link keeps it.",
  ],
  ["present", "Present", "In the shipped files, compiled for this architecture."],
  ["unused", "Unused", "Rightly dropped, with functions that the program never calls."],
  ["never_in_archive", "Never in the archive", "In NVIDIA's shared library, but not in its static one."],
  ["pruned", "Pruned", "Left out on purpose, by archs or drop."],
  ["jit_only", "Only PTX", "Present only as PTX, which the driver must compile first."],
];

function countsOf(row, sm) {
  return row.libraries.flatMap((library) => (sm ? (library.by_sm[sm] ?? []) : Object.values(library.by_sm)));
}

// With no `sm`, the total.
function smColumn(fate, sm) {
  const total = (row, field) => sum(countsOf(row, sm).map((counts) => counts[field]));
  const value = (row) => (countsOf(row, sm).length > 0 ? total(row, fate) : undefined);
  const show = (row) => {
    const count = value(row);
    if (count === undefined) return muted("–");
    if (count === 0) return muted(fate === "lost" && total(row, "present") === 0 ? "no code" : "0");
    return fate === "lost"
      ? link("kernels", { cell: row.cell.id, sm }, badge("bad", formatCount(count)))
      : formatCount(count);
  };
  return { title: sm ? gpuLabel(sm) : "All", numeric: true, style: "heat", value, show };
}

export async function renderCoverage() {
  const heading = h("h2", "Kernels for each GPU");
  const measured = builtCells.filter((cell) => cell.coverage);
  if (measured.length === 0) return [heading, h("p", "Coverage was not measured for any cell.")];
  const detailsOf = await loadDetails();
  const fate = picker("count", "Count", fates);
  const chosen = axisPickers(measured);
  const rows = chosen.cells.map((cell) => ({ cell, libraries: detailsOf(cell).libraries }));
  const libraries = rows.flatMap((row) => row.libraries);
  const sms = distinct(libraries.flatMap((library) => Object.keys(library.by_sm))).sort(naturally);
  const columns = [
    cellColumn((row) => row.cell, "kernels"),
    ...[undefined, ...sms].map((sm) => smColumn(fate.value, sm)),
  ];
  const unmeasured = builtCells.length - measured.length;
  return [
    heading,
    explanation(
      "Each build's kernels, compared with NVIDIA's libraries of the same version. A dash means that those have no code for that GPU. ",
      unmeasured > 0 && `Builds whose coverage was not measured: ${formatCount(unmeasured)}. `,
      measured.some((cell) => cell.lost > 0) && link("kernels", {}, "Search every lost kernel."),
    ),
    controls(fate.element, chosen.elements),
    table({ id: "coverage", title: "coverage", columns, rows }),
    distinct(libraries.map((library) => library.note))
      .filter(Boolean)
      .map((note) => explanation(note)),
    section("What the counts mean", facts(fates.map(([, title, meaning]) => [title, meaning]))),
  ];
}
