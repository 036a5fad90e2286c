// The engines of a run over time.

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

// A scaled fleet is recorded as if it were at its largest, but only running replicas have a cache.
function cacheLines(recording, { scaling, dwdp }) {
  const lines = poolLines(recording, "kv_percent");
  if (!scaling) return lines;
  const perBin = data.recorded.bin_s / scaling.bin_s;
  const value = (from, to) => {
    const bins = scaling.over_time.slice(Math.floor(from * perBin), Math.ceil(to * perBin));
    const engines = (dwdp * sum(bins.map((bin) => bin.ready + bin.draining))) / bins.length;
    return engines > 0 ? (lines[0].value(from, to) * recording.pools[0].engines) / engines : null;
  };
  return [{ ...lines[0], value }];
}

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
  { title: "KV cache in use", unit: "% of capacity", lines: cacheLines },
  { title: "TTFT, by time of arrival", unit: "TTFT (ms)", lines: (r) => trendLines(r.ttft) },
  { title: "TPOT, by time of arrival", unit: "TPOT (ms)", lines: (r) => trendLines(r.tpot) },
];

const linesOfRun = (panel, runs, index) =>
  panel
    .lines(data.recorded.runs[index], runs[index])
    .filter(Boolean)
    .map((line, i) => ({ ...styleOf(line.style ?? i), ...line, key: line.label }));

// Colour tells the policies apart, and dashes the lines of one.
function linesCompared(panel, runs) {
  return runs.flatMap((run, index) => {
    const lines = linesOfRun(panel, runs, index).filter((line) => !line.detail);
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

function chartsOfRun(runs, index, zoom) {
  const charts = PANELS.map((panel) => {
    const [lines, hidden] = [linesOfRun(panel, runs, index), new Set()];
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
    fill(body, index === null ? chartsCompared(runs, zoom) : chartsOfRun(runs, index, zoom));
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
