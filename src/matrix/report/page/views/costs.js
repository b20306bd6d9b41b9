// The first screen's chart when nothing was timed: what each version and each link mode costs.
import { core, isBuilt, valueOn, valuesOn } from "report/data.js";
import { h } from "report/dom.js";
import { countOf, formatByteChange, formatBytes, formatCount } from "report/format.js";
import { groupBy } from "report/lists.js";
import { explanation, link, measureName, muted, shortLabel, verdictText } from "report/parts.js";

const mostRows = 12;
const mostColumns = 5;
const longestBarRem = 5;

// The link modes stand side by side, or else the last axis that has few values.
function columnAxis(cells) {
  const fits = (axis) =>
    valuesOn(axis, cells).length <= mostColumns && cells.every((cell) => valueOn(cell, axis));
  const axes = core.axes.filter((axis) => valuesOn(axis, cells).length > 1);
  if (axes.length < 2 || cells.some((cell) => cell.label === cell.id)) return undefined;
  return ["link", ...axes.toReversed()].find((axis) => axes.includes(axis) && fits(axis));
}

function bar(each, first, longest, advice) {
  if (!each) return h("td", muted("not built"));
  const { cell, bytes, lost, obstacles } = each;
  const kind = lost > 0 ? "loses" : obstacles.length > 0 ? "ruled-out" : "fit";
  const size = each === first ? formatBytes(bytes) : formatByteChange(bytes - first.bytes);
  const title = `${cell.label}: ${formatBytes(bytes)}, ${verdictText(each, advice)}`;
  return h(
    `td.${kind}`,
    { title },
    link("cell", { cell: cell.id }, each === advice.ship && "★ ", size),
    lost > 0 && h("span.loss", ` ${formatCount(lost)} lost`),
    h("div.bar", { style: `width: ${(longestBarRem * bytes) / longest}rem` }),
  );
}

export function costs(advice) {
  const built = advice.assessed.filter(({ cell }) => isBuilt(cell));
  if (built.length === 0) return null;
  const cells = built.map((each) => each.cell);
  const across = columnAxis(cells);
  const down = core.axes.filter((axis) => axis !== across);
  const columns = across ? valuesOn(across, cells) : [undefined];
  const rows = [...groupBy(built, ({ cell }) => shortLabel(cell, down))];
  const longest = Math.max(1, ...built.map((each) => each.bytes));
  const row = ([name, group]) => {
    const own = columns.map((value) => group.find(({ cell }) => !across || valueOn(cell, across) === value));
    return h(
      "tr",
      h("th", { scope: "row" }, name),
      own.map((each) => bar(each, own.find(Boolean), longest, advice)),
    );
  };
  const headings = [down.join(" · "), ...columns.map((value) => value ?? "size")];
  const key = (kind, text) => h(`span.${kind}`, h("span.bar"), ` ${text}`);
  return h(
    "div.card",
    h("h3", `What each choice costs in ${measureName(advice.limits.measure)} size`),
    h(
      "p.legend",
      h("span", "★ smallest"),
      key("fit", "meets the limits"),
      key("ruled-out", "ruled out"),
      built.some((each) => each.lost > 0) && key("loses", "loses kernels"),
    ),
    h(
      "div.costs",
      h(
        "table",
        h(
          "thead",
          h(
            "tr",
            headings.map((text) => h("th", { scope: "col" }, text)),
          ),
        ),
        h("tbody", rows.slice(0, mostRows).map(row)),
      ),
    ),
    explanation(
      across &&
        `A row starts with a size; the figures after it are what another choice of ${across} adds or saves. `,
      rows.length > mostRows && `The table of builds has ${countOf(rows.length - mostRows, "more row")}.`,
    ),
  );
}
