// The run over time, in charts that zoom together. A line's `value(from, to)` sums up a range of
// the recorded bins, so that a narrow chart can merge them.

const total = (bins, from, to) => sum(bins.slice(from, to));
const meanOf =
  (bins, unit = 1) =>
  (from, to) =>
    total(bins, from, to) / (to - from) / unit;
const rateOf = (bins) => meanOf(bins, data.recorded.bin_s);
const used = (bins) => bins.some((value) => value > 0);

// The first of a run's pools decodes, and a second prefills.
const poolName = (recording, index) =>
  recording.pools.length > 1 ? ["decode", "prefill"][index] : null;

const poolLines = (recording, key) =>
  recording.pools.map((pool, i) => {
    const name = poolName(recording, i);
    return { label: name ? `${name} pool` : "in replicas", value: meanOf(pool[key]) };
  });

function trendLines({ count, sum_ms, worst_ms }) {
  const ifAny = (value) => (from, to) => (total(count, from, to) > 0 ? value(from, to) : null);
  return [
    { label: "mean", value: ifAny((from, to) => total(sum_ms, from, to) / total(count, from, to)) },
    {
      label: "worst",
      value: ifAny((from, to) => most(worst_ms.slice(from, to))),
      detail: true,
      style: 4,
    },
  ];
}

// A `detail` line is left out when policies are compared.
const PANELS = [
  {
    title: "Traffic",
    unit: "Requests/s",
    lines: (r) => [
      { label: "completed", value: rateOf(r.completed) },
      { label: "arrived", value: rateOf(r.arrived), detail: true, style: 4 },
      used(r.failed) && { label: "failed", value: rateOf(r.failed), style: 3 },
    ],
  },
  { title: "Running", unit: "Requests", lines: (r) => poolLines(r, "running") },
  {
    title: "Waiting",
    unit: "Requests",
    lines: (r) => [
      ...poolLines(r, "waiting"),
      used(r.held) && { label: "held by routers", value: meanOf(r.held), style: 2 },
    ],
  },
  { title: "KV cache in use", unit: "% of capacity", lines: (r) => poolLines(r, "kv_percent") },
  { title: "TTFT, by time of arrival", unit: "TTFT (ms)", lines: (r) => trendLines(r.ttft) },
  { title: "TPOT, by time of arrival", unit: "TPOT (ms)", lines: (r) => trendLines(r.tpot) },
];

const linesOfRun = (panel, index) =>
  panel
    .lines(data.recorded.runs[index])
    .filter(Boolean)
    .map((line, i) => ({ ...styleOf(line.style ?? i), ...line, key: line.label }));

// Colour tells the policies apart, and dashes the lines of one.
function linesCompared(panel, runs) {
  return runs.flatMap((run, index) => {
    const lines = linesOfRun(panel, index).filter((line) => !line.detail);
    return lines.map((line, i) => ({
      ...styleOf(index),
      ...(i > 0 && { dash: DASHES[Math.min(line.style ?? i, DASHES.length - 1)] }),
      label: lines.length > 1 ? `${run.policy}, ${line.label}` : run.policy,
      part: line.label,
      key: run.policy,
      value: line.value,
    }));
  });
}

// The span of time in view, in seconds.
class Zoom {
  constructor(end, narrowest, onChange) {
    Object.assign(this, { from: 0, to: end, end, narrowest, onChange });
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
    return { x: { ...x, label: `Simulated time (${x.unit})` }, select };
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
  const { bin_s, runs } = data.recorded;
  const slices = zoom.slices(bin_s, runs[0].arrived.length, count);
  const values = lines.map((line) => slices.map(({ from, to }) => line.value(from, to)));
  const points = (plot, i) =>
    slices.flatMap(({ middle }, at) =>
      values[i][at] === null ? [] : [[plot.x(middle), plot.y(values[i][at])]],
    );
  return {
    ...zoom.axis(),
    height: 180,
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

function chartsOfRun(index, zoom) {
  const charts = PANELS.map((panel) => {
    const [lines, hidden] = [linesOfRun(panel, index), new Set()];
    return panelChart(
      panel,
      lines,
      hidden,
      zoom,
      lines.length > 1 && legend(lines, lineSwatch, hidden, zoom.onChange),
    );
  });
  return [columns(2, charts), replicaChart(data.recorded.runs[index], zoom)];
}

function chartsCompared(runs, zoom) {
  const hidden = new Set();
  const policies = runs.map((run, i) => ({ ...styleOf(i), label: run.policy }));
  const charts = PANELS.map((panel) => {
    const lines = linesCompared(panel, runs);
    const parts = distinct(lines.map((line) => line.part));
    const key = parts.map((part) => {
      const { dash } = lines.find((line) => line.part === part);
      return html(
        "span",
        {},
        parts.length > 1 && lineSwatch({ colour: "var(--muted)", dash }),
        part,
      );
    });
    return panelChart(panel, lines, hidden, zoom, html("div", { class: "legend" }, key));
  });
  return [legend(policies, lineSwatch, hidden, zoom.onChange), columns(2, charts)];
}

function timelineSection(runs, title) {
  const { bin_s, runs: recordings } = data.recorded;
  const body = html("div");
  const zoom = new Zoom(bin_s * recordings[0].arrived.length, 8 * bin_s, () => redraw(body));
  const show = (index) =>
    fill(body, index === null ? chartsCompared(runs, zoom) : chartsOfRun(index, zoom));
  show(runs.length > 1 ? null : 0);
  const policies = [[null, "All, compared"], ...runs.map((run, i) => [i, run.policy])];
  const hint = note(`Drag across a chart to zoom, down to means over ${duration(bin_s)}.`);
  return section(
    "timeline",
    title,
    controls(runs.length > 1 && menu("Policy", policies, show), zoom.buttons(), hint),
    body,
  );
}
