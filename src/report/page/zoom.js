// Charts over time that zoom together. A line's `value(from, to)` sums up a range of bins, so that
// a narrow chart can merge them.

// The span of time in view, in seconds.
class Zoom {
  constructor(end, narrowest, onChange, name = "Simulated time") {
    Object.assign(this, { from: 0, to: end, end, narrowest, onChange, name });
  }

  show(from, to) {
    const span = Math.min(Math.max(to - from, this.narrowest), this.end);
    this.from = clamp((from + to - span) / 2, 0, this.end - span);
    this.to = this.from + span;
    this.onChange();
  }

  // Moves each edge by a share of the span.
  nudge(left, right) {
    const span = this.to - this.from;
    this.show(this.from + left * span, this.to + right * span);
  }

  // The x axis of a chart, and its answer to a drag.
  axis() {
    const x = timeScale(this.from, this.to);
    const select = (from, to) => this.show(x.at(from), x.at(to));
    return { x: { ...x, label: `${this.name} (${x.unit})` }, select };
  }

  // At most about `count` ranges of bins, which cover the view.
  slices(binSeconds, bins, count) {
    const first = Math.floor(this.from / binSeconds);
    const last = Math.min(Math.ceil(this.to / binSeconds), bins);
    const stride = Math.ceil((last - first) / count);
    return integers(0, Math.ceil((last - first) / stride) - 1).map((i) => {
      const [from, to] = [first + i * stride, Math.min(first + (i + 1) * stride, last)];
      const [start, stop] = [from, to].map((bin) => clamp(bin * binSeconds, this.from, this.to));
      const digits = clamp(1 - Math.floor(Math.log10(stride * binSeconds)), 0, 12);
      const edge = (bin) => plain(Number((bin * binSeconds).toFixed(digits)));
      const title = `${edge(from)} to ${edge(to)} s`;
      return { from, to, start, stop, middle: (start + stop) / 2, title };
    });
  }

  buttons() {
    const button = (name, text, onclick) =>
      html("button", { "aria-label": name, title: name, onclick }, text);
    return html(
      "span",
      { class: "buttons" },
      button("Zoom in", "+", () => this.nudge(0.25, -0.25)),
      button("Zoom out", "−", () => this.nudge(-0.5, 0.5)),
      button("Earlier", "←", () => this.nudge(-0.5, -0.5)),
      button("Later", "→", () => this.nudge(0.5, 0.5)),
      button("Whole run", "Whole run", () => this.show(0, this.end)),
    );
  }
}

function timeChart(panel, lines, zoom, count) {
  const { bin_s, bins } = panel.grid ?? {
    bin_s: data.recorded.bin_s,
    bins: data.recorded.runs[0].arrived.length,
  };
  const slices = zoom.slices(bin_s, bins, count);
  const values = lines.map((line) => slices.map(({ from, to }) => line.value(from, to)));
  const points = (plot, i) =>
    slices.flatMap(({ middle }, at) =>
      values[i][at] === null ? [] : [[plot.x(middle), plot.y(values[i][at])]],
    );
  return {
    ...zoom.axis(),
    height: panel.height ?? 180,
    y: { ...scaleFromZero([1, ...values.flat()]), label: panel.unit },
    marks: (plot) => lines.map((line, i) => lineMark(line, points(plot, i))).reverse(),
    hover(plot, pointerX) {
      const slice = minBy(slices, ({ middle }) => Math.abs(plot.x(middle) - pointerX));
      const [at, x] = [slices.indexOf(slice), plot.x(slice.middle)];
      return {
        title: `${panel.unit}, ${slice.title}`,
        rows: lines.map((line, i) => [line.label, rounded(values[i][at]), lineSwatch(line)]),
        marks: [
          segment("cursor", x, plot.top, x, plot.bottom),
          lines.map((line, i) => values[i][at] !== null && dot(line, x, plot.y(values[i][at]))),
        ],
      };
    },
  };
}

function panelChart(panel, lines, hidden, zoom, key) {
  const describe = (width) =>
    timeChart(
      panel,
      lines.filter((line) => !hidden.has(line.key)),
      zoom,
      width / 5,
    );
  return chart(panel.title, describe, key);
}

// Panels of {title, unit, lines, grid}, one above another. `show` puts others in their place.
function stackedCharts(panels, axisName, moreControls = () => null) {
  const { bin_s, bins } = panels[0].grid;
  const body = html("div", { class: "columns" });
  const zoom = new Zoom(bin_s * bins, 8 * bin_s, () => redraw(body), axisName);
  const draw = (panel) => {
    const lines = panel.lines.filter(Boolean).map((line, i) => ({ ...styleOf(i), ...line, key: line.label }));
    const hidden = new Set();
    const key = lines.length > 1 && legend(lines, lineSwatch, hidden, zoom.onChange);
    return panelChart(panel, lines, hidden, zoom, key);
  };
  const show = (chosen) => fill(body, chosen.map(draw));
  const hint = note(`Drag across a chart to zoom, down to means over ${duration(bin_s)}.`);
  return { node: [controls(moreControls(), zoom.buttons(), hint), show(panels)], show };
}
