// Chart rendering, click handling, and PNG and CSV export.

function downloadFile(url, name) {
  createElement("a", { href: url, download: `${report.stem}-${name}` }).click();
}

function handleChartClick({ points: [{ customdata: action }] }) {
  if (action?.filters) setFilters(action.filters);
  if (action?.play) {
    const rally = report.rallies.find(({ number }) => number === action.play);
    if (!visibleRallies.includes(rally)) setFilters({});
    playRally(rally, action.at);
    getElement("rallies").scrollIntoView();
    rows.get(rally).scrollIntoView({ block: "nearest" });
  }
}

async function downloadChartImage(name) {
  const chart = getElement(`chart-${name}`);
  // The exported image needs its own title, because the heading is outside the chart.
  const title = { text: chart.getAttribute("aria-label"), x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
  const margin = { ...chart.layout.margin, t: chart.layout.margin.t + 40 };
  const size = { width: Math.max(chart.clientWidth, 700), height: chart.layout.height + 40 };
  const figure = { data: chart.data, layout: { ...chart.layout, title, margin } };
  downloadFile(await Plotly.toImage(figure, { format: "png", scale: 2, ...size }), `${name}.png`);
}

for (const [name, { data, layout }] of Object.entries(report.charts)) {
  getElement(`chart-${name}`).style.height = `${layout.height}px`;
  Plotly.newPlot(`chart-${name}`, data, layout, { displayModeBar: false, responsive: true }).then((chart) =>
    chart.on("plotly_click", handleChartClick),
  );
}
for (const button of document.querySelectorAll("[data-png]")) {
  button.onclick = () => downloadChartImage(button.dataset.png);
}
for (const button of document.querySelectorAll("[data-csv]")) {
  const name = button.dataset.csv;
  button.onclick = () => downloadFile(URL.createObjectURL(new Blob([report.tables[name]], { type: "text/csv" })), `${name}.csv`);
}
