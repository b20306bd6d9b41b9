// Shows the view that the address names.
import { builtCells, cells, core, gpusWith } from "report/data.js";
import { fill, h } from "report/dom.js";
import { countOf, formatCount, listed } from "report/format.js";
import { link, picker } from "report/parts.js";
import { linkTo, parameter } from "report/state.js";
import { views } from "report/views.js";

const main = document.getElementById("view");
const currentView = () => views.find((view) => view.name === parameter("view")) ?? views[0];

function drawHeader() {
  const open = currentView();
  const tab = ({ name, title }) =>
    h("a", { href: linkTo(name), "aria-current": (open.under ?? open.name) === name && "page" }, title);
  fill(document.getElementById("tabs"), views.filter((view) => !view.under).map(tab));
}

function drawTheme() {
  const theme = picker(
    "theme",
    "Theme",
    ["auto", "light", "dark"].map((name) => [name, name]),
  );
  document.documentElement.dataset.theme = theme.value;
  fill(document.getElementById("theme"), theme.element);
}

async function contentOf(view) {
  try {
    return await view.render();
  } catch (error) {
    if (!(error instanceof RangeError)) console.error(error);
    return [
      h("h2", "This view cannot be shown"),
      h("p", error.message, " ", link("decision", {}, "Go to the decision.")),
    ];
  }
}

let latest = 0;
// Gives false if a later call overtook this one.
async function draw() {
  const turn = ++latest;
  const view = currentView();
  main.ariaBusy = "true";
  const content = await contentOf(view);
  if (turn !== latest) return false;
  drawHeader();
  drawTheme();
  fill(main, content);
  main.dataset.view = view.name;
  main.ariaBusy = null;
  document.title = `${core.name}: ${view.title}`;
  return true;
}

function byline() {
  const gpus = gpusWith((run) => run.case_count > 0);
  return [
    `${formatCount(builtCells.length)} of ${countOf(cells.length, "cell")} built`,
    gpus.length > 0 ? `timed on ${listed(gpus)}` : "not timed",
    core.created.slice(0, 10),
  ]
    .filter(Boolean)
    .join(" · ");
}

addEventListener("remembered", drawHeader);
addEventListener("chosen", async () => {
  const focused = document.activeElement.id;
  if (await draw()) document.getElementById(focused)?.focus({ preventScroll: true });
});
addEventListener("hashchange", async () => {
  if (!(await draw())) return;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});

fill(document.getElementById("byline"), byline());
await draw();
