// The first screen: what to ship and what to avoid, under the reader's limits.
import { baselineOf, cellNamed, core, isBuilt } from "report/data.js";
import { fill, h } from "report/dom.js";
import {
  formatByteChange,
  formatBytes,
  formatCount,
  formatInterval,
  formatRatio,
  shortened,
} from "report/format.js";
import { currentAdvice } from "report/limits.js";
import { sortedBy } from "report/lists.js";
import {
  badge,
  bytesColumn,
  cellColumn,
  changeColumn,
  countColumn,
  explanation,
  figure,
  link,
  measureName,
  muted,
  ratioColumns,
  section,
  tableSection,
  textColumn,
  verdictBadge,
  verdictText,
} from "report/parts.js";
import { costs } from "report/views/costs.js";
import { limitsForm } from "report/views/limits_form.js";
import { programParts } from "report/views/program.js";
import { tradeOff } from "report/views/trade_off.js";

const pitfallsInView = 3;
const gapsInView = 3;

const increaseOf = ({ size }, measure) =>
  measure === "shipped" ? size.increase_bytes : size.deflated_increase_bytes;
const isReference = ({ cell, time }, advice) =>
  [advice, ...advice.each].some(({ references }) => references.get(time?.gpu)?.cell === cell);

function keyFigures(advice) {
  const { cell, bytes, lost, time } = advice.ship;
  const { measure } = advice.limits;
  const today = cellNamed(core.current);
  const [increase, against] =
    today && isBuilt(today)
      ? [bytes - today[`${measure}_bytes`], "against what you ship"]
      : [baselineOf(cell) && increaseOf(cell, measure), "against baseline"];

  return h(
    "div.figures",
    figure(formatBytes(bytes), measureName(measure)),
    increase !== undefined && figure(formatByteChange(increase), against),
    lost !== undefined &&
      figure(formatCount(lost), lost === cell.lost ? "kernels lost" : "lost on the target GPUs"),
    time && !isReference(advice.ship, advice) && figure(formatRatio(time.ratio), "time"),
  );
}

function recommendation(advice) {
  return h(
    `div.card.verdict.${advice.ship?.time ? "good" : "warn"}`,
    h("h2", { id: "headline" }, advice.headline),
    advice.ship && keyFigures(advice),
    h(
      "ul",
      { id: "reasons" },
      advice.reasons.map((reason) => h("li", reason)),
    ),
    advice.ship && link("cell", { cell: advice.ship.cell.id }, "How it was built, and how to build it again"),
  );
}

function evidenceLink(pitfall) {
  const [cell] = pitfall.cells;
  if (pitfall.case_name)
    return link("case", { cell, gpu: pitfall.gpu, case: pitfall.case_name }, "See the case");
  if (pitfall.gpu) return link("speed", { gpu: pitfall.gpu }, "See the cases");

  if (pitfall.kinds[0] === "lost-kernels") return link("kernels", { cell }, "See the kernels");
  return link("cell", { cell }, "See the finding");
}

function pitfalls(advice) {
  const items = advice.avoid.map((pitfall) =>
    h(
      "li.card",
      h(
        "h4",
        h("span.subject", pitfall.subject),
        pitfall.kinds.map((kind) => [" ", badge("bad", core.obstacles[kind])]),
      ),
      h("p", pitfall.problem),
      h("p", muted(pitfall.way_out), " ", evidenceLink(pitfall)),
    ),
  );
  if (items.length === 0) return null;
  const rest = items.splice(pitfallsInView);
  return section(
    "Avoid",
    h("ul.pitfalls", items),
    rest.length > 0 &&
      h("details", h("summary", `${formatCount(rest.length)} more to avoid`), h("ul.pitfalls", rest)),
  );
}

function bestLinks({ bestLinks: rows }) {
  const columns = [
    textColumn("Versions", (row) => row.versions),
    { title: "Link", value: (row) => row.link, show: (row) => link("cell", { cell: row.id }, row.link) },
    bytesColumn("Size", (row) => row.bytes),
  ];
  return (
    rows.length > 0 &&
    tableSection({ id: "links", title: "The best link for each pair of versions", columns, rows })
  );
}

function builds(advice) {
  const built = sortedBy(
    advice.assessed.filter(({ cell }) => isBuilt(cell)),
    (each) => each.bytes,
  );
  const showTime = (each) => {
    if (!each.time) return muted("not measured");
    return isReference(each, advice)
      ? muted("reference")
      : link("speed", { gpu: each.time.gpu }, formatInterval(each.time));
  };
  const lost = countColumn("Lost kernels", (each) => each.lost);
  const showLost = (each) =>
    each.lost > 0 ? link("kernels", { cell: each.cell.id }, lost.show(each)) : lost.show(each);
  const change = changeColumn(
    "Against baseline",
    ({ cell }) => increaseOf(cell, advice.limits.measure),
    "no baseline",
  );
  const columns = [
    cellColumn((each) => each.cell),
    {
      title: "Verdict",
      value: (each) => verdictText(each, advice),
      show: (each) => verdictBadge(each, advice),
    },
    bytesColumn("Shipped", ({ cell }) => cell.shipped_bytes),
    bytesColumn("Compressed", ({ cell }) => cell.deflated_bytes),
    {
      ...change,
      show: (each) => (each.cell.baseline === each.cell.id ? muted("baseline") : change.show(each)),
    },
    built.some((each) => each.lost !== undefined) ? { ...lost, show: showLost } : [],
    advice.references.size > 0 ? ratioColumns("Time against reference", (each) => each.time, showTime) : [],
  ].flat();
  return tableSection({ id: "builds", title: "Every build, smallest first", columns, rows: built });
}

// What the decision does not rest on. Failures come first, and then what affects the most cells.
function gaps() {
  const all = sortedBy(
    core.notes.filter((note) => note.kind !== "warning"),
    (note) => (note.topic === "failed" ? -Infinity : -note.cells.length),
  );
  const item = ({ topic, kind, subject, text }) =>
    h(
      "li",
      badge(
        topic === "failed" ? "bad" : "warn",
        kind === "status" && topic !== "failed" ? "not built" : topic,
      ),
      ` ${subject}: `,
      muted(shortened(text.split(/\n|; /)[0], 160)),
    );
  const more = all.length - gapsInView;
  return (
    all.length > 0 &&
    h(
      "div.card.area-gaps",
      h("ul", all.slice(0, gapsInView).map(item)),
      link("matrix", {}, more > 0 ? `${formatCount(more)} more, and what to do` : "Details, and what to do"),
    )
  );
}

export function renderDecision() {
  const [verdict, plot, avoid, rest] = ["verdict", "plot", "avoid", "rest"].map((area) =>
    h(`div.area-${area}`),
  );
  verdict.ariaLive = "polite";
  const update = () => {
    const advice = currentAdvice();
    fill(verdict, recommendation(advice));
    fill(plot, advice.references.size > 0 ? tradeOff(advice) : costs(advice));
    fill(avoid, pitfalls(advice));
    fill(
      rest,
      programParts(),
      bestLinks(advice),
      builds(advice),
      core.notices.map((notice) => explanation(badge("warn", "notice"), " ", notice)),
    );
  };
  update();
  return h("div.decision", gaps(), limitsForm(update), verdict, plot, avoid, rest);
}
