// The page of `tokenyard simulate`: one run, or one for each policy.

const runs = data.report.policies ?? [data.report];
const several = runs.length > 1;
const objectives = runObjectives(runs[0]);

const scales = Boolean(runs[0].scaling);
if (scales) for (const run of runs) run.policy = `${run.autoscaler} + ${run.policy}`;

// As the text report ranks them.
const attained = (run) => Math.min(run.slo_attainment, scales ? ENOUGH_ATTAINMENT : 1);
const burden = (run) => (scales ? run.gpu_hours : run.mean_e2el_ms);
const knowsFuture = (run) => run.autoscaler === "oracle";
const [leader] = [...runs].sort(
  (a, b) => knowsFuture(a) - knowsFuture(b) || attained(b) - attained(a) || burden(a) - burden(b),
);

function simulationVerdict() {
  const requests = countOf(requestsOf(leader), "request");
  if (requestsOf(leader) === 0) return "The workload has no requests";
  if (runs.every((run) => run.completed === 0))
    return `No request completed, out of ${commas(leader.failed)}`;
  const but = runs.some(knowsFuture) && !knowsFuture(leader) ? ", but for the oracle" : "";
  if (several && scales && leader.slo_attainment >= ENOUGH_ATTAINMENT)
    return `On ${requests}, ${leader.policy} costs least of those that attain 99%${but}`;
  const merit = objectives ? "most within their objectives" : "lowest mean latency";
  if (several) return `On ${requests}, ${leader.policy} has the ${merit}${but}`;
  if (objectives) return `${percent(leader.slo_attainment)} of ${requests} met ${objectives}`;
  return `${commas(leader.completed)} of ${requests} completed in ${duration(leader.duration)}`;
}

function simulationSummary(run) {
  const setup = [
    run.engine,
    !several && run.policy,
    run.routers > 1 && countOf(run.routers, "router"),
  ];
  const cost =
    run.cost > 0 && `${dollars(run.cost_per_million_output_tokens)} per million output tokens`;
  const figures = [
    objectives && [
      "Within objectives",
      percent(run.slo_attainment),
      `${rounded(run.request_goodput)} requests/s`,
    ],
    [
      "Completed",
      commas(run.completed),
      `in ${duration(run.duration)}`,
      countOf(run.preemptions, "preemption"),
    ],
    [
      "Output tokens/s",
      rounded(run.output_throughput),
      `${rounded(run.tokens_per_s_per_gpu)} for each GPU`,
    ],
    latencyTile(run, "ttft"),
    latencyTile(run, "tpot"),
    ["GPU-hours", rounded(run.gpu_hours), cost],
  ];
  return [
    html(
      "p",
      {},
      html("b", {}, `${run.model} on ${gpusText(run)}`),
      `: ${[scales ? `${run.fleet} at first` : run.fleet, ...setup.filter(Boolean)].join(", ")}.`,
      several && ` The figures here are those of ${run.policy}.`,
    ),
    run.completed > 0 && tiles(figures),
    runCautions(run),
  ];
}

function policySection() {
  const rows = runs.map((summary) => ({ summary }));
  const columnList = [["Policy", (row) => row.summary.policy], ...summaryColumns(objectives)];
  return section(
    "policies",
    "Policies",
    table(columnList, rows, { highlight: rows[runs.indexOf(leader)] }),
  );
}

function percentileSection(run) {
  const statistic = (title, key) => [
    `${title} (ms)`,
    ([metric]) => latencyOf(run, `${key}_${metric}`),
    rounded,
  ];
  const columnList = [
    ["Latency", ([, title, short]) => `${title} (${short})`],
    statistic("Mean", "mean"),
    statistic("Median", "median"),
    statistic("p90", "p90"),
    statistic("p99", "p99"),
  ];
  return section(
    "percentiles",
    "Percentiles",
    table(columnList, [...LATENCIES, ["itl", "Gap between tokens", "ITL"]]),
  );
}

const served = runs.some((run) => run.completed > 0);
showPage(
  {
    command: "simulate",
    basis: SIMULATED,
    verdict: simulationVerdict(),
    summary: simulationSummary(leader),
  },
  served && [
    scalingSection(runs, leader),
    latencySection(runs, "Latency"),
    timelineSection(runs, "Timeline"),
    breakdownSection(runs),
    several ? policySection() : percentileSection(leader),
    classSection(runs),
  ],
);
