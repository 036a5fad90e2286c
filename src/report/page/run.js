// Words and figures for a simulated run: an object of `simulate --json`, or a plan's candidate.

const SIMULATED = "Simulated, not measured";

const gpusText = (run) => `${commas(run.gpus)} × ${data.wording.gpus[run.gpu]}`;
const requestsOf = (run) => run.completed + run.failed;

function objectivesText(requestClass) {
  return [
    ["TTFT", requestClass.ttft_objective_ms],
    ["TPOT", requestClass.tpot_objective_ms],
  ]
    .filter(([, ms]) => ms != null)
    .map(([name, ms]) => `${name} ≤ ${plain(ms)} ms`)
    .join(" and ");
}

// Empty if there are none.
function runObjectives(run) {
  const texts = distinct(Object.values(run.classes).map(objectivesText));
  return texts.length > 1 ? "their objectives" : texts[0];
}

// The JSON has 0 for a latency that no request had.
const latencyOf = (summary, key) => summary[`${key}_ms`] || null;

function latencyTile(run, metric) {
  const interval = run[`${metric}_interval_ms`];
  return [
    `Mean ${metric.toUpperCase()}`,
    millis(latencyOf(run, `mean_${metric}`)),
    interval && `80% interval ${intervalText(interval)}`,
    `p99 ${millis(latencyOf(run, `p99_${metric}`))}`,
  ];
}

function runCautions(run) {
  const failures = Object.entries(run.failure_reasons).map(
    ([reason, count]) => `${commas(count)} because ${data.wording.failures[reason]}`,
  );
  return [
    caution(`${countOf(run.failed, "request")} failed`, failures),
    caution("Little measured data lies behind", run.completed > 0 ? run.extrapolations : []),
  ];
}

// Columns for rows that hold a run's or a class's figures as `summary`.
function summaryColumns(withObjectives) {
  const latency = (title, key) => [`${title} (ms)`, (row) => latencyOf(row.summary, key), rounded];
  const share = (key) => (row) => (requestsOf(row.summary) > 0 ? row.summary[key] : null);
  return [
    withObjectives && ["Met", share("slo_attainment"), percent],
    ["Completed", (row) => row.summary.completed, commas],
    ["Failed", (row) => row.summary.failed, commas],
    latency("Mean TTFT", "mean_ttft"),
    latency("p99 TTFT", "p99_ttft"),
    latency("Mean TPOT", "mean_tpot"),
    latency("p99 TPOT", "p99_tpot"),
    latency("Mean E2EL", "mean_e2el"),
    latency("p99 E2EL", "p99_e2el"),
    ["Prefix hits", share("prefix_hit_rate"), percent],
    ["Preempted", (row) => row.summary.preempted_requests, commas],
  ];
}

function classSection(runs) {
  if (Object.keys(runs[0].classes).length < 2) return null;
  const rows = runs.flatMap((run) =>
    Object.entries(run.classes).map(([name, summary]) => ({ name, policy: run.policy, summary })),
  );
  const columnList = [
    ["Class", (row) => row.name],
    runs.length > 1 && ["Policy", (row) => row.policy],
    ...summaryColumns(runObjectives(runs[0])),
  ];
  return section("classes", "Request classes", table(columnList, rows));
}
