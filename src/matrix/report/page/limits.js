// The reader's limits: those in the address, else those that the page was written with.
import { cells, core, valuesOn } from "report/data.js";
import { recommend } from "report/recommend.js";
import { parameter, parameters } from "report/state.js";

const units = [
  ["GiB", 2 ** 30],
  ["GB", 1e9],
  ["MB", 1e6],
  ["MiB", 2 ** 20],
  ["kB", 1e3],
  ["KiB", 2 ** 10],
  ["B", 1],
];

// Each parser gives NaN for text that it cannot read. No budget is Infinity.
export function parseBudget(typed) {
  const text = typed.trim().toLowerCase();
  if (text === "") return Infinity;
  const [, digits, unit] = text.match(/^([1-9]\d{0,2}(?:,\d{3})+|\d*\.?\d+)\s?([a-z]+)$/) ?? [];
  const size = units.find(([name]) => name.toLowerCase() === unit)?.[1];
  return Math.round(Number(digits?.replaceAll(",", "")) * size);
}

export const parsePercent = (typed) => Number(typed.match(/^\s*(\d*\.?\d+)\s?%?\s*$/)?.[1]) / 100;

// Exact, so that it reads back as the same number.
export function budgetText(bytes) {
  if (bytes === Infinity) return "";
  const [name, size] = units.find(([, each]) => bytes % each === 0);
  return `${bytes / size} ${name}`;
}

export const percentText = (fraction) => String(Number((fraction * 100).toPrecision(12)));

function number(name, parse, otherwise) {
  const value = parameter(name) === undefined ? Number.NaN : parse(parameter(name));
  return Number.isNaN(value) ? otherwise : value;
}

// One empty value in the address stands for an empty list.
function list(name, offered, otherwise) {
  return parameter(name) === undefined
    ? otherwise
    : offered.filter((each) => parameters(name).includes(each));
}

export function currentLimits() {
  const written = core.limits;
  const writtenOnly = new Map(Object.entries(written.only));
  const only = core.axes.map((axis) => [
    axis,
    list(`only.${axis}`, valuesOn(axis), writtenOnly.get(axis) ?? []),
  ]);
  return {
    budget: number("budget", parseBudget, written.budget_bytes ?? Infinity),
    measure: ["shipped", "deflated"].find((each) => each === parameter("measure")) ?? written.measure,
    slowdown: number("slowdown", parsePercent, written.slowdown),
    caseSlowdown: number("case-slowdown", parsePercent, written.case_slowdown),
    gpus: list("targets", core.offered_gpus, written.gpus),
    only: new Map(only.filter(([, values]) => values.length > 0)),
  };
}

export const currentAdvice = () => recommend(cells, currentLimits());
