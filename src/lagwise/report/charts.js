"use strict";
// DOM helpers, number formats and SVG charts. Text is inserted only as text nodes, so it is never parsed as HTML.

const MINUTE_MS = 6e4;
const DAY_MS = 864e5;
const MEAN_MONTH_MS = 30.44 * DAY_MS;
const TICK_INTERVAL_MINUTES = [1, 5, 15, 30, 60, 180, 360, 720, 1440, 2880, 5760, 10080, 20160, 30240];
const TICK_INTERVAL_MONTHS = [1, 2, 3, 6];
const MIN_X_TICK_SPACING_PX = 75;
const MIN_Y_TICK_SPACING_PX = 42;
const Y_PADDING_FRACTION = 0.05;
const CHART_MARGIN_PX = { top: 8, right: 8, bottom: 24, left: 12 }; // The width of the y labels is added to `left`.
const TOOLTIP_OFFSET_PX = 10;

// Set the attributes that are not null or undefined, append the truthy children, and return `element`.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const createFormatter = (options) => new Intl.NumberFormat("en", options).format;
const formatInteger = createFormatter({ maximumFractionDigits: 0 });
const formatThreeDigits = createFormatter({ maximumSignificantDigits: 3 });
const formatCompact = createFormatter({ notation: "compact", maximumSignificantDigits: 5 });
const formatSigned = (value) => (value > 0 ? "+" : "") + formatNumber(value);
const formatPercent = (fraction) => (fraction == null ? "–" : (100 * fraction).toFixed(1) + "%");

function formatNumber(value) {
  if (value == null) return "–";
  if (Math.abs(value) < 100) return formatThreeDigits(value);
  return Math.abs(value) < 1e8 ? formatInteger(value) : formatCompact(value);
}

// Format milliseconds as an ISO date and time without trailing zero fields, or a step number as an integer.
function formatTime(time, hasDates) {
  if (!hasDates) return formatInteger(time);
  return new Date(time).toISOString().replace("T", " ").replace(/( 00:00)?:00\.000Z|\.000Z|Z/, "");
}

// Return [min, max] of the non-null values, or [0, 0] if there are none.
function getExtent(values) {
  const numbers = values.filter((value) => value != null);
  if (!numbers.length) return [0, 0];
  return [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
}

// Return the multiples of `step` in [min, max]. Adding 0 converts -0 to 0.
function listMultiples(min, max, step) {
  const firstFactor = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - firstFactor + 1 }, (_, i) => (firstFactor + i) * step + 0);
}

// Return the smallest step that is at least `minStep` and is 1, 2 or 5 times a power of ten.
function roundUpStep(minStep) {
  const power = 10 ** Math.floor(Math.log10(minStep));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= minStep);
}

// Return at most `maxCount` [time, label] pairs in [start, end], aligned to minutes, hours, days, months or years.
function computeTimeTicks(start, end, maxCount) {
  const minStep = (end - start) / maxCount;
  const createTick = (time, options) => [time, new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...options })];
  const fixedStep = TICK_INTERVAL_MINUTES.map((minutes) => minutes * MINUTE_MS).find((step) => step >= minStep);
  if (fixedStep) {
    const getFormat = (time) => (time % DAY_MS ? { timeStyle: "short" } : { day: "numeric", month: "short" });
    return listMultiples(start, end, fixedStep).map((time) => createTick(time, getFormat(time)));
  }
  const monthStep =
    TICK_INTERVAL_MONTHS.find((months) => months * MEAN_MONTH_MS >= minStep) ??
    12 * Math.ceil(roundUpStep(minStep / MEAN_MONTH_MS / 12));
  return listMultiples(start / MEAN_MONTH_MS - 1, end / MEAN_MONTH_MS + 1, monthStep)
    .map((monthIndex) => Date.UTC(1970, monthIndex))
    .filter((time) => time >= start && time <= end)
    .map((time) => createTick(time, monthStep < 12 ? { month: "short", year: "numeric" } : { year: "numeric" }));
}

// Return at most `maxCount` [step, label] pairs in [start, end], at integer steps.
function computeStepTicks(start, end, maxCount) {
  const interval = Math.ceil(roundUpStep((end - start) / maxCount));
  return listMultiples(start, end, interval).map((step) => [step, formatInteger(step)]);
}

