// A table that sorts, filters and exports, and keeps its order and filter in the address.
//
// A column has a `title` and a `value(row)`: the text or number that is sorted, searched and exported, or
// undefined for what was not measured. Optional: `show(row)` for what is displayed instead, `heading` likewise
// for the title, `numeric`, `unit` for the CSV's header, `style` (a class), and `exportOnly`.
import { fill, h } from "report/dom.js";
import { formatCount, naturally } from "report/format.js";
import { parameter, remember } from "report/state.js";

const pageSize = 100;
// A table as short as this is read at a glance.
const fewRows = 6;

// Text that a spreadsheet would run as a formula gets a leading apostrophe, as in exports.cpp.
function csvField(value) {
  if (typeof value !== "string") return String(value ?? "");
  return `"${/^ *[=+\-@\t\r\n]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function download(name, columns, rows) {
  const header = columns.map(({ title, unit }) => (unit ? `${title} (${unit})` : title));
  const lines = [header, ...rows.map((row) => columns.map((column) => column.value(row)))];
  // Without the byte order mark, Excel does not read UTF-8.
  const text = `\uFEFF${lines.map((fields) => `${fields.map(csvField).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  h("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// What was not measured comes last in either direction.
function sorted(rows, column, direction) {
  const keyed = rows.map((row) => ({ row, key: column.value(row) ?? null }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (typeof a === "number" && typeof b === "number" ? a - b : naturally(a, b));
  });
  return keyed.map(({ row }) => row);
}

function searcher(columns, rows) {
  const textual = columns.filter((column) => !column.numeric);
  let texts;
  return (query) => {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0) return rows;
    texts ??= rows.map((row) =>
      textual
        .map((column) => column.value(row) ?? "")
        .join("\n")
        .toLowerCase(),
    );
    return rows.filter((_, i) => words.every((word) => texts[i].includes(word)));
  };
}

const classesOf = (column) =>
  [column.numeric && "numeric", column.style].filter(Boolean).join(" ") || undefined;

function headingCell(column, onclick) {
  return h(
    "th",
    { scope: "col", class: classesOf(column) },
    h("button", { type: "button", onclick }, column.heading ?? column.title),
  );
}

function bodyRow(columns, row) {
  const content = (column) => (column.show ?? column.value)(row);
  return h(
    "tr",
    columns.map((column) => h("td", { class: classesOf(column) }, content(column))),
  );
}

// `id` names the table in the address and its CSV file, and `title` for a screen reader.
export function table({ id, title, columns, rows, firstRows = pageSize }) {
  const visible = columns.filter((column) => !column.exportOnly);
  const search = searcher(columns, rows);
  const [body, count] = [h("tbody"), h("span.muted", { role: "status" })];
  const headings = visible.map((column) => headingCell(column, () => sortBy(column)));
  const more = h(
    "button.more",
    { type: "button", onclick: () => showUpTo(body.rows.length + 5 * pageSize) },
    "Show more",
  );
  const filter = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search ${title}`,
    value: parameter(`${id}.find`),
    oninput: () => change({ [`${id}.find`]: filter.value || undefined }),
  });
  let matching;

  function showUpTo(limit) {
    body.append(...matching.slice(body.rows.length, limit).map((row) => bodyRow(visible, row)));
    more.hidden = body.rows.length === matching.length;
    const total = formatCount(rows.length);
    const found = matching.length === rows.length ? total : `${formatCount(matching.length)} of ${total}`;
    const shown = more.hidden ? "" : `, ${formatCount(body.rows.length)} shown`;
    fill(count, `${found} ${rows.length === 1 ? "row" : "rows"}${shown}`);
  }

  function draw() {
    const column = visible.find((each) => each.title === parameter(`${id}.sort`));
    const falling = parameter(`${id}.order`) === "descending";
    visible.forEach((each, i) => {
      headings[i].ariaSort = each !== column ? null : falling ? "descending" : "ascending";
    });
    matching = search(filter.value);
    if (column) matching = sorted(matching, column, falling ? -1 : 1);
    fill(body);
    showUpTo(firstRows);
  }

  function change(changes) {
    remember(changes);
    draw();
  }

  function sortBy(column) {
    const rising = parameter(`${id}.sort`) === column.title && parameter(`${id}.order`) === undefined;
    change({ [`${id}.sort`]: column.title, [`${id}.order`]: rising ? "descending" : undefined });
  }

  draw();
  const exporter = h(
    "button",
    { type: "button", onclick: () => download(id, columns, matching) },
    "Export CSV",
  );
  return h(
    "div.table",
    { id: `table-${id}` },
    h("div.toolbar", (rows.length > fewRows || filter.value !== "") && filter, count, exporter),
    h(
      "div.scroller",
      { tabindex: 0, role: "group", "aria-label": title },
      h("table", h("thead", h("tr", headings)), body),
    ),
    more,
  );
}
