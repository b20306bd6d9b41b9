// Reads the blocks that page_data.cpp wrote into the page. Each is unpacked when it is first asked for.
import { distinct } from "report/lists.js";

const element = (name) => document.getElementById(`block-${name}`);
export const hasBlock = (name) => element(name) !== null;

export function unpacked(name) {
  const text = atob(element(name).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const blocks = new Map();
export function block(name) {
  if (!blocks.has(name)) blocks.set(name, unpacked(name).json());
  return blocks.get(name);
}

export const core = await block("core");

// Each cell of results.json without its bulky fields, joined with its Candidate (candidate.hpp).
export const cells = core.cells.map((cell, index) => ({ ...cell, ...core.candidates[index], index }));
export const isBuilt = (cell) => !cell.faults.includes("not-built");
export const builtCells = cells.filter(isBuilt);

const byId = new Map(cells.map((cell) => [cell.id, cell]));
export const cellNamed = (id) => byId.get(id);

// Undefined for a baseline itself, and where the baseline was not built.
export function baselineOf(cell) {
  const baseline = byId.get(cell.baseline);
  return baseline && baseline !== cell && isBuilt(baseline) ? baseline : undefined;
}

// "H100 (sm_90)". A name that is no architecture stays as it is.
export const gpuLabel = (sm) => (Object.hasOwn(core.gpu_labels, sm) ? core.gpu_labels[sm] : sm);

export const valueOn = (cell, axis) => (Object.hasOwn(cell.axes, axis) ? cell.axes[axis] : undefined);
export const valuesOn = (axis, among = cells) =>
  distinct(among.map((cell) => valueOn(cell, axis))).filter((value) => value !== undefined);

export const runOn = (cell, gpu) => cell.timings.find((run) => run.gpu.name === gpu);
export const gpusWith = (test) =>
  distinct(builtCells.flatMap((cell) => cell.timings.filter(test).map((run) => run.gpu.name)));

// Each of the functions below unpacks a block, and gives a function that looks things up in it.

export async function loadDetails() {
  const { cells: entries, pool } = await block("details");
  const pooled = (places) => places.map((place) => pool[place]);
  return (cell) => {
    const { files, libraries, findings, packages, provenance, runs } = entries[cell.index];
    return {
      files: pooled(files),
      libraries: pooled(libraries),
      findings: pooled(findings),
      provenance: { ...provenance, packages: pooled(packages) },
      runs: runs.map((run, i) => ({
        ...cell.timings[i],
        models: run.models,
        relations: pooled(run.relations),
        loaded_libraries: pool[run.loaded_libraries],
      })),
    };
  };
}

// Cells that lose the same kernels of a member get the same object for them.
export async function loadLostKernels() {
  const { cells: entries, pool } = await block("lost");
  return (cell) => entries[cell.index].map((place) => pool[place]);
}

const runIndex = (cell, gpu) => cell.timings.indexOf(runOn(cell, gpu));

export async function loadCases() {
  const { cells: entries, pool } = await block("cases");
  return (cell, gpu) =>
    (entries[cell.index][runIndex(cell, gpu)] ?? []).map(
      ([about, status, median, verdict, ratio, low, high], index) => {
        const [name, description, model, weight, report] = pool[about];
        const comparison = verdict === undefined ? undefined : { verdict: pool[verdict], ratio, low, high };
        return { index, name, description, model, weight, report, status: pool[status], median, comparison };
      },
    );
}

// Adds the rest to a case from loadCases.
export async function loadCaseDetails() {
  const { cells: entries, pool } = await block("case-details");
  return (cell, gpu, result) => {
    const [setting, causes, sampleCount, steps, times, errorPercent] =
      entries[cell.index][runIndex(cell, gpu)][result.index];
    let thousandths = 1000;
    const samples = steps.map((step) => {
      thousandths += step;
      return (thousandths * result.median) / 1000;
    });
    const kernels = pool[setting].kernels.map(([name, launches], i) => ({
      name: pool[name],
      launches,
      time: times[i],
    }));
    const explained = {
      causes: causes.map((place) => pool[place]),
      sampleCount,
      samples,
      kernels,
      errorPercent,
    };
    return { ...result, ...pool[setting], ...explained };
  };
}
