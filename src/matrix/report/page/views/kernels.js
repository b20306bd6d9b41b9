// The lost kernels of one cell, or of all: by family, by archive member, and one by one.
import { builtCells, gpuLabel, loadDetails, loadLostKernels } from "report/data.js";
import { h } from "report/dom.js";
import { countOf, naturally } from "report/format.js";
import { distinct, groupBy, sortedBy } from "report/lists.js";
import {
  bytesColumn,
  cellLink,
  controls,
  countColumn,
  explanation,
  link,
  namedCell,
  picker,
  tableSection,
  textColumn,
} from "report/parts.js";
import { parameter } from "report/state.js";
import { fates } from "report/views/coverage.js";

// One row for each kernel of each member, with the cells that lose it.
function lostRows(cells, lostOf) {
  const losers = groupBy(
    cells.flatMap((cell) => lostOf(cell).map((group) => ({ cell, group }))),
    (each) => each.group,
  );
  return [...losers].flatMap(([group, sightings]) => {
    const lostBy = distinct(sightings.map((each) => each.cell));
    return Object.entries(group.names_by_family).flatMap(([family, names]) =>
      names.map((name) => ({ name, family, sm: group.sm, member: group.member, group, lostBy })),
    );
  });
}

const smsOf = (rows) =>
  distinct(rows.map((row) => row.sm))
    .sort(naturally)
    .map(gpuLabel)
    .join(", ");

// `field` is "family" or "member"; a click narrows the view to one.
function summaryTable(field, title, rows, kept, key, more = []) {
  const name = ([first]) => first[field];
  const columns = [
    {
      title,
      style: field === "member" ? "symbol" : undefined,
      value: name,
      show: (own) => link("kernels", { ...kept, [field]: name(own) }, name(own)),
    },
    textColumn("GPU", smsOf),
    countColumn("Kernels", (own) => own.length),
    ...more,
  ];
  const groups = sortedBy([...groupBy(rows, key).values()], (own) => -own.length);
  return tableSection({
    id: `by-${field}`,
    title: `By ${title.toLowerCase()}`,
    columns,
    rows: groups,
    firstRows: 8,
  });
}

function kernelTable(rows, ofOneCell) {
  const losers = {
    title: "Lost by",
    value: (row) => row.lostBy.map((cell) => cell.label).join("; "),
    show: ({ lostBy }) =>
      lostBy.length === 1 ? cellLink(lostBy[0], "kernels") : countOf(lostBy.length, "cell"),
  };
  const columns = [
    textColumn("Kernel", (row) => row.name, "symbol"),
    textColumn("GPU", (row) => gpuLabel(row.sm)),
    textColumn("Family", (row) => row.family),
    textColumn("Archive member", (row) => row.member, "symbol"),
    textColumn("Archive", (row) => row.group.archive || row.group.library),
    ...(ofOneCell ? [] : [losers]),
  ];
  return tableSection({ id: "kernels", title: "Each lost kernel", columns, rows, firstRows: 25 });
}

function accountTable(libraries) {
  const rows = libraries.flatMap(({ library, mode, by_sm }) =>
    Object.keys(by_sm)
      .sort(naturally)
      .map((sm) => ({ library, mode, sm, ...by_sm[sm] })),
  );
  const columns = [
    textColumn("Library", (row) => row.library, "name"),
    textColumn("Link", (row) => row.mode),
    textColumn("GPU", (row) => gpuLabel(row.sm)),
    ...[["reference", "NVIDIA's"], ...fates].map(([field, title]) => countColumn(title, (row) => row[field])),
  ];
  return tableSection({ id: "account", title: "What became of every kernel", columns, rows });
}

export async function renderKernels() {
  const cell = parameter("cell") === undefined ? undefined : namedCell();
  if (cell && !cell.coverage) throw new RangeError(`The coverage of ${cell.label} was not measured.`);
  const all = lostRows(cell ? [cell] : builtCells, await loadLostKernels());
  const filters = Object.entries({ sm: "GPU", family: "Family", member: "Archive member" }).map(
    ([field, title]) => {
      const values = distinct(all.map((row) => row[field])).sort(naturally);
      return {
        field,
        ...picker(field, title, [
          ["", "all"],
          ...values.map((value) => [value, field === "sm" ? gpuLabel(value) : value]),
        ]),
      };
    },
  );
  const set = filters.filter(({ value }) => value !== "");
  const rows = all.filter((row) => set.every(({ field, value }) => row[field] === value));
  const kept = { cell: cell?.id, ...Object.fromEntries(set.map(({ field, value }) => [field, value])) };
  const memberKey = ({ group }) => [group.archive, group.member, group.member_bytes].join("\n");
  const summaries = h(
    "div.pair",
    summaryTable("family", "Family", rows, kept, (row) => row.family),
    summaryTable("member", "Archive member", rows, kept, memberKey, [
      bytesColumn("Size", ([first]) => first.group.member_bytes),
    ]),
  );
  const parts = [summaries, kernelTable(rows, cell !== undefined)];
  return [
    h("h2", cell ? [`${countOf(cell.lost, "kernel")} lost by `, cellLink(cell)] : "Every lost kernel"),
    all.length > 0 && controls(filters.map((each) => each.element)),
    all.length > 0 && rows.length === 0 && explanation("No lost kernel matches these choices."),
    // A link to one kernel shows it first.
    parameter("kernels.find") === undefined ? parts : parts.reverse(),
    cell && accountTable((await loadDetails())(cell).libraries),
  ];
}