// A chart is rendered at its element's width instead of being scaled, so its font size is the same on every screen.
const resizeObserver = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach((entry) => renderIfResized(entry.target))));

function renderIfResized(figure) {
  if (!figure.isConnected) {
    resizeObserver.unobserve(figure);
  } else if (figure.clientWidth !== figure.renderedWidth) {
    figure.renderedWidth = figure.clientWidth;
    figure.render(figure.renderedWidth);
  }
}

// A trace is a line through the points (x, y). If `upper` is given, it is a band from `y` to `upper`.
const createTrace = (name, className, x, y, upper) => ({ name, className, x, y, upper });

// Return [min, max] of the x axis. A single x value is padded by one day or one step on each side.
function computeXDomain(traces, hasDates) {
  const [min, max] = getExtent(traces.flatMap((trace) => trace.x));
  const padding = min === max ? (hasDates ? DAY_MS : 1) : 0;
  return [min - padding, max + padding];
}

// Return the padded [min, max] of the y axis. It starts at 0 if the minimum is positive and under a third of the maximum.
function computeYDomain(traces, includedValues) {
  const values = traces.flatMap((trace) => [...trace.y, ...(trace.upper ?? [])]);
  const [dataMin, max] = getExtent([...includedValues, ...values]);
  const min = dataMin > 0 && dataMin < max / 3 ? 0 : dataMin;
  const padding = (max - min || Math.abs(max) || 1) * Y_PADDING_FRACTION;
  return [min && min - padding, max + padding];
}

// Return a <figure> that renders `traces` whenever its width changes.
// The y axis also covers `includedValues`, and a dashed vertical line marks `dividerX`.
function createLineChart(label, traces, { hasDates, height = 300, includedValues = [], dividerX, showLegend = true }) {
  const figure = createHtml("figure", {});
  const [xMin, xMax] = computeXDomain(traces, hasDates);
  const [yMin, yMax] = computeYDomain(traces, includedValues);
  const yTicks = listMultiples(yMin, yMax, roundUpStep((yMax - yMin) / (height / MIN_Y_TICK_SPACING_PX)));

  figure.render = (width) => {
    const left = CHART_MARGIN_PX.left + 7 * getExtent(yTicks.map((tick) => formatCompact(tick).length))[1];
    const right = width - CHART_MARGIN_PX.right;
    const top = CHART_MARGIN_PX.top;
    const bottom = height - CHART_MARGIN_PX.bottom;
    const scaleX = (x) => +(left + ((x - xMin) / (xMax - xMin)) * (right - left)).toFixed(1);
    const scaleY = (y) => +(bottom - ((y - yMin) / (yMax - yMin)) * (bottom - top)).toFixed(1);
    const maxTickCount = Math.max((right - left) / MIN_X_TICK_SPACING_PX, 3);
    const xTicks = (hasDates ? computeTimeTicks : computeStepTicks)(xMin, xMax, maxTickCount);

    const createGridLine = (y) =>
      createSvg("line", { class: y ? "grid-line" : "reference-line", x1: left, x2: right, y1: scaleY(y), y2: scaleY(y) });
    const createYLabel = (y) =>
      createSvg("text", { x: left - 6, y: scaleY(y) + 4, "text-anchor": "end" }, formatCompact(y));
    const createXLabel = ([x, text]) =>
      createSvg("text", { x: Math.min(scaleX(x), width - 3.6 * text.length), y: height - 6, "text-anchor": "middle" }, text);
    const createVerticalLine = (pixelX, attributes) =>
      createSvg("line", { class: "reference-line", x1: pixelX, x2: pixelX, y1: top, y2: bottom, ...attributes });

    const cursor = createVerticalLine(0, { visibility: "hidden" });
    const plot = createSvg(
      "svg",
      { width, height, role: "img", "aria-label": label },
      yTicks.map(createGridLine),
      yTicks.map(createYLabel),
      xTicks.map(createXLabel),
      dividerX != null && createVerticalLine(scaleX(dividerX), { "stroke-dasharray": "2 3" }),
      traces.map((trace) => createSvg("path", { class: trace.className, d: buildPathData(trace, scaleX, scaleY) })),
      cursor,
    );
    const legend = createHtml("div", { class: "legend" }, showLegend && traces.map(createLegendEntry));
    figure.replaceChildren(legend, plot, createTooltip(plot, cursor, traces, { scaleX, width, hasDates }));
  };
  resizeObserver.observe(figure);
  return figure;
}

