// The twin of recommendation.cpp, and of the rule for a time in check_times.cpp. Change both; the browser tests compare them.
import { cellNamed, core, gpuLabel, valueOn } from "report/data.js";
import { formatBytes, formatCount, listed, timePhrase } from "report/format.js";
import { distinct, groupBy, leastBy, sortedBy } from "report/lists.js";
import { pitfallsOf } from "report/pitfalls.js";

const negligible = 0.01;
const gravestFirst = Object.keys(core.obstacles);

const problems = core.problems.map(({ check, ...rest }) => ({ ...rest, ...check, kind: check.reason }));

const inOrder = (obstacles) => gravestFirst.filter((each) => obstacles.includes(each));
const isSlow = (obstacle) => obstacle === "too-slow" || obstacle === "slow-case";
const speedOn = (cell, gpu) => cell.speeds.find((speed) => speed.gpu === gpu);

function ranksBefore(a, b) {
  const [faultyA, faultyB] = [a, b].map(({ cell }) => cell.faults.length > 0);
  return faultyA === faultyB ? (a.speed.level_us ?? Infinity) < (b.speed.level_us ?? Infinity) : faultyB;
}

function referencesFor(chosen, gpus) {
  const best = new Map();
  for (const { gpu, anchor } of chosen.flatMap((cell) => cell.speeds)) {
    const reference = { cell: cellNamed(anchor), speed: speedOn(cellNamed(anchor), gpu) };
    if (reference.speed && (!best.has(gpu) || ranksBefore(reference, best.get(gpu))))
      best.set(gpu, reference);
  }
  const all = [...best].sort(([a], [b]) => (a < b ? -1 : 1));
  const onTarget = all.filter(([, { speed }]) => gpus.includes(speed.sm));
  return new Map(onTarget.length > 0 ? onTarget : all);
}

function obstaclesOf({ overall, at_most, slowest, case_at_most }, limits) {
  if (!overall) return ["not-timed"];
  const [most, mostForACase] = [limits.slowdown, limits.caseSlowdown].map(
    (limit) => (1 + limit) * (1 + 1e-12),
  );
  const over = [
    overall.verdict === "slower" && overall.ratio > most && "too-slow",
    slowest > mostForACase && "slow-case",
  ].filter(Boolean);
  return over.length > 0 || (at_most <= most && case_at_most <= mostForACase) ? over : ["noisy"];
}

function addTimes(result, limits, gpu, reference) {
  const { cell, obstacles, blamed } = result;
  const speed = speedOn(cell, gpu);
  if (!speed) {
    obstacles.push("not-timed");
    return;
  }
  let time = cell === reference ? { ratio: 1, low: 1, high: 1 } : undefined;
  for (const anchor of distinct([speed.anchor, reference.id]).filter((id) => id !== cell.id)) {
    // A very large report leaves out the comparisons that it did not open with.
    const pace = Object.hasOwn(speed.against, anchor) ? speed.against[anchor] : undefined;
    const found = pace ? obstaclesOf(pace, limits) : ["no-reference"];
    if (found.some(isSlow) && !blamed.has(gpu)) blamed.set(gpu, anchor);
    obstacles.push(...found);
    if (anchor === reference.id) time = pace?.overall;
  }
  if (time && (!result.time || time.ratio > result.time.ratio)) result.time = { gpu, ...time };
}

function assess(cell, limits, references, anyCoverage) {
  const obstacles = [...cell.faults];
  const bytes = limits.measure === "shipped" ? cell.shipped_bytes : cell.deflated_bytes;
  const result = { cell, bytes, lost: cell.lost, obstacles, blamed: new Map() };
  if (obstacles.includes("not-built")) return result;
  const everyGpu = limits.gpus.length === 0;
  const anyIsTarget = (gpus) => gpus.some((gpu) => limits.gpus.includes(gpu));
  if (cell.lost !== undefined && !everyGpu) {
    result.lost = cell.losses.reduce((lost, loss) => lost + (anyIsTarget(loss.gpus) ? loss.kernels : 0), 0);
  }
  if (result.lost > 0) obstacles.push("lost-kernels");
  if (cell.lost === undefined && anyCoverage) obstacles.push("no-coverage");
  if (everyGpu ? cell.narrowed : anyIsTarget(cell.gpus_without_code)) obstacles.push("no-code");
  if (bytes > limits.budget) obstacles.push("over-budget");
  if (references.size === 0 && cell.drops) obstacles.push("not-timed");
  for (const [gpu, reference] of references) addTimes(result, limits, gpu, reference.cell);
  const worthAWord = (each) => each !== "noisy" || !obstacles.some(isSlow);
  return { ...result, obstacles: inOrder(obstacles).filter(worthAWord) };
}

