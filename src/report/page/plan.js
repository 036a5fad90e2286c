// The page of `tokenyard plan`.

const { report, question } = data;
const hasBudget = question.total_gpus !== null;

// A GPU without a price costs 0 in the JSON.
const priced = (run, amount) => (run.cost_per_hour > 0 ? amount : null);
const tokenCost = (run) => priced(run, run.sustained.cost_per_million_output_tokens);
const goodputText = (run) => `${rounded(run.sustained.request_goodput)} requests/s`;

const loadText = (run) =>
  run.request_rate === null
    ? countOf(question.clients, "client")
    : `${rounded(run.request_rate)} requests/s`;

function planVerdict(best) {
  if (hasBudget)
    return `Highest goodput for ${best.model} on ${gpusText(best)}: ${goodputText(best)}`;
  return `Cheapest fleet for ${best.model} at ${loadText(best)}: ${gpusText(best)}`;
}

function attainmentText(best) {
  const requests = countOf(requestsOf(best), "simulated request");
  const objectives = runObjectives(best);
  if (!objectives)
    return `It keeps up over ${requests}. Set --ttft and --tpot to bound their latency.`;
  const scope = Object.keys(best.classes).length > 1 ? " of each class" : "";
  const required = `${percent(question.attainment)} required${scope}`;
  const margin = `${required}; ${percent(best.worst_seed_attainment)} on the worst of five seeds`;
  return `${percent(best.slo_attainment)} of ${requests} meet ${objectives} (${margin}).`;
}

function planSummary(best) {
  const load = hasBudget ? `, under a load of ${loadText(best)}` : "";
  return [
    html(
      "p",
      {},
      html("b", {}, sentence(best.fleet)),
      ` on ${best.engine}${load}. ${attainmentText(best)}`,
    ),
    paragraph(report.margin),
    tiles([
      best.cost_per_hour > 0 && [
        "Cost an hour",
        dollars(best.cost_per_hour),
        `${dollars(tokenCost(best))} per million output tokens`,
      ],
      ["Goodput", goodputText(best), "sustained"],
      [
        "Output tokens/s per GPU",
        rounded(best.sustained.tokens_per_s_per_gpu),
        `${rounded(best.tokens_per_s_per_user || null)} for each user`,
      ],
      latencyTile(best, "ttft"),
      latencyTile(best, "tpot"),
    ]),
    runCautions(best),
  ];
}

function poolsSection({ pools, candidates }) {
  if (!pools) return null;
  const side = (title, index) => {
    const run = candidates[index];
    const heading = html(
      "h3",
      {},
      title,
      index === 0 && html("span", { class: "badge" }, "the winner"),
    );
    if (!run) return html("figure", {}, heading, note("No such fleet is among the candidates."));
    const facts = [
      ["Cost an hour", dollars(priced(run, run.cost_per_hour))],
      ["Per million output tokens", dollars(tokenCost(run))],
      ["Goodput", goodputText(run)],
      ["p90 TTFT", millis(latencyOf(run, "p90_ttft"))],
      ["p90 TPOT", millis(latencyOf(run, "p90_tpot"))],
    ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
    const fleet = html("p", {}, html("b", {}, gpusText(run)), `: ${run.fleet}`);
    return html("figure", {}, heading, fleet, html("dl", { class: "facts" }, facts));
  };
  return section(
    "pools",
    "One pool or two",
    paragraph(pools.verdict),
    columns(
      2,
      side("Prefill and decode together", pools.unpooled),
      side("Separate prefill and decode pools", pools.pooled),
    ),
  );
}

function candidateSection({ candidates, best, simulations, layouts }) {
  const columnList = [
    ["Rank", (run) => candidates.indexOf(run) + 1, commas],
    ["GPUs", gpusText],
    ["Replicas × layout", (run) => run.fleet],
    ["Batch seqs", (run) => run.max_num_seqs, commas],
    ["Batch tokens", (run) => run.max_num_batched_tokens, commas],
    runObjectives(best) && ["Met", (run) => run.slo_attainment, percent],
    ["p90 TTFT (ms)", (run) => latencyOf(run, "p90_ttft"), rounded],
    ["p90 TPOT (ms)", (run) => latencyOf(run, "p90_tpot"), rounded],
    hasBudget && ["Goodput (requests/s)", (run) => run.sustained.request_goodput, rounded],
    ["Cost an hour", (run) => priced(run, run.cost_per_hour), dollars],
    ["Per million output tokens", tokenCost, dollars],
  ];
  return section(
    "candidates",
    "Candidates",
    table(columnList, candidates, { highlight: candidates[0] }),
    note(
      `From ${countOf(simulations, "simulation")} of the ${countOf(layouts, "layout")} that fit.`,
    ),
  );
}

function commandSection({ candidates }) {
  const line = html("pre", {}, candidates[0].command);
  const options = candidates.map((run, i) => [
    run.command,
    `${i + 1}. ${gpusText(run)}: ${run.fleet}`,
  ]);
  return section(
    "command",
    "Run it again",
    controls(menu("Candidate", options, (command) => fill(line, command))),
    line,
  );
}

const planHeader = { command: "plan", basis: SIMULATED };
if (report.best) {
  const { best } = report;
  showPage(
    { ...planHeader, verdict: planVerdict(best), summary: planSummary(best) },
    frontierSection(report),
    latencySection([best], "Latency of the winner"),
    poolsSection(report),
    timelineSection([best], "Timeline of the winner"),
    breakdownSection([best]),
    candidateSection(report),
    classSection([best]),
    commandSection(report),
  );
} else {
  const summary = [
    paragraph(`${sentence(report.error)}.`),
    caution("Hint", [report.hint].filter(Boolean)),
    note(`Searched: ${Object.values(data.wording.gpus).join(", ")}.`),
  ];
  showPage({ ...planHeader, verdict: `No fleet found for ${data.wording.model}`, summary });
}
