// Draws the charts of both pages with Chart.js. charts.py describes the form of a chart.
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4, notation: Math.abs(value) >= 1e6 ? "compact" : "standard" });
const withUnit = (value, axis) => `${number(value)} ${axis.unit}`.trim();

// Layers differ in their dashes or their markers, so that none is told by its colour alone.
const PALETTE = ["now", "second", "third", "fourth", "muted", "ink"];
const SHAPES = ["circle", "rect", "triangle", "rectRot", "crossRot", "cross"];
const DASHES = [[], [7, 4], [2, 3], [9, 3, 2, 3]];
const STYLES = {
  now: () => ({ tone: "now" }),
  baseline: () => ({ tone: "muted", borderDash: DASHES[1] }),
  allowed: () => ({ tone: "warn", borderDash: DASHES[2], pointRadius: 0 }),
  limit: () => ({ tone: "bad", borderDash: DASHES[3], pointRadius: 0 }),
  slow: () => ({ tone: "bad", showLine: false, pointStyle: "crossRot", pointRadius: 8, order: -1 }),
  line: (i) => ({ tone: PALETTE[i % 6], borderDash: DASHES[i % 4] }),
  point: (i) => ({ tone: PALETTE[i % 6], showLine: false, pointStyle: SHAPES[i % 6], pointRadius: 6 }),
};

function dataset(layer, index) {
  if (layer.style === "bar" || layer.style === "cause") {
    const cause = layer.style === "cause";
    return {
      type: "bar", label: layer.label, grouped: false, barPercentage: 1, categoryPercentage: 0.9,
      data: layer.points.map(([start, end, row, name]) => ({ x: [start, end], y: String(row), name })),
      backgroundColor: colour(cause ? "cause" : layer.label), borderColor: colour(cause ? "bad" : "card"),
      borderWidth: cause ? 2 : 0.5, borderSkipped: false, pointStyle: "rect",
    };
  }
  const { tone, ...style } = STYLES[layer.style](index);
  return {
    label: layer.label, data: layer.points.map(([x, y]) => ({ x, y })), showLine: true, clip: 8,
    borderColor: colour(tone), backgroundColor: colour(tone), borderWidth: 2,
    pointRadius: layer.points.length < 16 ? 3 : 0, ...style,
  };
}

function scale(axis) {
  const text = axis.title && axis.unit ? `${axis.title} (${axis.unit})` : axis.title || axis.unit;
  if (axis.rows) {
    const ticks = { autoSkip: false, callback: (row) => axis.rows[row] };
    return { type: "category", labels: axis.rows.map((_, row) => String(row)), ticks, grid: { display: false } };
  }
  const common = { title: { display: true, text }, ticks: { maxRotation: 0, maxTicksLimit: 7, autoSkipPadding: 12, callback: number } };
  if (!axis.log) return { ...common, type: "linear", beginAtZero: Boolean(axis.from_zero) };
  // A logarithmic axis ends at round numbers, so that it has ticks however close its points are.
  const roundNumbers = ({ min, max }) => {
    const steps = max / min > 300 ? [1] : [1, 2, 5], all = [];
    for (let power = Math.floor(Math.log10(min)) - 1; 10 ** (power - 1) <= max; power++) all.push(...steps.map((step) => step * 10 ** power));
    return all.filter((value, i) => !(all[i + 1] <= min || all[i - 1] >= max));
  };
  const afterBuildTicks = (built) => {
    const { min, max } = built.getMinMax(true), values = roundNumbers({ min: Math.max(min, max / 1e9) / 1.05, max: max * 1.05 });
    Object.assign(built, { min: values[0], max: values.at(-1), ticks: values.map((value) => ({ value })) });
  };
  return { ...common, type: "logarithmic", bounds: "data", afterBuildTicks };
}

