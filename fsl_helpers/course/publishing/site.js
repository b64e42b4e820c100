// Draws the figures, and fits figures, equations and tables to the width of the page.
"use strict";

// In pixels. A narrower figure is laid out at one of these widths, and then scaled down.
const MIN_WIDTH = {singlePanel: 440, composite: 600};
const MIN_EQUATION_SCALE = 0.6; // An equation that needs less scrolls horizontally.

function drawFigure(figure) {
  const script = figure.querySelector("script");
  const {data, layout = {}, config} = JSON.parse(script.textContent);
  const plot = document.createElement("div");
  figure.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  figure.replaceChildren(script, plot);
  figure.style.height = "";
  layout.height ??= 450;
  // Dragging would zoom the plot instead of scrolling the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  if (figure.clientWidth >= MIN_WIDTH.composite) {
    plot.style.height = `${layout.height}px`;
    return Plotly.newPlot(plot, data, layout, config);
  }
  const isComposite = layout.xaxis2 || layout.images?.length || layout.annotations?.length
    || data.some(trace => trace.type === "heatmap" || trace.mode?.includes("text"));
  layout.width = Math.max(figure.clientWidth, MIN_WIDTH[isComposite ? "composite" : "singlePanel"]);
  if (!isComposite) {
    layout.legend = {orientation: "h", yref: "container", y: 0, yanchor: "bottom"};
    layout.height += 30;
  }
  const caption = document.createElement("figcaption");
  const title = (layout.title?.text ?? "").replaceAll("<br>", " ");
  caption.textContent = new DOMParser().parseFromString(title, "text/html").body.textContent;
  delete layout.title;
  if (!isComposite) layout.margin = {...layout.margin, t: 15};
  const scale = figure.clientWidth / layout.width;
  plot.style.cssText = `width: ${layout.width}px; transform-origin: 0 0`;
  plot.before(caption);
  figure.style.height = `${caption.offsetHeight + scale * layout.height}px`;
  // Plotly measures text with getBoundingClientRect, so the scale is applied after it has drawn.
  return Plotly.newPlot(plot, data, layout, {staticPlot: true}).then(() => {
    plot.style.scale = scale;
  });
}

function fitEquation(equation) {
  equation.style.zoom = "";
  const scale = equation.clientWidth / equation.scrollWidth;
  if (scale < 1) equation.style.zoom = Math.max(MIN_EQUATION_SCALE, 0.98 * scale);
}

function fitTable(table) {
  const labels = [...table.querySelectorAll("thead th")].map(header => header.innerText.trim());
  table.classList.remove("stacked");
  if (table.scrollWidth <= table.clientWidth) return;
  for (const cell of table.querySelectorAll("td")) {
    if (labels[cell.cellIndex]) cell.dataset.label ??= labels[cell.cellIndex];
  }
  table.classList.add("stacked");
}

let fittedWidth;

function fitPage() {
  // A phone also fires `resize` when its address bar moves, which leaves the width unchanged.
  const width = (document.querySelector("article") ?? document.querySelector("main")).clientWidth;
  if (width === fittedWidth) return;
  fittedWidth = width;
  document.querySelectorAll(".output > figure:has(> script)").forEach(drawFigure);
  MathJax.Hub.Queue(() => {
    document.querySelectorAll(".MathJax_Display").forEach(fitEquation);
    document.querySelectorAll("table").forEach(fitTable);
  });
}

let resizeTimer;
addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(fitPage, 150);
});
fitPage();
