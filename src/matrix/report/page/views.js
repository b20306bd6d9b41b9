// Every view, in the order of the tabs. One with `under` has no tab of its own. `render` gives the content.
// A view of an extra block (ExtraBlocks in report.hpp) is listed only where data.js's hasBlock finds it.

import { hasBlock } from "report/data.js";
import { renderCase } from "report/views/case.js";
import { renderCell } from "report/views/cell.js";
import { renderCoverage } from "report/views/coverage.js";
import { renderDecision } from "report/views/decision.js";
import { renderGrid } from "report/views/grid.js";
import { renderHistory } from "report/views/history.js";
import { renderKernels } from "report/views/kernels.js";
import { renderBytes, renderSize } from "report/views/size.js";
import { renderSpeed } from "report/views/speed.js";
import { renderStartup } from "report/views/startup.js";

export const views = [
  { name: "decision", title: "Decision", render: renderDecision },
  { name: "matrix", title: "Matrix", render: renderGrid },
  { name: "cell", title: "Cell", under: "matrix", render: renderCell },
  { name: "size", title: "Size", render: renderSize },
  { name: "bytes", title: "Bytes of a cell", under: "size", render: renderBytes },
  { name: "coverage", title: "Coverage", render: renderCoverage },
  { name: "kernels", title: "Lost kernels", under: "coverage", render: renderKernels },
  { name: "speed", title: "Speed", render: renderSpeed },
  { name: "case", title: "Case", under: "speed", render: renderCase },
  { name: "startup", title: "Start-up", render: renderStartup },
  ...(hasBlock("history") ? [{ name: "history", title: "History", render: renderHistory }] : []),
];
