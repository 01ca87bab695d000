// The address holds the series and the zoom, so links, a reload and Back all lead to show().
const { moments, series } = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const address = (one, zoom) => `#${new URLSearchParams({ series: one.id, ...zoom })}`;
// Laying out more rows would delay the page, and a search reaches the rest.
const MOST_ROWS = 300;
const NEARBY_RUNS = 15;
const LEAST_DRAG_PX = 12;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function describeChange(one, change, runs) {
  const [commit, , subject] = runs[change.first];
  const zoom = { from: Math.max(0, change.first - NEARBY_RUNS), to: change.last + NEARBY_RUNS };
  const rows = (entries, dd) => Object.entries(entries).flatMap(([heading, text]) => [make("dt", {}, heading), make("dd", {}, dd(text))]);
  return make("div", { className: change.tone },
    make("h3", {}, `${change.text} at ${commit} ${subject} `, make("a", { href: address(one, zoom), className: "small" }, "zoom in")),
    make("dl", {}, ...rows(change.facts, String), ...rows(change.commands, (text) => make("code", { className: "command" }, text))));
}

function drawSeries(one, runs, changes, min, max) {
  const layers = [{ label: "each run", style: "now", points: one.values.map((value, i) => [i, value]) }];
  // Each change is drawn as its two levels, which reach to the changes on either side of it.
  const inOrder = changes.toSorted((a, b) => a.first - b.first);
  const levels = inOrder.flatMap(({ first, last, levels: [before, after] }, i) => [
    [Math.min(first - 1, inOrder[i - 1]?.last ?? 0), before], [first - 1, before],
    [last, after], [Math.max(last, (inOrder[i + 1]?.first ?? runs.length) - 1), after], [last, null]]);
  if (changes.length) layers.push({ label: "level before and after", style: "allowed", points: levels });
  for (const [label, style, better] of [["got worse", "slow", false], ["got better", "point", true]]) {
    const marks = changes.filter(({ tone }) => (tone === "pass") === better).map(({ last, levels }) => [last, levels[1]]);
    if (marks.length) layers.push({ label, style, points: marks });
  }
  const spec = { x: { title: "commit and date", unit: "" }, y: { title: one.cells[1], unit: one.unit }, layers };
  const chart = drawChart(find("canvas"), spec, ({ options: { scales, plugins }, data }) => {
    Object.assign(scales.x, { min, max });
    Object.assign(scales.x.ticks, { precision: 0, includeBounds: false, callback: (i) => runs[i] && [runs[i][0].slice(0, 8), runs[i][1]] });
    Object.assign(data.datasets[0], { borderWidth: 1.2, pointRadius: max - min < 100 ? 2.5 : 0 });
    data.datasets.forEach((each) => { each.clip = { left: 4, right: 4, top: 8, bottom: 8 }; });
    plugins.tooltip.callbacks = {
      title: ([item]) => runs[item.raw.x].filter(Boolean),
      label: (item) => `${item.dataset.label}: ${withUnit(item.raw.y, spec.y)}`,
    };
  });
  let start = null;
  chart.canvas.onpointerdown = (event) => { start = event.offsetX; };
  chart.canvas.onpointerup = (event) => {
    const { x } = Chart.getChart(event.target).scales;
    const [from, to] = [start, event.offsetX].map((px) => x.getValueForPixel(px)).sort((a, b) => a - b);
    if (start !== null && Math.abs(event.offsetX - start) > LEAST_DRAG_PX) location.hash = address(one, { from: Math.floor(from), to: Math.ceil(to) });
    start = null;
  };
}

function show() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const known = series.find((each) => each.id === asked.get("series")), one = known ?? series[0];
  let at = 0;
  const runs = one.gaps.map((gap) => moments[(at += gap)]), end = Math.max(1, runs.length - 1);
  const place = (commit) => runs.findIndex((run) => run[0] === commit);
  const changes = one.changes.map((change) => ({ ...change, first: place(change.commit), last: place(change.until) }));
  const min = Math.max(0, Math.min(Number(asked.get("from")) || 0, end - 1));
  drawSeries(one, runs, changes, min, Math.max(min + 1, Math.min(Number(asked.get("to")) || end, end)));
  find("#unknown").hidden = Boolean(known) || !asked.has("series");
  find("#series h2").textContent = `${one.cells[0]}: ${one.cells[1]}`;
  find("#better").textContent = one.better;
  find("#all").href = address(one);
  find("#latest").href = address(one, { from: Math.max(0, runs.length - 30) });
  find("#changes").replaceChildren(...changes.map((change) => describeChange(one, change, runs)));
  document.title = `${find("#series h2").textContent} · spyre-perf`;
  shown = one;
  list();
}

function row(one) {
  const link = make("a", { href: address(one), ariaCurrent: one === shown ? "true" : null }, ...one.cells[0].split(/(?<=::)/).flatMap((part) => [part, make("wbr")]));
  // The address does not change for the series that is already shown, which may be out of sight.
  link.onclick = () => { if (link.hash === location.hash) reveal(); };
  const cells = one.cells.slice(1).map((text) => make("td", {}, text));
  cells.slice(2, -1).forEach((cell, i) => { cell.dataset.label = find("thead tr").cells[i + 3].textContent.toLowerCase(); });
  return make("tr", { className: one.changes[0]?.tone ?? "" }, make("td", { className: "test" }, link), ...cells);
}

function list() {
  const words = find("#search").value.toLowerCase().split(" ");
  const found = series.filter((one) => words.every((word) => one.cells.join(" ").toLowerCase().includes(word)));
  find("tbody").replaceChildren(...found.slice(0, MOST_ROWS).map(row));
  find("#count").textContent = `${Math.min(found.length, MOST_ROWS)} of ${series.length} series are listed, worst first.`;
}

function reveal() {
  find("#series h2").focus({ preventScroll: true });
  find("#series").scrollIntoView();
}

let shown;
history.scrollRestoration = "manual";
find("#search").oninput = list;
onhashchange = () => { show(); reveal(); };
show();