const bySize = (assessed, test) => sortedBy(assessed.filter(test), (each) => each.bytes);
const isSound = ({ cell }) => cell.faults.length === 0;
const isFit = ({ obstacles }) => obstacles.length === 0;
const lacking = (gpus, served) => gpus.filter((gpu) => !served.includes(gpu));
const newest = (gpus) => Number(gpus.at(-1).slice("sm_".length));

function ruleOutNarrow(assessed) {
  const kindOf = ({ cell }) => [`${cell.serves} ${cell.reach}`, cell];
  const alternatives = [...new Map(assessed.filter(isSound).map(kindOf)).values()];
  const narrow = assessed.filter(
    ({ cell: { serves, reach }, obstacles }) =>
      !obstacles.includes("not-built") &&
      alternatives.some(
        (other) =>
          other.reach >= reach &&
          lacking(other.serves, serves).length > 0 &&
          (lacking(serves, other.serves).length === 0 || newest(other.serves) > newest(serves)),
      ),
  );
  const otherwiseFit = bySize(narrow, isFit);
  for (const each of narrow) each.obstacles = inOrder([...each.obstacles, "no-code"]);
  return otherwiseFit;
}

function bestLinksOf(assessed) {
  if (!core.axes.includes("link")) return [];
  const versionsOf = ({ cell }) =>
    core.axes
      .filter((axis) => axis !== "link" && valueOn(cell, axis) !== undefined)
      .map((axis) => `${axis} ${valueOn(cell, axis)}`)
      .join(", ");
  const groups = groupBy(
    assessed.filter((each) => isFit(each) && valueOn(each.cell, "link") !== undefined),
    versionsOf,
  );
  const best = [...groups].map(([versions, group]) => {
    const { cell, bytes } = leastBy(group, (each) => each.bytes);
    return { versions, link: valueOn(cell, "link"), id: cell.id, bytes };
  });
  return best.length > 1 ? best : [];
}

function fastestOf(fit) {
  const best = leastBy(fit, ({ time }) => time.ratio).time;
  return fit.find(({ time }) => time.low <= best.high || time.ratio <= best.ratio * (1 + negligible));
}

function frontierOf(assessed, timed) {
  const isPlaced = (each) =>
    timed ? each.time && !each.obstacles.includes("not-timed") : each.lost !== undefined;
  const cost = (each) => (timed ? each.time.ratio : each.lost);
  const margin = timed ? 1 + negligible : 1;
  const frontier = [];
  for (const each of bySize(sortedBy(assessed.filter(isPlaced), cost), isSound)) {
    if (frontier.length === 0 || cost(each) * margin < cost(frontier.at(-1))) frontier.push(each);
  }
  return frontier;
}

export const obstaclesPhrase = ({ obstacles }) => listed(obstacles.map((each) => core.obstacles[each]));

function nearMisses(assessed, limits) {
  const sentences = [];
  const [tooBig] = bySize(
    assessed,
    ({ obstacles }) => obstacles.length === 1 && obstacles[0] === "over-budget",
  );
  if (tooBig) {
    const size = `${formatBytes(tooBig.bytes)} ${limits.measure === "shipped" ? "shipped" : "compressed"}`;
    const excess = `${formatBytes(tooBig.bytes - limits.budget)} over the budget`;
    sentences.push(
      `The smallest build that meets the other limits is ${tooBig.cell.label}: ${size}, ${excess}.`,
    );
  }
  const fitting = bySize(assessed, (each) => isSound(each) && !each.obstacles.includes("over-budget"));
  if (fitting.length > 0) {
    const nearest = leastBy(fitting, (each) => each.obstacles.length);
    const within = limits.budget < Infinity ? " within the budget" : "";
    sentences.push(`The nearest${within} is ${nearest.cell.label}: ${obstaclesPhrase(nearest)}.`);
  }
  return sentences.length > 0 ? sentences : ["Every build is ruled out; the list of cells says why."];
}

function groundsOfChoice(count, bySpeed) {
  if (count === 1) return "It is the only build that meets the limits.";
  const builds = `the ${formatCount(count)} builds that meet the limits`;
  return bySpeed ? `Of ${builds}, none is measurably faster.` : `It is the smallest of ${builds}.`;
}

const sizeIn = (measure, bytes) => formatBytes(bytes) + (measure === "deflated" ? " compressed" : "");

function runnerUp(ship, [smallest, next], measure) {
  if (smallest !== ship) {
    const saving = sizeIn(measure, ship.bytes - smallest.bytes);
    return `The smallest (${smallest.cell.label}) would save ${saving}, and ${timePhrase(smallest.time.ratio / ship.time.ratio)}.`;
  }
  const gap = next.bytes === ship.bytes ? "is as large" : `adds ${sizeIn(measure, next.bytes - ship.bytes)}`;
  return `The next smallest (${next.cell.label}) ${gap}.`;
}

