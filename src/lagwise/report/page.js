// The page's sections, rendered for the selected series or for the total. views.py defines the data.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const { hasDates, timeAxes, target } = data;

const INITIAL_ROW_LIMIT = 10;
const ROW_LIMIT_INCREMENT = 50;
const TOTAL_INDEX = -1; // The series index that selects the total.
const NARROW_VIEWPORT_PX = 600; // The breakpoint in page.css.
const CAUSE_LABELS = new Map(Object.entries({
  closed: "Closed",
  level: "Usual level",
  trend: "Trend",
  recent: "Recent values",
  holidays: "Holidays",
  daily: "Time of day",
  weekly: "Day of the week",
  monthly: "Day of the month",
  yearly: "Time of year",
}));

const state = {
  selectedIndex: data.totalView ? TOTAL_INDEX : 0,
  sortKey: "total",
  isDescending: true,
  rowLimit: INITIAL_ROW_LIMIT,
};

const getCauseLabel = (cause) => CAUSE_LABELS.get(cause) ?? cause;
const createParagraph = (text) => createHtml("p", {}, text);
const createTitledChart = (title, chart) => createHtml("div", {}, createHtml("h3", {}, title), chart);
const sumValues = (values) => values.reduce((a, b) => a + b, 0);

// Return as many of the last `values` as the viewport's width can resolve, and at least `minCount`.
function takeLatest(values, minCount) {
  const pixelsPerPoint = innerWidth < NARROW_VIEWPORT_PX ? 6 : 1.5;
  return values.slice(-Math.max(Math.round(innerWidth / pixelsPerPoint), minCount));
}

function describeAnalyzedSeries({ analyzedSeriesCount }) {
  return analyzedSeriesCount < data.seriesViews.length
    ? `the ${analyzedSeriesCount} series that were examined`
    : `all ${analyzedSeriesCount} series`;
}

// Each section builder takes (view, seriesIndex) and returns [title, ...elements], or null to hide the section.

function buildForecastSection(view, seriesIndex) {
  const { total, error, naiveError } = data.table;
  let text = seriesIndex === TOTAL_INDEX
    ? `The sum of ${target} over all series.`
    : `The forecast of ${target} totals ${formatNumber(total[seriesIndex])}.`;
  if (error?.[seriesIndex] != null) {
    text += ` Backtest error: ${formatPercent(error[seriesIndex])}, ` +
      `against ${formatPercent(naiveError[seriesIndex])} for seasonal naive.`;
  }
  if (!view.yhat) return ["Forecast", createParagraph(text + " Its charts were left out to keep this file small.")];
  if (!view.causes) text += " Its causes, effects and anomalies were left out to keep this file small.";
  const futureTimes = timeAxes[view.futureAxis];
  const pastTimes = takeLatest(timeAxes[view.pastAxis], futureTimes.length);
  const traces = [
    createTrace("Actual", "actual", pastTimes, takeLatest(view.y, futureTimes.length)),
    createTrace("Forecast", "model", futureTimes, view.yhat),
  ];
  if (view.lo) traces.push(createTrace(`${data.level}% range`, "band", futureTimes, view.lo, view.hi));
  const chart = createLineChart("The forecast", traces, { hasDates, dividerX: pastTimes.at(-1) });
  return ["Forecast", createParagraph(text), chart];
}

function buildCausesSection(view) {
  if (!view.causes?.length) return null;
  const sumMagnitudes = ([, values]) => sumValues(values.map(Math.abs));
  const levelCause = view.causes.find(([name]) => name === "level");
  const otherCauses = view.causes
    .filter((cause) => cause !== levelCause)
    .sort((a, b) => sumMagnitudes(b) - sumMagnitudes(a));
  const includedValues = getExtent([0, ...otherCauses.flatMap(([, values]) => values)]);
  const charts = otherCauses.map(([cause, values]) => {
    const label = getCauseLabel(cause);
    const traces = [createTrace(label, "model", timeAxes[view.futureAxis], values)];
    const chart = createLineChart(label, traces, { hasDates, height: 150, includedValues, showLegend: false });
    return createTitledChart(`${label}: ${formatSigned(sumValues(values))}`, chart);
  });
  const levelText = levelCause ? `The usual level gives ${formatNumber(sumValues(levelCause[1]))} of the total. ` : "";
  const text = `These causes, each with its sum and all on one scale, make up the ${levelCause ? "rest" : "forecast"}.`;
  return ["Why that number", createParagraph(levelText + text), createHtml("div", { class: "grid" }, charts)];
}

