// The page of `tokenyard validate`.

const { report } = data;
const allRuns = report.runs ?? [];
const GROUPINGS = [
  ["model", "Model"],
  ["gpu", "GPU"],
  ["engine", "Engine"],
];
const METRICS = ["tpot", "ttft", "e2el"].filter(
  (metric) => report.summary?.[metric] && allRuns.some((run) => comparable(run, metric)),
);

const namesOf = (key) => distinct(allRuns.map((run) => run[key])).sort(collator.compare);

function validationVerdict() {
  if (!allRuns.length) return "There are no runs to compare";
  if (!METRICS.length)
    return `No prediction can be compared, out of ${countOf(allRuns.length, "measured run")}`;
  const parts = METRICS.slice(0, 2).map(
    (m) => `${percent(report.summary[m].median_error)} for ${m.toUpperCase()}`,
  );
  return `The median error is ${parts.join(" and ")}`;
}

function validationSummary() {
  if (!allRuns.length) return null;
  const infeasible = allRuns.filter((run) => run.infeasible).length;
  const tile = (metric) => {
    const { median_error, mean_error, bias, coverage } = report.summary[metric];
    return [
      `Median ${metric.toUpperCase()} error`,
      percent(median_error),
      `mean ${percent(mean_error)}; bias ${signedPercent(bias)}`,
      coverage != null && `${percent(coverage)} within their 80% interval`,
    ];
  };
  const variety = [
    countOf(namesOf("model").length, "model"),
    countOf(namesOf("gpu").length, "GPU type"),
  ].join(", ");
  return [
    html(
      "p",
      {},
      "Each measured run was simulated",
      report.profile && [" with the profile ", html("b", {}, report.profile)],
      ". An error is |predicted ÷ measured − 1|; ",
      "a positive bias means that predictions are too slow.",
      infeasible > 0 && " A run that could not be simulated counts as an error of 100%.",
    ),
    tiles([
      [
        "Measured runs",
        commas(allRuns.length),
        variety,
        infeasible > 0 && `${commas(infeasible)} could not be simulated`,
      ],
      ...METRICS.map(tile),
    ]),
  ];
}

const RUN_COLUMNS = [
  ["Source", (run) => run.source],
  ["Model", (run) => run.model],
  ["GPU", (run) => run.gpu],
  ["Engine", (run) => run.engine],
  ["Fleet", (run) => run.fleet],
];

// Twice and half the measured time are equally wrong.
const worstMiss = (run) =>
  most(METRICS.map((metric) => Math.abs(Math.log1p(errorOf(run, metric) ?? 0))));

function worstTable(runs) {
  const rows = runs
    .filter((run) => METRICS.some((metric) => comparable(run, metric)))
    .sort((a, b) => worstMiss(b) - worstMiss(a));
  if (!rows.length) return note("No run matches the filters.");
  const figures = METRICS.slice(0, 2).flatMap((metric) => [
    [`Measured ${metric.toUpperCase()} (ms)`, (run) => measured(run, metric), rounded],
    [`${metric.toUpperCase()} error`, (run) => errorOf(run, metric), signedPercent],
  ]);
  return table([...RUN_COLUMNS, ["Tokens", lengthsText], ["Load", loadText], ...figures], rows, {
    limit: 15,
  });
}

// The charts, and the table of worst runs that follows their filters.
function comparisonSections() {
  const filters = new Map();
  const hidden = new Set();
  const [key, worst] = [html("div"), html("div")];
  let colourBy;
  let styles;

  const passes = (run) =>
    [...filters].every(([field, name]) => name === null || run[field] === name);
  const shown = () => allRuns.filter((run) => passes(run) && !hidden.has(run[colourBy]));
  const update = () => {
    if (charts.isConnected) redraw(charts);
    fill(worst, worstTable(shown()));
  };
  const updateAll = () => {
    const present = new Set(allRuns.filter(passes).map((run) => run[colourBy]));
    fill(
      key,
      legend(
        [...styles.values()].filter(({ label }) => present.has(label)),
        pointSwatch,
        hidden,
        update,
      ),
    );
    update();
  };
  const recolour = (field) => {
    colourBy = field;
    styles = new Map(namesOf(field).map((label, i) => [label, { ...styleOf(i), label }]));
    hidden.clear();
    updateAll();
  };
  const filter = ([field, title]) =>
    menu(title, [[null, "All"], ...namesOf(field).map((name) => [name, name])], (name) => {
      filters.set(field, name);
      updateAll();
    });
  const plot = (metric, title) => {
    const summary = note();
    return chart(
      title,
      (width) => parityChart(shown(), metric, (run) => styles.get(run[colourBy]), width, summary),
      summary,
    );
  };

  const charts = section(
    "parity",
    "Predicted against measured",
    controls(choice("Colour by", GROUPINGS, recolour), GROUPINGS.map(filter)),
    key,
    columns(2, plot("tpot", "Time per output token"), plot("ttft", "Time to first token")),
    note(`On the diagonal a prediction is exact; in the band it is within ${100 * BAND}%.`),
  );
  recolour(GROUPINGS[0][0]);
  return [
    charts,
    section("worst", "Worst runs", note("Of those in the charts, by their largest miss."), worst),
  ];
}

function errorSection([field, title]) {
  const rows = Object.entries(report[`by_${field}`] ?? {});
  if (!rows.length) return null;
  const figures = METRICS.slice(0, 2).flatMap((metric) => {
    const column = (name, figure, format) => [
      `${metric.toUpperCase()} ${name}`,
      ([, group]) => group[metric]?.[figure],
      format,
    ];
    return [
      column("median", "median_error", percent),
      column("mean", "mean_error", percent),
      column("bias", "bias", signedPercent),
      column("in interval", "coverage", percent),
    ];
  });
  const columnList = [
    [title, ([name]) => name],
    ["Runs", ([, group]) => group.runs, commas],
    report.summary.infeasible > 0 && ["Not simulated", ([, group]) => group.infeasible, commas],
    ...figures,
  ];
  return section(
    `by-${field}`,
    `Errors by ${field === "gpu" ? title : field}`,
    table(columnList, rows),
  );
}

function infeasibleSection() {
  const rows = allRuns.filter((run) => run.infeasible);
  const columnList = [...RUN_COLUMNS, ["Reason", (run) => run.infeasible]];
  return (
    rows.length > 0 &&
    section(
      "infeasible",
      "Runs that could not be simulated",
      table(columnList, rows, { limit: 15 }),
    )
  );
}

const [parity, worstRuns] = comparisonSections();
showPage(
  {
    command: "validate",
    basis: "Simulated against measured",
    verdict: validationVerdict(),
    summary: validationSummary(),
  },
  METRICS.length > 0 && [parity, GROUPINGS.map(errorSection), worstRuns],
  infeasibleSection(),
);