function choose(assessed, limits, references) {
  const fit = bySize(assessed, isFit);
  if (fit.length === 0)
    return { headline: "No build meets the limits", reasons: nearMisses(assessed, limits) };
  const bySpeed = (limits.budget < Infinity || core.program !== undefined) && references.size > 0;
  const ship = bySpeed ? fastestOf(fit) : fit[0];
  const { cell, time } = ship;
  const reasons = [groundsOfChoice(fit.length, bySpeed), ...cell.facts];
  if (cell.lost > 0) reasons.push("No target GPU would run the kernels that it loses.");
  if (time) {
    const [reference, speed] = [references.get(time.gpu).cell, speedOn(cell, time.gpu)];
    const against = `Compared with the fastest baseline (${reference.label}) on ${time.gpu}`;
    if (speed.anchor !== reference.id) reasons.push(`${against}, it ${timePhrase(time.ratio)}.`);
    if (limits.gpus.length > 0 && !limits.gpus.includes(speed.sm)) reasons.push("No target GPU was timed.");
  }
  if (fit.length > 1) reasons.push(runnerUp(ship, fit, limits.measure));
  const verb = cell.id === core.current ? "Keep" : "Ship";
  return { ship, headline: `${time ? verb : "Smallest, but not timed:"} ${cell.label}`, reasons };
}

function relevant(assessments) {
  return problems.filter(({ kind, cell, gpu, reference }) =>
    kind === "too-slow"
      ? assessments.get(cell)?.blamed.get(gpu) === reference
      : assessments.get(cell)?.obstacles.includes(kind),
  );
}

const isChosen = (cell, only) => [...only].every(([axis, values]) => values.includes(valueOn(cell, axis)));

function decide(cells, limits) {
  const chosen = cells.filter((cell) => isChosen(cell, limits.only));
  const references = referencesFor(chosen, limits.gpus);
  const anyCoverage = cells.some((cell) => cell.lost !== undefined);
  const assessed = chosen.map((cell) => assess(cell, limits, references, anyCoverage));
  const bestLinks = references.size === 0 ? bestLinksOf(assessed) : [];
  const [narrow] = limits.gpus.length === 0 ? ruleOutNarrow(assessed) : [];
  const assessments = new Map(assessed.map((each) => [each.cell.id, each]));
  const { ship, headline, reasons } = choose(assessed, limits, references);
  const unserved = ship && narrow ? lacking(ship.cell.serves, narrow.cell.serves) : [];
  if (unserved.length > 0 && narrow.bytes < ship.bytes) {
    const saving = `You would save ${sizeIn(limits.measure, ship.bytes - narrow.bytes)} with ${narrow.cell.label}`;
    reasons.push(
      `${saving}, but it has no code for ${listed(unserved.map(gpuLabel))}. Name your GPUs if you do not need that.`,
    );
  }
  const today = assessments.get(core.current);
  if (today && !isFit(today))
    reasons.push(
      `What you ship today (${today.cell.label}) does not meet the limits: ${obstaclesPhrase(today)}.`,
    );
  return {
    ship,
    headline,
    reasons,
    limits,
    assessed,
    assessments,
    references,
    bestLinks,
    frontier: frontierOf(assessed, references.size > 0),
    avoid: pitfallsOf(relevant(assessments)),
    each: [],
  };
}

export function recommend(cells, limits) {
  const all = decide(cells, limits);
  const axes = core.ship_each ?? [];
  const groups = groupBy(
    cells.filter(
      (cell) => isChosen(cell, limits.only) && axes.every((axis) => valueOn(cell, axis) !== undefined),
    ),
    (cell) => axes.map((axis) => `${axis} ${valueOn(cell, axis)}`).join(", "),
  );
  if (groups.size < 2) return all;
  const each = [...groups].map(([values, [cell]]) => {
    const only = new Map([...limits.only, ...axes.map((axis) => [axis, [valueOn(cell, axis)]])]);
    return { values, ...decide(cells, { ...limits, only }) };
  });
  const assessments = new Map([...all.assessments, ...each.flatMap((part) => [...part.assessments])]);
  const without = each.filter((part) => !part.ship).map((part) => part.values);
  return {
    ...all,
    ship: undefined,
    headline:
      without.length === 0
        ? `A build for each ${listed(axes)}`
        : `No build meets the limits for ${listed(without)}`,
    reasons: each.map((part) => `For ${part.values}: ${part.headline}. ${part.reasons[0]}`),
    assessed: [...assessments.values()],
    assessments,
    bestLinks: [],
    frontier: each.flatMap((part) => part.frontier),
    avoid: each.flatMap((part) => part.avoid),
    each,
  };
}
