const { moments, series } = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const TONES = { fail: "--bad", warn: "--warn", pass: "--good" };
// Laying out more rows would delay the page, and a search reaches the rest.
const MOST_ROWS = 300;
// Plotly reads tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function draw(one) {
  let at = 0;
  const points = one.gaps.map((gap) => moments[(at += gap)]);
  const place = (commit) => points.findIndex((point) => point[0] === commit);
  const ticks = [...points.keys()].filter((i) => i % Math.ceil(points.length / 7) === 0);
  find("#title").textContent = `${one.cells[0]}: ${one.cells[1]}`;
  find("#changes").replaceChildren(...one.changes.map((change) => {
    const [commit, , subject] = points[place(change.commit)];
    const coincides = change.coincides && `; coincides with ${change.coincides}`;
    const textContent = `${change.text} at ${commit} ${subject}${coincides}`;
    return Object.assign(document.createElement("li"), { className: change.tone, textContent });
  }));
  const trace = {
    y: one.values,
    text: points.map((point) => point.map(plain).join("<br>")),
    hovertemplate: "<b>%{y}</b><br>%{text}<extra></extra>",
    mode: "lines+markers",
    line: { color: colour("--now"), width: 1 },
    marker: { size: 4 },
  };
  const shapes = one.changes.map((change) => ({
    type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", opacity: 0.3,
    x0: place(change.commit) - 0.5,
    x1: place(change.until) + (change.until === change.commit ? -0.5 : 0),
    fillcolor: colour(TONES[change.tone]),
    line: { color: colour(TONES[change.tone]), width: 4 },
  }));
  const axis = { gridcolor: colour("--rule"), zeroline: false, automargin: true };
  Plotly.newPlot("chart", [trace], {
    shapes,
    xaxis: { ...axis, tickvals: ticks, ticktext: ticks.map((i) => plain(points[i][0].slice(0, 8)) + "<br>" + plain(points[i][1].slice(0, 10))) },
    yaxis: { ...axis, title: { text: plain(one.unit) } },
    margin: { t: 24, r: 30, b: 40, l: 60 },
    font: { color: colour("--muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  }, { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] });
}

function row(one) {
  const element = document.createElement("tr");
  element.className = one.changes[0]?.tone ?? "";
  element.tabIndex = 0;
  for (const cell of one.cells) element.insertCell().textContent = cell;
  element.cells[0].className = "test";
  element.onclick = () => {
    find("[aria-selected]")?.removeAttribute("aria-selected");
    element.setAttribute("aria-selected", true);
    draw(one);
  };
  element.onkeydown = (event) => event.key === "Enter" && element.click();
  return element;
}

function list() {
  const words = find("#search").value.toLowerCase().split(" ");
  const found = series.filter((one) => words.every((word) => one.cells.join(" ").toLowerCase().includes(word)));
  find("tbody").replaceChildren(...found.slice(0, MOST_ROWS).map(row));
  find("#count").textContent = `${Math.min(found.length, MOST_ROWS)} of ${series.length} series are listed.`;
}

find("#search").oninput = list;
list();
find("tbody tr").click();
