// A fleet that scales: its load, forecast, replicas, attainment and cost over time.

const ENOUGH_ATTAINMENT = 0.99;

function scalingPanels(runs) {
  const bin_s = least(runs.map((run) => run.scaling.bin_s));
  const grid = { bin_s, bins: Math.ceil(most(runs.map((run) => run.duration)) / bin_s) };
  const binsOf = ({ scaling }, from, to) =>
    scaling.over_time.slice(
      Math.floor((from * bin_s) / scaling.bin_s),
      Math.ceil((to * bin_s) / scaling.bin_s),
    );
  const mean = (run, value, weight) => (from, to) => {
    const bins = binsOf(run, from, to).filter((bin) => value(bin) !== null);
    const whole = sum(bins.map(weight));
    return whole > 0 ? sum(bins.map((bin) => value(bin) * weight(bin))) / whole : null;
  };
  const overTime = (run, value) => mean(run, value, (bin) => bin.duration_s);
  const each = (value) => runs.map((run) => ({ label: run.policy, value: value(run) }));
  const paidFor = (run) => overTime(run, (bin) => bin.ready + bin.starting + bin.draining);
  const missed = (bin) => (bin.slo_attainment === null ? null : 100 * (1 - bin.slo_attainment));

  const [first] = runs;
  const forecasts = first.scaling.over_time.some((bin) => bin.forecast !== null);
  const load = { label: "load", value: overTime(first, (bin) => bin.load), colour: "var(--muted)" };
  const ofOne = [
    { label: "paid for", value: paidFor(first) },
    { label: "ready", value: overTime(first, (bin) => bin.ready) },
  ];
  return [
    runs.length === 1 && {
      title: "Load, and its forecast a start-up time earlier",
      unit: "Full replicas",
      lines: [
        load,
        forecasts && { label: "median", value: overTime(first, (bin) => bin.forecast) },
        forecasts && { label: "upper quantile", value: overTime(first, (b) => b.forecast_upper) },
      ],
    },
    { title: "Replicas", unit: "Replicas", lines: [...(runs.length > 1 ? each(paidFor) : ofOne), load] },
    {
      title: "Missed objectives, by time of arrival",
      unit: "% of requests",
      lines: each((run) => mean(run, missed, (bin) => bin.requests)),
    },
    {
      title: "Cost so far",
      unit: first.cost > 0 ? "Dollars" : "GPU-hours",
      lines: each(
        (run) => (_, to) => sum(binsOf(run, 0, to).map((b) => (first.cost > 0 ? b.cost : b.gpu_hours))),
      ),
    },
  ]
    .filter(Boolean)
    .map((panel) => ({ ...panel, grid }));
}

function scalerTable(runs, leader) {
  const columnList = [
    ["Autoscaler + policy", (run) => run.policy],
    ["Met", (run) => run.slo_attainment, percent],
    ["GPU-hours", (run) => run.gpu_hours, rounded],
    ["Cost", (run) => run.cost, dollars],
    ["Mean replicas", (run) => run.scaling.mean_replicas, rounded],
    ["Most", (run) => run.scaling.most_replicas, commas],
    ["Starts", (run) => run.scaling.starts, commas],
    ["p99 TTFT (ms)", (run) => run.p99_ttft_ms, rounded],
  ];
  return table(columnList, runs, { highlight: runs.length > 1 ? leader : null });
}

function scalingSection(runs, leader) {
  if (!runs[0].scaling || runs[0].duration === 0) return null;
  const views = [[runs, "All, compared"], ...runs.map((run) => [[run], run.policy])];
  const { node, show } = stackedCharts(scalingPanels(runs), "Simulated time", () =>
    runs.length > 1 && menu("Autoscaler", views, (chosen) => show(scalingPanels(chosen))),
  );
  return section("scaling", "Scaling", scalerTable(runs, leader), node);
}
