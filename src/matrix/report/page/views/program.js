// What the user's program did in each cell. program_parts.cpp makes the tables.
import { core } from "report/data.js";
import { h } from "report/dom.js";
import { tableSection } from "report/parts.js";

export function programParts() {
  const columnOf = (heading, place) => ({
    title: heading.replace(/^>?(.)/, (_, first) => first.toUpperCase()),
    value: (row) => row[place],
    style: heading === "kernel" ? "symbol" : undefined,
  });
  const part = ({ title, headings, rows }, index) =>
    tableSection({ id: `program-${index}`, title, columns: headings.map(columnOf), rows });
  return (
    core.program && [h("p", "Each cell ran ", h("code", core.program), "."), core.program_parts.map(part)]
  );
}
