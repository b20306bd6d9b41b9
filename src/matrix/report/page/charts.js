// Draws with plotly.js, which is unpacked only after the text is on screen. The colours suit both themes, and
// style.css colours the lettering.
import { unpacked } from "report/data.js";
import { h } from "report/dom.js";
import { shortened } from "report/format.js";

// Okabe and Ito's palette, which stays distinct with each kind of colour blindness.
export const colours = {
  blue: "#0072b2",
  orange: "#e69f00",
  green: "#009e73",
  purple: "#cc79a7",
  sky: "#56b4e9",
  red: "#d55e00",
  yellow: "#f0e442",
  grey: "#8b929c",
};
const gridColour = "rgba(139, 146, 156, 0.22)";

let library;
async function loadLibrary() {
  const script = new Blob([await unpacked("plotly").blob()], { type: "text/javascript" });
  await new Promise((onload, onerror) =>
    document.head.append(h("script", { src: URL.createObjectURL(script), onload, onerror })),
  );
  return globalThis.Plotly;
}

// Plotly reads some HTML in its texts, so each name from the results goes through this.
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const axis = (title, more = {}) => ({
  title: { text: title, standoff: 8 },
  gridcolor: gridColour,
  zeroline: false,
  automargin: true,
  fixedrange: true,
  ...more,
});

// Frees the charts that are no longer in the page, since each listens to the window.
const drawn = new Set();
function purgeDetached(plotly) {
  for (const element of drawn) {
    if (element.isConnected) continue;
    plotly.purge(element);
    drawn.delete(element);
  }
}

// Plotly does not redraw for paper; with a view box, style.css can scale what it drew.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".chart .main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});

async function draw(element, figure) {
  library ??= loadLibrary();
  const plotly = await library;
  purgeDetached(plotly);
  if (!element.isConnected) return;
  const { traces, layout } = figure(element.clientWidth);
  const common = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 12 },
    margin: { l: 8, r: 12, t: 8, b: 8 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { align: "left" },
  };
  drawn.add(element);
  await plotly.newPlot(
    element,
    traces,
    { ...common, ...layout },
    { displayModeBar: false, responsive: true },
  );
  element.on("plotly_click", ({ points: [point] }) => {
    if (point.customdata) location.hash = point.customdata;
  });
  element.ariaBusy = null;
}

// `figure(width)` gives Plotly's traces and layout. A point's `customdata` is the link that a click follows.
export function chart(description, height, figure) {
  const element = h("div.chart", {
    role: "img",
    "aria-label": description,
    "aria-busy": "true",
    style: `height: ${height}px`,
  });
  requestAnimationFrame(() => setTimeout(draw, 0, element, figure));
  return element;
}

// Takes [name, colour, glyph]. Plotly's own legend does not wrap well on a narrow screen.
export function legend(entries) {
  const entry = ([name, colour, glyph]) =>
    h("span", h("span", { style: `color: ${colour}` }, glyph), ` ${name}`);
  return h("p.legend", { "aria-hidden": "true" }, entries.map(entry));
}

// Once the colours run out, they return with a pattern: [Plotly's shape, the legend's glyph].
const patterns = [
  ["", "■"],
  ["/", "▨"],
  ["+", "▦"],
];
function lookOf(index) {
  const palette = Object.values(colours);
  const [shape, glyph] = patterns[Math.floor(index / palette.length) % patterns.length];
  return { colour: palette[index % palette.length], shape, glyph };
}

// Each row, { label, href }, is a bar; each series, { name, values, texts }, is a part of every bar.
export function stackedBars(description, unit, rows, series) {
  const places = rows.map((_, i) => i);
  const traces = series.map(({ name, values, texts }, i) => ({
    type: "bar",
    orientation: "h",
    x: values,
    y: places,
    customdata: rows.map((row) => row.href),
    hovertext: rows.map((row, j) => `${plain(row.label)}<br>${plain(name)}: ${texts[j]}`),
    hoverinfo: "text",
    marker: { color: lookOf(i).colour, pattern: { shape: lookOf(i).shape, fillmode: "overlay", size: 6 } },
  }));
  // On a phone the names stand above the bars, which then have the whole width.
  const isNarrow = innerWidth < 600;
  const names = rows.map((row) => plain(shortened(row.label, 48)));
  const above = (text, y) => ({
    text,
    x: 0,
    y,
    xanchor: "left",
    yshift: 15,
    showarrow: false,
    font: { size: 11 },
  });
  const layout = {
    barmode: "stack",
    bargap: isNarrow ? 0.6 : 0.25,
    annotations: isNarrow ? names.map(above) : [],
    xaxis: axis(unit, { tickformat: ",~r", rangemode: "nonnegative" }),
    yaxis: axis("", {
      range: [rows.length - 0.5, isNarrow ? -0.8 : -0.5],
      showgrid: false,
      showticklabels: !isNarrow,
      ticklabelstandoff: 6,
      tickvals: places,
      ticktext: names,
    }),
  };
  return [
    legend(series.map(({ name }, i) => [name, lookOf(i).colour, lookOf(i).glyph])),
    chart(description, 70 + (isNarrow ? 34 : 24) * rows.length, () => ({ traces, layout })),
  ];
}