// Return a tooltip for the x value nearest to the pointer on `plot`. The `cursor` line moves to the same value.
function createTooltip(plot, cursor, traces, { scaleX, width, hasDates }) {
  const tooltip = createHtml("div", { class: "tooltip", hidden: "" });
  plot.onpointermove = plot.onpointerdown = (event) => {
    const pointerX = event.clientX - plot.getBoundingClientRect().left;
    const selectNearer = (a, b) => (Math.abs(scaleX(b) - pointerX) < Math.abs(scaleX(a) - pointerX) ? b : a);
    const x = traces.flatMap((trace) => trace.x).reduce(selectNearer);
    const pixelX = scaleX(x);
    tooltip.textContent = [formatTime(x, hasDates), ...traces.flatMap((trace) => formatTraceValue(trace, x))].join("\n");
    tooltip.hidden = false;
    const left = pixelX > width / 2 ? pixelX - tooltip.offsetWidth - TOOLTIP_OFFSET_PX : pixelX + TOOLTIP_OFFSET_PX;
    tooltip.style.left = Math.max(left, 0) + "px";
    populateElement(cursor, { x1: pixelX, x2: pixelX, visibility: "visible" }, []);
  };
  plot.onpointerleave = () => {
    tooltip.hidden = true;
    cursor.setAttribute("visibility", "hidden");
  };
  return tooltip;
}

// Return the `d` attribute of the SVG path of `trace`.
function buildPathData(trace, scaleX, scaleY) {
  const formatPoints = (values) => values.map((y, i) => `${scaleX(trace.x[i])},${scaleY(y)}`);
  if (trace.upper) return `M${[...formatPoints(trace.y), ...formatPoints(trace.upper).reverse()].join("L")}Z`;
  // A null value ends the subpath. "h0" draws a dot for a value that has no neighbors.
  return formatPoints(trace.y)
    .map((point, i) => (trace.y[i] == null ? "" : trace.y[i - 1] == null ? `M${point}h0` : `L${point}`))
    .join("");
}

// Return an array with the tooltip line of `trace` at `x`, or an empty array if the trace has no point there.
function formatTraceValue(trace, x) {
  const index = trace.x.indexOf(x);
  if (index < 0) return [];
  return [`${trace.name}: ${formatNumber(trace.y[index])}${trace.upper ? " to " + formatNumber(trace.upper[index]) : ""}`];
}

function createLegendEntry(trace) {
  const swatch = createSvg("path", { class: trace.className, d: trace.upper ? "M0,0h22v10h-22Z" : "M1,5h20" });
  return createHtml("span", {}, createSvg("svg", { width: 22, height: 10 }, swatch), trace.name);
}

// Each row is [name, value, lower, upper]. The bounds are optional.
function createBarChart(rows) {
  const [min, max] = getExtent([0, ...rows.flatMap((row) => row.slice(1))]);
  const scaleLength = (length) => (98 * length) / (max - min || 1); // In percent, with a 1% margin on each side.
  const scaleX = (value) => 1 + scaleLength(value - min) + "%";
  const cells = rows.flatMap(([name, value, lower, upper]) => [
    createHtml("span", {}, name),
    createSvg(
      "svg",
      { width: "100%", height: 18, "aria-hidden": true },
      createSvg("rect", {
        class: value < 0 ? "negative" : "positive",
        x: scaleX(Math.min(value, 0)),
        width: scaleLength(Math.abs(value)) + "%",
        y: 2,
        height: 14,
      }),
      createSvg("line", { class: "reference-line", x1: scaleX(0), x2: scaleX(0), y1: 0, y2: 18 }),
      lower != null && upper != null &&
        createSvg("line", { class: "error-bar", x1: scaleX(lower), x2: scaleX(upper), y1: 9, y2: 9 }),
    ),
    createHtml("b", {}, formatSigned(value)),
  ]);
  return createHtml("div", { class: "bar-chart" }, cells);
}

function createTable(headers, rows) {
  const createRow = (tag, cells) => createHtml("tr", {}, cells.map((cell) => createHtml(tag, {}, cell)));
  const body = createHtml("tbody", {}, rows.map((cells) => createRow("td", cells)));
  return createHtml("table", {}, createHtml("thead", {}, createRow("th", headers)), body);
}
