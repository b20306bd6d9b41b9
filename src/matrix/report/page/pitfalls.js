// The twin of pitfalls.cpp. Change both; the browser tests compare them.
import { cellNamed, core, valueOn } from "report/data.js";
import { countOf, formatByteChange } from "report/format.js";
import { groupBy, sortedBy } from "report/lists.js";

function waysToKeepKernels(group) {
  const costs = groupBy(
    group.flatMap((each) => Object.entries(each.keepers)),
    ([choice]) => choice,
  );
  const ways = [...costs.keys()].sort().map((choice) => {
    const bytes = costs.get(choice).map(([, each]) => each);
    const [least, most] = [Math.min(...bytes), Math.max(...bytes)].map(formatByteChange);
    return { cost: Math.max(...bytes), text: `${choice} (${least === most ? "" : "at most "}${most})` };
  });
  const cheapest = sortedBy(ways, (way) => way.cost).slice(0, 3);
  if (cheapest.length === 0) return "";
  const texts = cheapest.map(({ text }) => text);
  return `To keep the kernels, choose ${[texts.slice(0, -1).join("; "), texts.at(-1)].filter(Boolean).join(" or ")}.`;
}

const causeAndRemedy = ({ kind, cause, remedy }) =>
  [cause && (kind === "unknown" ? cause : `Cause: ${cause}`), remedy && `Remedy: ${remedy}`]
    .filter(Boolean)
    .join(" ");

function subjectOf(cells) {
  const [first] = cells;
  if (cells.length === 1) return first.label;
  const isShared = (axis) =>
    valueOn(first, axis) !== undefined && cells.every((cell) => valueOn(cell, axis) === valueOn(first, axis));
  const phrase = core.axes
    .filter(isShared)
    .map((axis) => `${axis} ${valueOn(first, axis)}`)
    .join(", ");
  const builds = countOf(cells.length, "build");
  return phrase === "" ? builds : `${phrase} (${builds})`;
}

function entriesOf(problems) {
  const said = [...groupBy(problems, ({ kind, cell }) => `${kind} ${cell}`).values()].map(([worst]) => worst);
  const byCell = groupBy(said, (each) => each.cell);
  const keysOf = ({ cell }) => JSON.stringify(byCell.get(cell).map(({ kind, key }) => [kind, key]));
  return [...groupBy(said, keysOf).values()].map((entry) => [
    ...groupBy(entry, (each) => each.kind).values(),
  ]);
}

export function pitfallsOf(problems) {
  return entriesOf(problems).map((groups) => {
    const [[{ problem, gpu, case_name }]] = groups;
    const cells = groups[0].map((each) => each.cell);
    const summaries = groups.flatMap(([worst, ...rest]) => [
      worst.problem.summary,
      worst.kind === "too-slow" && rest.length > 0 && "That is the slowest of these builds.",
    ]);
    const losses = groups.find(([worst]) => worst.kind === "lost-kernels");
    return {
      kinds: groups.map(([worst]) => worst.kind),
      cells,
      subject: subjectOf(cells.map(cellNamed)),
      problem: summaries.filter(Boolean).join(" "),
      way_out: [causeAndRemedy(problem), losses && waysToKeepKernels(losses)].filter(Boolean).join(" "),
      gpu,
      case_name,
    };
  });
}
