// Predicted against measured on equal log axes, where a perfect prediction is on the diagonal.

const BAND = 0.25;

const measured = (run, metric) => run[`${metric}_ms`];
const predicted = (run, metric) => run[`predicted_${metric}_ms`];
const comparable = (run, metric) => measured(run, metric) > 0 && predicted(run, metric) > 0;
const errorOf = (run, metric) =>
  comparable(run, metric) ? predicted(run, metric) / measured(run, metric) - 1 : null;

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function loadText(run) {
  if (run.concurrency != null) return countOf(run.concurrency, "client");
  return run.request_rate == null ? null : `${rounded(run.request_rate)} requests/s`;
}

const lengthsText = (run) => `${commas(run.input_len)} in, ${commas(run.output_len)} out`;

function parityTooltip(run, metric) {
  const interval = run[`${metric}_interval_ms`];
  return {
    title: `${run.model} on ${run.gpu}`,
    rows: [
      ["Measured", millis(measured(run, metric))],
      ["Predicted", millis(predicted(run, metric))],
      interval && ["80% interval", intervalText(interval)],
      ["Error", signedPercent(errorOf(run, metric))],
      ["Fleet", [run.fleet, run.engine, run.quantization].filter(Boolean).join(", ")],
      ["Load", [lengthsText(run), loadText(run)].filter(Boolean).join("; ")],
      run.extrapolations?.length > 0 && ["Little data", run.extrapolations.join("; ")],
      ["Source", run.source],
    ],
  };
}

// `summary` is filled with the errors of the runs that are drawn.
function parityChart(runs, metric, styleOfRun, width, summary) {
  const name = metric.toUpperCase();
  const points = runs
    .filter((run) => comparable(run, metric))
    .map((run) => ({ run, x: measured(run, metric), y: predicted(run, metric) }));
  const errors = points.map(({ run }) => Math.abs(errorOf(run, metric)));
  fill(
    summary,
    points.length > 0 &&
      `${countOf(points.length, "run")}; median error ${percent(median(errors))}`,
  );
  if (!points.length) return { empty: `No run shown has both a measured and a predicted ${name}.` };

  const values = points.flatMap(({ x, y }) => [x, y]);
  const [low, high] = [least(values) / 1.5, most(values) * 1.5];
  const size = points.length > 300 ? 2.8 : 4.5;
  const band = (plot) => {
    const [over, under] = [1 + BAND, 1 - BAND];
    const corners = [
      [low, low],
      [low, low * over],
      [high / over, high],
      [high, high],
      [high, high * under],
      [low / under, low],
    ];
    return svg("polygon", {
      class: "band",
      points: corners.map(([x, y]) => [plot.x(x), plot.y(y)]).join(" "),
    });
  };
  return {
    height: Math.min(width - 10, 520),
    x: { ...logScale(low, high), label: `Measured ${name} (ms, log scale)` },
    y: { ...logScale(low, high), label: `Predicted ${name} (ms, log scale)` },
    marks: (plot) => [
      band(plot),
      caption("label", plot.left + 8, plot.top + 16, "start", "predicted too slow"),
      caption("label", plot.right - 8, plot.bottom - 10, "end", "predicted too fast"),
      svg(
        "g",
        { class: "cloud" },
        points.map(({ run, x, y }) => pointMark(styleOfRun(run), plot.x(x), plot.y(y), size)),
      ),
      segment("diagonal", plot.x(low), plot.y(low), plot.x(high), plot.y(high)),
    ],
    hover(plot, x, y) {
      const point = nearest(plot, points, x, y);
      if (!point) return null;
      const at = plot.x(point.x);
      const ends = point.run[`${metric}_interval_ms`]?.map((ms) => plot.y(clamp(ms, low, high)));
      const marks = [
        ends && segment("ring", at, ends[0], at, ends[1]),
        ring(at, plot.y(point.y), 7),
      ];
      return { ...parityTooltip(point.run, metric), marks };
    },
  };
}
