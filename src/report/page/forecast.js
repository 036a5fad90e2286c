// The page of `tokenyard forecast`.

const { steps, step_s, horizon_s, quantile, scores, second_half_scores, scored } = data.report;
const METHODS = { last_value: "last value", seasonal: "seasonal", lstm: "LSTM" };

function forecastVerdict() {
  const naive = Math.min(scores.last_value.pinball_loss, scores.seasonal.pinball_loss);
  const change = naive > 0 ? scores.blend.pinball_loss / naive - 1 : 0;
  const amount = `${percent(Math.abs(change))} ${change > 0 ? "more" : "less"}`;
  return `${duration(horizon_s)} ahead, the forecast has ${amount} pinball loss than the better naive one`;
}

function forecastPanels() {
  const grid = { bin_s: step_s, bins: steps.length };
  const line = (label, pick) => ({
    label,
    value(from, to) {
      const known = steps.slice(from, to).map(pick).filter((value) => value != null);
      return known.length > 0 ? sum(known) / known.length : null;
    },
  });
  const loads = [
    { ...line("load", (step) => step.load), colour: "var(--muted)" },
    line("median", (step) => step.forecast),
    line(`${quantile} quantile`, (step) => step.forecast_upper),
  ];
  const weights = Object.entries(METHODS).map(([key, label]) => line(label, (step) => step.weights[key]));
  return [
    { title: "Load and forecast", unit: "Requests/s", lines: loads, grid, height: 300 },
    { title: "Weight of each method", unit: "Share", lines: weights, grid },
  ];
}

const scoreColumns = [
  ["Method", (key) => METHODS[key] ?? key],
  ["Pinball loss", (key) => scores[key].pinball_loss, rounded],
  ["In the second half", (key) => second_half_scores[key].pinball_loss, rounded],
  ["Coverage", (key) => scores[key].coverage, percent],
  ["Error of the median", (key) => scores[key].mean_error, rounded],
];

showPage(
  {
    command: "forecast",
    basis: "A backtest: each forecast knew only the past",
    verdict: forecastVerdict(),
    summary: paragraph(
      `${percent(scores.blend.coverage)} of ${countOf(scored, "load")} were at most their ${quantile} quantile.`,
    ),
  },
  section("forecast", "Over time", stackedCharts(forecastPanels(), "Time").node),
  section("scores", "Scores", table(scoreColumns, Object.keys(scores), { highlight: "blend" })),
);
