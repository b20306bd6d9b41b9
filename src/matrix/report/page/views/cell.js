// One cell: its verdict, its findings and where it came from.
import { baselineOf, core, isBuilt, loadDetails } from "report/data.js";
import { fill, h } from "report/dom.js";
import { countOf, formatBytes, listed } from "report/format.js";
import { currentAdvice } from "report/limits.js";
import {
  badge,
  cellLink,
  facts,
  link,
  muted,
  namedCell,
  remedy,
  section,
  tableSection,
  textColumn,
  verdictBadge,
} from "report/parts.js";

function command(text) {
  const code = h("code", text);
  const onclick = async () => {
    getSelection().selectAllChildren(code);
    // A browser may refuse; the text is then left selected.
    await navigator.clipboard?.writeText(text).then(
      () => fill(button, "Copied"),
      () => fill(button, "Selected"),
    );
  };
  const button = h("button", { type: "button", onclick }, "Copy");
  return h("div.command", code, button);
}

function evidenceLinks(cell) {
  const target = { cell: cell.id };
  const speed = ({ gpu }) => link("speed", { gpu }, `Speed on ${gpu}`);
  return h(
    "p.links",
    link("bytes", target, "Where its bytes go"),
    cell.coverage && link("kernels", target, "Its kernels"),
    cell.speeds.map(speed),
  );
}

function finding(each) {
  const tone = { error: "bad", warning: "warn", note: "plain" }[each.severity];
  return h(
    "li.card",
    h("h4", badge(tone, each.severity), " ", each.summary),
    each.cause !== "" && h("p", each.cause),
    remedy(each),
    each.files.length > 0 && h("p", muted(listed(each.files, 8))),
  );
}

function linkProfile({ cudnn, cublas, archs, drop, relink, others = {} }) {
  const options = [
    ...Object.entries(others).map(([library, mode]) => `${library} ${mode}`),
    archs.length > 0 && `cut to ${archs.join(", ")}`,
    relink && "shared cuBLAS relinked",
    drop.length > 0 && `without ${drop.join(", ")}`,
  ];
  return [`cuDNN ${cudnn}`, `cuBLAS ${cublas}`, ...options].filter(Boolean).join("; ");
}

function buildFacts(cell, origin) {
  const code = (text) => text && h("code", text);
  return facts([
    ["Cell", code(cell.id)],
    [
      "Axes",
      Object.entries(cell.axes)
        .map((pair) => pair.join(" "))
        .join(", "),
    ],
    ["Baseline", baselineOf(cell) && cellLink(baselineOf(cell))],
    ["CUDA", origin.cuda_version],
    ["cuDNN", origin.cudnn_version],
    ["Link", origin.link_line && linkProfile(cell.link)],
    ["Backend", cell.backend],
    ["Image", code(origin.image)],
    ["Compiler", origin.compiler],
    ["Linker", origin.linker],
    ["Link line", code(origin.link_line)],
    ["Log", origin.log && [code(origin.log), muted(" beside results.json")]],
    [
      "Run",
      [`matrix ${core.tool_version}`, core.created, core.suite && `suite ${core.suite}`]
        .filter(Boolean)
        .join(", "),
    ],
  ]);
}

function gpuFacts(run) {
  const { gpu } = run;
  return section(
    `On ${gpu.name}`,
    facts([
      ["Not timed", run.not_run_reason],
      ["Architecture", gpu.sm],
      ["Driver", gpu.driver],
      ["Memory", gpu.memory_bytes && formatBytes(gpu.memory_bytes)],
      [
        "SM clock",
        run.max_sm_clock_mhz && `${run.min_sm_clock_mhz} to ${run.max_sm_clock_mhz} MHz while timing`,
      ],
      ["Throttled", run.throttled_samples && `${countOf(run.throttled_samples, "sample")} dropped`],
      ["Warnings", run.warnings.join("; ")],
      ["Loaded", run.loaded_libraries.join(", ")],
      ["Asked for, not shipped", run.absent_libraries.join(", ")],
    ]),
  );
}

export async function renderCell() {
  const cell = namedCell();
  const { findings, provenance, runs } = (await loadDetails())(cell);
  const advice = currentAdvice();
  const assessment = advice.assessments.get(cell.id);
  const built = isBuilt(cell);
  const status = built ? assessment && verdictBadge(assessment, advice) : badge("bad", cell.status);
  const columns = [
    textColumn("Package", (each) => each.name, "name"),
    textColumn("Version", (each) => each.version),
    textColumn("Source", (each) => each.source),
    textColumn("Licence", (each) => each.licence),
    textColumn("SHA-256", (each) => each.sha256, "symbol"),
  ];
  return [
    h("h2", cell.label, " ", status),
    built
      ? [
          h(
            "ul",
            cell.facts.map((fact) => h("li", fact)),
          ),
          evidenceLinks(cell),
        ]
      : h("p.verbatim", cell.reason),
    built &&
      runs.length === 0 &&
      cell.not_timed_reason !== "" &&
      h("p", muted(`Not timed: ${cell.not_timed_reason}`)),
    findings.length > 0 && section("Findings", h("ul.stack", findings.map(finding))),
    provenance.reproduce !== "" && section("Reproduce this cell", command(provenance.reproduce)),
    section("How it was built", buildFacts(cell, provenance)),
    tableSection({ id: "packages", title: "Packages", columns, rows: provenance.packages }),
    runs.map(gpuFacts),
  ];
}