function buildEffectsSection(view) {
  const { sharedCoefficients } = data;
  const rows = sharedCoefficients ?? view.effects;
  if (!rows?.length) return null;
  const rowsByCause = new Map();
  for (const [cause, ...row] of rows) rowsByCause.set(cause, [...(rowsByCause.get(cause) ?? []), row]);
  const charts = [...rowsByCause].map(([cause, bars]) => createTitledChart(getCauseLabel(cause), createBarChart(bars)));
  const text = sharedCoefficients
    ? "The model's coefficients for one period ahead, which all series share."
    : `The change in ${target} in one period, at the usual level. A covariate's is for a flag being on, or for one ` +
      "more unit near its usual value: further away, the response may bend.";
  const scopeText = view.analyzedSeriesCount && !sharedCoefficients
    ? `Summed over ${describeAnalyzedSeries(view)}.`
    : "Thin lines are 95% intervals.";
  const closureText = view.causes?.some(([cause]) => cause === "closed")
    ? " These hold while open: a day that is usually closed may show a large effect that never applies."
    : "";
  return [
    sharedCoefficients ? "Coefficients" : "Holiday, covariate and calendar effects",
    createParagraph(`${text} ${scopeText}${closureText}`),
    createHtml("div", { class: "columns" }, charts),
  ];
}

function buildBacktestSection({ backtest }) {
  if (!backtest) return null;
  const { step, error, naiveError } = data.horizonErrors;
  const times = takeLatest(timeAxes[backtest.axis], step.length);
  const forecastTraces = [
    createTrace("Seasonal naive", "naive", times, takeLatest(backtest.naive, step.length)),
    createTrace("Forecast", "model", times, takeLatest(backtest.yhat, step.length)),
    createTrace("Actual", "actual", times, takeLatest(backtest.y, step.length)),
  ];
  const errorTraces = [
    createTrace("Seasonal naive", "naive", step, naiveError),
    createTrace("Forecast", "model", step, error),
  ];
  return [
    "Backtest",
    createParagraph("Forecasts made from past dates, with none of the target's later values, beside what then happened."),
    createLineChart("Past forecasts", forecastTraces, { hasDates, height: 250 }),
    createTitledChart(
      `Mean absolute error by periods ahead${data.totalView ? ", averaged over all series" : ""}`,
      createLineChart("Error by periods ahead", errorTraces, { height: 190, includedValues: [0] }),
    ),
  ];
}

// Both arguments are percentages. The tolerance is a quarter of the smaller of the nominal hit and miss rates, and at
// least 3 points.
function classifyCoverage(level, coverage) {
  const tolerance = Math.max(3, Math.min(level, 100 - level) / 4);
  if (Math.abs(coverage - level) <= tolerance) return "About right";
  return coverage < level ? "Too narrow" : "Wider than needed";
}

function buildCoverageSection(view) {
  if (!view.coverage) return null;
  const rows = view.coverage.map(([level, coverage]) =>
    [`${level}%`, formatPercent(coverage / 100), classifyCoverage(level, coverage)]);
  const text = "How often a series' actual value fell inside each range in the backtest. Few windows give a rough figure.";
  return ["Did the ranges hold?", createParagraph(text), createTable(["Range", "Held", "Verdict"], rows)];
}

function buildAnomaliesSection(view, seriesIndex) {
  if (!view.anomalies) return null;
  const isTotal = seriesIndex === TOTAL_INDEX;
  const scopeText = isTotal ? ` in ${describeAnalyzedSeries(view)}` : "";
  if (!view.anomalyCount) {
    return ["Anomalies", createParagraph(`No past value${scopeText} was far from what was expected, or stuck.`)];
  }
  const firstColumn = isTotal ? 0 : 1; // Only the total's table has the id column.
  const rows = view.anomalies.map(([id, time, actual, expected, kind]) =>
    [id, formatTime(time, hasDates), formatNumber(actual), formatNumber(expected), kind].slice(firstColumn));
  const text = `Past values${scopeText} that were far from what was expected, or stuck: ${formatInteger(view.anomalyCount)}.`;
  const truncationText = view.anomalyCount > rows.length ? ` These are the ${rows.length} furthest out.` : "";
  return [
    "Anomalies",
    createParagraph(text + truncationText),
    createTable([data.idName, "When", "Actual", "Expected", "Kind"].slice(firstColumn), rows),
  ];
}

