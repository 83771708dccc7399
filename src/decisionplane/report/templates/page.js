// Return `value` as a CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe.
function formatCsvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^\s*[=@+-]/.test(value) && isNaN(value);
  const text = isFormula ? "'" + value : value;
  return '"' + text.replaceAll('"', '""') + '"';
}

// Undo the HTML escaping that labels need for Plotly.
function unescapeLabel(value) {
  if (typeof value !== "string") return value;
  return value.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function saveCsv(fileStem, rows) {
  const text = "\ufeff" + rows.map(row => row.map(formatCsvCell).join(",")).join("\r\n") + "\r\n";
  const link = document.createElement("a");
  link.download = fileStem + ".csv";
  link.href = URL.createObjectURL(new Blob([text], {type: "text/csv"}));
  link.click();
}

// Return the values of a figure as a header row followed by data rows.
function extractFigureRows({data, layout: {xaxis, yaxis}}) {
  const isHeatmap = Boolean(data[0].z);
  if (isHeatmap) return [["", ...xaxis.ticktext], ...data[0].z.map((row, index) => [yaxis.ticktext[index], ...row])];
  const header = ["series", "name", xaxis.title?.text ?? "x", yaxis.title?.text ?? "y"];
  if (data.some(trace => trace.error_x || trace.error_y)) header.push("lowest", "highest");
  const rows = [header];
  for (const trace of data) {
    const errorBars = trace.error_x ?? trace.error_y;
    const values = trace.error_x ? trace.x : trace.y;
    trace.x.forEach((x, index) => {
      const row = [trace.name, Array.isArray(trace.text) ? trace.text[index] : trace.text, x, trace.y?.[index]];
      if (errorBars) {
        const bounds = [values[index] - errorBars.arrayminus[index], values[index] + errorBars.array[index]];
        row.push(...bounds.map(bound => Number(bound.toPrecision(5))));
      }
      rows.push(row);
    });
  }
  return rows;
}

const figures = JSON.parse(document.getElementById("figures").textContent);
const plotConfig = {responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]]};
const plotPromises = Object.entries(figures).map(([id, figure]) => {
  const element = document.getElementById(id);
  const [svgButton, csvButton] = element.parentElement.querySelectorAll("button");
  svgButton.onclick = () => Plotly.downloadImage(element, {format: "svg", filename: id, width: element.clientWidth, height: figure.layout.height});
  csvButton.onclick = () => saveCsv(id, extractFigureRows(figure).map(row => row.map(unescapeLabel)));
  return Plotly.newPlot(element, figure.data, figure.layout, plotConfig);
});
Promise.all(plotPromises).then(() => document.body.dataset.drawn = plotPromises.length);

document.getElementById("save-equation")?.addEventListener("click", () => {
  const {names, columns} = JSON.parse(document.getElementById("equation").textContent);
  const rows = columns[0].map((_, index) => columns.map(column => column[index]));
  saveCsv("equation", [["variable", ...names], ...rows]);
});

// Paper is narrower than the screen, and the browser does not resize figures for it.
for (const [eventName, width] of [["beforeprint", 680], ["afterprint", null]]) {
  addEventListener(eventName, () => Object.keys(figures).forEach(id => Plotly.relayout(id, {width, autosize: !width})));
}