const barNames = {
  id: "barNames",
  afterDatasetDraw({ ctx, data }, { index, meta }) {
    if (meta.type !== "bar") return;
    Object.assign(ctx, { fillStyle: colour("ink"), font: `12px ${Chart.defaults.font.family}`, textAlign: "left", textBaseline: "middle" });
    meta.data.forEach((bar, i) => {
      const whole = data.datasets[index].data[i].name, room = bar.width - 8;
      const letters = Math.floor(whole.length * room / ctx.measureText(whole).width) - 2;
      if (letters >= Math.min(6, whole.length - 2)) ctx.fillText(letters >= whole.length - 2 ? whole : `${whole.slice(0, letters)}…`, bar.base + 4, bar.y, room);
    });
  },
};

// The legend shows a line as a stretch of that line, with its dashes, and a point as its marker.
function legendEntries(chart) {
  return Chart.defaults.plugins.legend.labels.generateLabels(chart).map((entry) => {
    const { showLine, borderDash = [] } = chart.data.datasets[entry.datasetIndex];
    return showLine ? { ...entry, pointStyle: "line", lineDash: borderDash, lineWidth: 2 } : entry;
  }).sort((a, b) => a.datasetIndex - b.datasetIndex);
}

// Draws `spec` in `canvas`. `adjust` may change the configuration first.
function drawChart(canvas, spec, adjust = () => {}) {
  Chart.getChart(canvas)?.destroy();
  Object.assign(Chart.defaults, { color: colour("muted"), borderColor: colour("rule") });
  Object.assign(Chart.defaults.font, { size: 12, family: getComputedStyle(document.body).fontFamily });
  const describe = ({ name, x, y }, layer) => name === undefined
    ? `${layer.label}: ${withUnit(y, spec.y)} at ${withUnit(x, spec.x)}`
    : `${name}: ${withUnit(x[1] - x[0], spec.x)} of the call`;
  const datasets = spec.layers.map(dataset);
  const config = {
    type: "scatter", data: { datasets }, plugins: [barNames],
    options: {
      animation: false, maintainAspectRatio: false, indexAxis: spec.y.rows ? "y" : "x",
      scales: { x: { ...scale(spec.x), ...(spec.y.rows && { min: 0, max: 100 }) }, y: scale(spec.y) },
      interaction: { mode: "nearest", intersect: Boolean(spec.y.rows), axis: "xy" },
      plugins: {
        legend: { position: "bottom", align: "start", onClick: null, labels: { usePointStyle: true, pointStyleWidth: datasets.every((each) => each.showLine) ? 28 : undefined, generateLabels: legendEntries } },
        tooltip: { displayColors: false, callbacks: { title: () => "", label: (item) => describe(item.raw, item.dataset) } },
      },
    },
  };
  adjust(config);
  const chart = new Chart(canvas, config);
  canvas.redraw = () => drawChart(canvas, spec, adjust);
  readByKeyboard(chart);
  return chart;
}

// The left and right arrows step through a focused chart's points. No other key is taken.
function readByKeyboard(chart) {
  const { min, max } = chart.scales.x;
  const points = chart.data.datasets.flatMap(({ data }, datasetIndex) =>
    data.flatMap(({ x, y }, index) => (y === null || x < min || x > max ? [] : [{ datasetIndex, index }])));
  const show = (active) => { chart.setActiveElements(active); chart.tooltip.setActiveElements(active, {}); chart.update(); };
  let at = -1;
  chart.canvas.onblur = () => show([]);
  chart.canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey || !points.length) return;
    event.preventDefault();
    at = at < 0 && step < 0 ? points.length - 1 : (at + step + points.length) % points.length;
    show([points[at]]);
    document.getElementById("spoken").textContent = [...chart.tooltip.title, ...chart.tooltip.body[0].lines].join(" ");
  };
}

matchMedia("(prefers-color-scheme: dark)").onchange = () => document.querySelectorAll("canvas").forEach((canvas) => canvas.redraw?.());
