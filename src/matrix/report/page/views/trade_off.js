// The first screen's chart: size against time.
import { axis, chart, colours, legend, plain } from "report/charts.js";
import { core, isBuilt } from "report/data.js";
import { h } from "report/dom.js";
import { countOf, formatBytes, formatInterval, listed, shortened } from "report/format.js";
import { boxAround, placeLabels } from "report/labels.js";
import { distinct, groupBy } from "report/lists.js";
import { explanation, measureName, shortLabel, verdictText } from "report/parts.js";
import { linkTo } from "report/state.js";

const height = 310;
const margin = { l: 74, r: 12, t: 8, b: 44, autoexpand: false };
const fewPoints = 12;

const megabytes = (each) => each.bytes / 1e6;
const percent = (ratio) => (ratio - 1) * 100;

function timeScale(advice) {
  const gpusByCell = groupBy(advice.references.keys(), (gpu) => advice.references.get(gpu).cell);
  const against = listed([...gpusByCell].map(([cell, gpus]) => `${cell.label} on ${listed(gpus)}`));
  const worst = advice.references.size > 1 ? " Each build stands at its worst GPU." : "";
  return {
    title: "Time over the suite",
    ticks: { tickformat: "+~r", ticksuffix: "%", labelalias: { "+0%": "0%" } },
    y: ({ time }) => time && percent(time.ratio),
    ends: ({ time }) => [percent(time.low), percent(time.high)],
    text: ({ time }) => `time ${formatInterval(time)}`,
    limit: percent(1 + advice.limits.slowdown),
    caption: `Times are compared with ${against}. Bars are ${core.confidence} intervals.${worst}`,
  };
}

function padded(values, share, leastSpan) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = Math.max(high - low, leastSpan) * share;
  return [low - room, high + room];
}

const kinds = [
  { name: "ruled out", glyph: "✖", marker: { symbol: "x", size: 9, color: colours.red } },
  { name: "meets the limits", glyph: "●", marker: { size: 10, color: colours.blue } },
  { name: "ship", glyph: "★", marker: { symbol: "star", size: 17, color: colours.green } },
];

function pointTraces(points, scale, advice) {
  const kindOf = (each) => (each.obstacles.length > 0 ? "ruled out" : verdictText(each, advice));
  const hover = (each) =>
    [each.cell.label, `${formatBytes(each.bytes)}, ${scale.text(each)}`, verdictText(each, advice)]
      .map(plain)
      .join("<br>");
  return kinds.map(({ name, marker }) => {
    const own = points.filter((each) => kindOf(each) === name);
    return {
      name,
      marker,
      mode: "markers",
      x: own.map(megabytes),
      y: own.map(scale.y),
      error_y: {
        array: own.map((each) => scale.ends(each)[1] - scale.y(each)),
        arrayminus: own.map((each) => scale.y(each) - scale.ends(each)[0]),
        color: marker.color,
        thickness: 1,
        width: 3,
      },
      customdata: own.map(({ cell }) => linkTo("cell", { cell: cell.id })),
      hovertext: own.map(hover),
      hoverinfo: "text",
    };
  });
}

// A crowded chart names only the choice, the frontier and one build of each pitfall.
function worthNaming(points, advice) {
  const avoided = advice.avoid.slice(0, 5).map((pitfall) => advice.assessments.get(pitfall.cells[0]));
  const wanted = [advice.ship, ...advice.frontier, ...avoided, ...(points.length > fewPoints ? [] : points)];
  return distinct(wanted).filter((each) => points.includes(each));
}

function annotations(points, scale, advice, { xRange, yRange, width }) {
  const [across, down] = [width - margin.l - margin.r, height - margin.t - margin.b];
  const share = (value, [low, high]) => (value - low) / (high - low);
  const row = (y) => (1 - share(y, yRange)) * down;
  const pixel = (each) => [share(megabytes(each), xRange) * across, row(scale.y(each))];
  const steps = advice.frontier.map(pixel);
  const obstacles = [
    points.map((each) => boxAround(pixel(each), 5, 5)),
    steps.slice(1).flatMap(([right, bottom], i) => {
      const [left, top] = steps[i];
      return [
        { left, right, top, bottom: top },
        { left: right, right, top, bottom },
      ];
    }),
    [boxAround([0, row(scale.limit)], across, 0), boxAround([across, row(scale.limit) - 8], 60, 8)],
  ];
  const labels = worthNaming(points, advice).map((each) => ({
    each,
    text: shortened(
      shortLabel(each.cell).replaceAll(/[^\s]{17,}/g, (value) => shortened(value, 12)),
      44,
    ),
    at: pixel(each),
  }));
  const leader = { arrowhead: 0, arrowwidth: 0.7, arrowcolor: colours.grey, standoff: 6, borderpad: 0 };
  return placeLabels(labels, obstacles.flat(), [across, down]).map(({ each, text, offset: [ax, ay] }) => {
    const font = { size: 11, weight: each === advice.ship ? 700 : 400 };
    return { x: megabytes(each), y: scale.y(each), text: plain(text), ax, ay, font, ...leader };
  });
}

function limitLine(text, place) {
  const line = { color: colours.orange, width: 1.5, dash: "dash" };
  return {
    type: "line",
    layer: "below",
    line,
    label: { text, textposition: "end", font: { size: 11 } },
    ...place,
  };
}

function figure(points, scale, advice, width) {
  const budget = advice.limits.budget / 1e6;
  const sizes = points.map(megabytes);
  const showsBudget = budget < 2 * Math.max(...sizes);
  const xRange = padded(showsBudget ? [...sizes, budget] : sizes, 0.08, Math.max(...sizes) / 10);
  const yRange = padded([0, scale.limit, ...points.flatMap(scale.ends)], 0.18, 1);
  const frontier = {
    mode: "lines",
    line: { shape: "hv", color: colours.grey, width: 1.5 },
    x: advice.frontier.map(megabytes),
    y: advice.frontier.map(scale.y),
    hoverinfo: "skip",
  };
  const shapes = [
    showsBudget && limitLine("budget", { x0: budget, x1: budget, yref: "paper", y0: 0, y1: 1 }),
    limitLine("your limit", { y0: scale.limit, y1: scale.limit, xref: "paper", x0: 0, x1: 1 }),
  ];
  return {
    traces: [frontier, ...pointTraces(points, scale, advice)],
    layout: {
      margin,
      xaxis: axis(`MB, ${measureName(advice.limits.measure)}`, { range: xRange, tickformat: ",~r" }),
      yaxis: axis(scale.title, { range: yRange, ...scale.ticks }),
      shapes: shapes.filter(Boolean),
      annotations: annotations(points, scale, advice, { xRange, yRange, width }),
    },
  };
}

export function tradeOff(advice) {
  const scale = timeScale(advice);
  const built = advice.assessed.filter(({ cell }) => isBuilt(cell));
  const points = built.filter((each) => scale.y(each) !== undefined);
  if (points.length === 0) return null;
  const title = "Size against time";
  const absent = built.length - points.length;
  return h(
    "div.card",
    h("h3", title),
    legend([
      ...kinds.map(({ name, glyph, marker }) => [name, marker.color, glyph]).reverse(),
      ...(advice.frontier.length > 1 ? [["nothing is both smaller and faster", colours.grey, "━"]] : []),
    ]),
    chart(`${title}. The table of builds has the same figures.`, height, (width) =>
      figure(points, scale, advice, width),
    ),
    explanation(
      "Lower left is better. ",
      scale.caption,
      absent > 0 && ` Not timed, so not shown: ${countOf(absent, "build")}.`,
    ),
  );
}
