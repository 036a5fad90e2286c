// Cumulative distributions of latency: a curve for each policy, or for each class of one run.

const LATENCIES = [
  ["ttft", "Time to first token", "TTFT"],
  ["tpot", "Time per output token", "TPOT"],
  ["e2el", "End-to-end latency", "E2EL"],
];

function latencyCurves(runs, className) {
  const recordings = data.recorded.runs;
  if (runs.length === 1) {
    const { classes } = recordings[0];
    return classes.map(({ name, quantiles_ms }, i) => ({
      ...styleOf(i),
      label: classes.length > 1 ? name : "all requests",
      quantiles_ms,
      classes: [name],
    }));
  }
  return recordings.map((recording, i) => {
    const chosen = recording.classes.find(({ name }) => name === className);
    const classes = (chosen ? [chosen] : recording.classes).map(({ name }) => name);
    return {
      ...styleOf(i),
      label: runs[i].policy,
      quantiles_ms: (chosen ?? recording).quantiles_ms,
      classes,
    };
  });
}

// One for each value that the curves' classes have. It names a class that it is special to.
function objectivesOf(run, curves, metric) {
  const names = distinct(curves.flatMap((curve) => curve.classes));
  const valueOf = (name) => run.classes[name][`${metric}_objective_ms`];
  return distinct(names.map(valueOf))
    .filter((ms) => ms != null)
    .map((ms) => {
      const owners = names.filter((name) => valueOf(name) === ms);
      const owner = owners.length === 1 && names.length > 1 ? owners[0].slice(0, 16) : "objective";
      return { ms, text: `${owner} ${plain(ms)} ms` };
    });
}

function objectiveMark(plot, { ms, text }) {
  const x = plot.x(ms);
  // Below a rising curve and to the right of the line is where there is room.
  return [
    segment("objective", x, plot.top, x, plot.bottom),
    upright("label", x + 13, plot.bottom - 6, "start", text),
  ];
}

function distributionChart(run, allCurves, [metric, , short], tail) {
  const curves = allCurves.filter((curve) => curve.quantiles_ms[metric]);
  if (!curves.length) return { empty: `No request shown has a ${short}.` };
  const { levels } = data.recorded;
  const objectives = objectivesOf(run, curves, metric);
  const values = [
    ...curves.flatMap((curve) => curve.quantiles_ms[metric]),
    ...objectives.map((o) => o.ms),
  ];
  const [low, high] = [least(values), most(values)];
  const logarithmic = low > 0 && high > 30 * low;
  const x = logarithmic ? logScale(low / 1.2, high * 1.2) : scaleFromZero(values);
  const y = tail
    ? tailScale
    : { ...linearScale(0, 1, levelText), ticks: () => [0, 0.25, 0.5, 0.75, 1] };
  const place = (plot, curve, i) => [plot.x(curve.quantiles_ms[metric][i]), plot.y(levels[i])];
  return {
    height: 250,
    x: { ...x, label: `${short} (ms${logarithmic ? ", log scale" : ""})` },
    y: { ...y, label: "Requests at or below" },
    marks: (plot) => [
      curves.map((curve) =>
        lineMark(
          curve,
          levels.map((_, i) => place(plot, curve, i)),
        ),
      ),
      objectives.map((objective) => objectiveMark(plot, objective)),
    ],
    hover(plot, _, pointerY) {
      const i = levels.indexOf(minBy(levels, (level) => Math.abs(plot.y(level) - pointerY)));
      const height = plot.y(levels[i]);
      return {
        title: `${short}, p${plain(100 * levels[i])}`,
        rows: curves.map((curve) => [
          curve.label,
          millis(curve.quantiles_ms[metric][i]),
          lineSwatch(curve),
        ]),
        marks: [
          segment("cursor", plot.left, height, plot.right, height),
          curves.map((curve) => dot(curve, ...place(plot, curve, i))),
        ],
      };
    },
  };
}

function latencySection(runs, title) {
  const view = { className: null, tail: false };
  const hidden = new Set();
  const shown = () =>
    latencyCurves(runs, view.className).filter((curve) => !hidden.has(curve.label));
  const change = (key) => (value) => {
    view[key] = value;
    redraw(node);
  };
  const curves = latencyCurves(runs, null);
  const classes = data.recorded.runs[0].classes.map(({ name }) => [name, name]);
  const node = section(
    "latency",
    title,
    controls(
      choice(
        "Percentiles",
        [
          [false, "All"],
          [true, "Tail"],
        ],
        change("tail"),
      ),
      runs.length > 1 &&
        classes.length > 1 &&
        menu("Class", [[null, "All"], ...classes], change("className")),
      curves.length > 1 && legend(curves, lineSwatch, hidden, () => redraw(node)),
    ),
    columns(
      3,
      LATENCIES.map((metric) =>
        chart(metric[1], () => distributionChart(runs[0], shown(), metric, view.tail)),
      ),
    ),
    runs.some((run) => run.failed > 0) &&
      note("Failed requests have no latency, and are not in these curves."),
  );
  return node;
}
