// What the suite says should hold between the cases of one cell: each statement once, with its cells folded away.
import { h } from "report/dom.js";
import { countOf } from "report/format.js";
import { groupBy, sortedBy } from "report/lists.js";
import { badge, cellColumn, cellLink, muted, prose, remedy, section } from "report/parts.js";
import { table } from "report/table.js";

// By a relation's `holds`, the gravest first.
const outcomes = new Map([
  [false, ["bad", "broken"]],
  [undefined, ["warn", "cannot tell"]],
  [true, ["plain", "holds"]],
]);
const gravity = (row) => [...outcomes.keys()].indexOf(row.holds);

const causes = (row) => row.causes.map((cause) => [h("p", muted(prose(cause.evidence))), remedy(cause)]);

function relationCard(rows, index) {
  const [worst] = rows;
  const tally = [...groupBy(rows, (row) => row.holds)].map(([holds, own]) => {
    const [tone, word] = outcomes.get(holds);
    return [" ", badge(tone, `${word} in ${countOf(own.length, "cell")}`)];
  });
  const columns = [
    cellColumn((row) => row.cell),
    {
      title: "Outcome",
      value: (row) => outcomes.get(row.holds)[1],
      show: (row) => badge(...outcomes.get(row.holds)),
    },
    {
      title: "Evidence",
      style: "prose",
      value: (row) => row.evidence,
      show: (row) => [row.evidence, causes(row)],
    },
  ];
  return h(
    "li.card",
    h("h4", worst.statement, tally),
    worst.holds !== true && [h("p", "In ", cellLink(worst.cell), ": ", worst.evidence), causes(worst)],
    h(
      "details",
      h("summary", "Each cell"),
      table({ id: `relation-${index + 1}`, title: worst.statement, columns, rows, firstRows: 12 }),
    ),
  );
}

export function relations(runs) {
  const rows = runs.flatMap((run) => run.relations.map((relation) => ({ cell: run.cell, ...relation })));
  const groups = [...groupBy(sortedBy(rows, gravity), (row) => row.statement).values()];
  return (
    groups.length > 0 &&
    section("What should hold between the cases of a cell", h("ul.stack", groups.map(relationCard)))
  );
}