// The keys are the ids of the <section> elements.
const SECTION_BUILDERS = {
  forecast: buildForecastSection,
  causes: buildCausesSection,
  effects: buildEffectsSection,
  backtest: buildBacktestSection,
  coverage: buildCoverageSection,
  anomalies: buildAnomaliesSection,
};

// Render every section for `seriesIndex`, which is a row index of `data.table` or TOTAL_INDEX.
function selectSeries(seriesIndex) {
  state.selectedIndex = seriesIndex;
  const isTotal = seriesIndex === TOTAL_INDEX;
  const view = (isTotal ? data.totalView : data.seriesViews[seriesIndex]) ?? {};
  for (const [id, buildSection] of Object.entries(SECTION_BUILDERS)) {
    const [title, ...elements] = buildSection(view, seriesIndex) ?? [];
    getElement(id).replaceChildren(...(title ? [createHtml("h2", {}, title), ...elements] : []));
  }
  document.querySelectorAll("figure").forEach(renderIfResized);
  if (!data.totalView) return;
  getElement("selection-label").textContent = isTotal
    ? `All ${formatInteger(data.seriesViews.length)} series`
    : `${data.idName}: ${data.table.id[seriesIndex]}`;
  getElement("show-total").hidden = isTotal;
  renderSeriesTable();
}

// Return the indices of the series whose id contains the search text, in sort order with null values last.
function findMatchingSeries() {
  const query = getElement("search").value.trim().toLowerCase();
  const values = data.table[state.sortKey];
  const compareValues = state.sortKey === "id" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const direction = state.isDescending ? -1 : 1;
  return [...values.keys()]
    .filter((index) => data.table.id[index].toLowerCase().includes(query))
    .sort((a, b) => (values[a] == null) - (values[b] == null) || compareValues(values[a], values[b]) * direction);
}

// Sort by column `key`, or reverse the order if it is the current sort key.
function sortSeriesTable(key) {
  state.isDescending = key === state.sortKey ? !state.isDescending : key !== "id";
  state.sortKey = key;
  renderSeriesTable();
}

function renderSeriesTable() {
  const createButton = (text) => createHtml("button", {}, text);
  // Each column is [key in data.table, header, function from a value to the cell's content].
  const columns = [["id", data.idName, createButton], ["total", "Forecast total", formatNumber]];
  if (data.table.error) columns.push(["error", "Error", formatPercent], ["naiveError", "Seasonal naive", formatPercent]);
  const matchingIndices = findMatchingSeries();
  const visibleIndices = matchingIndices.slice(0, state.rowLimit);
  const table = createTable(
    columns.map(([, header]) => createButton(header)),
    visibleIndices.map((seriesIndex) => columns.map(([key, , renderCell]) => renderCell(data.table[key][seriesIndex]))),
  );
  columns.forEach(([key], columnIndex) => {
    const headerCell = table.rows[0].cells[columnIndex];
    if (key === state.sortKey) headerCell.setAttribute("aria-sort", state.isDescending ? "descending" : "ascending");
    headerCell.onclick = () => {
      sortSeriesTable(key);
      getElement("series-table").querySelectorAll("th button")[columnIndex].focus();
    };
  });
  visibleIndices.forEach((seriesIndex, rowIndex) => {
    const row = table.rows[rowIndex + 1];
    if (seriesIndex === state.selectedIndex) row.setAttribute("aria-current", true);
    row.onclick = () => {
      selectSeries(seriesIndex);
      getElement("forecast").scrollIntoView();
    };
  });
  getElement("series-table").replaceChildren(table);
  getElement("row-count").textContent =
    `${formatInteger(visibleIndices.length)} of ${formatInteger(matchingIndices.length)} series.`;
  getElement("show-more").hidden = visibleIndices.length === matchingIndices.length;
}

getElement("selection").hidden = !data.totalView;
getElement("series").hidden = !data.totalView;
getElement("show-total").onclick = () => selectSeries(TOTAL_INDEX);
getElement("select-series").onclick = () => getElement("series").scrollIntoView();
getElement("search").oninput = () => {
  state.rowLimit = INITIAL_ROW_LIMIT;
  renderSeriesTable();
};
getElement("show-more").onclick = () => {
  state.rowLimit += ROW_LIMIT_INCREMENT;
  renderSeriesTable();
};
selectSeries(state.selectedIndex);
