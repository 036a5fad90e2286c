// The page of `tokenyard bench memory`.

const { trend, batches } = data.report;
const GIB = 2 ** 30;

// Points and the fit's curve have an x, and bytes; the curve may have an interval.
function memoryChart(points, curve, x) {
  const given = points.map((point) => ({ ...point, y: point.bytes / GIB }));
  const tops = [...points, ...curve].map((each) => (each.interval_bytes?.[1] ?? each.bytes) / GIB);
  const edge = (plot, end) =>
    curve.map((each) => [plot.x(each.x), plot.y(each.interval_bytes[end] / GIB)]);
  return chart("Memory", () => ({
    height: 380,
    x,
    y: { ...scaleFromZero(tops), label: "GiB" },
    marks: (plot) => [
      curve[0].interval_bytes &&
        svg("polygon", {
          class: "band",
          points: [...edge(plot, 0), ...edge(plot, 1).reverse()].join(" "),
        }),
      lineMark(
        styleOf(0),
        curve.map((each) => [plot.x(each.x), plot.y(Math.max(each.bytes, 0) / GIB)]),
      ),
      given.map((point) => pointMark(styleOf(1), plot.x(point.x), plot.y(point.y), 4.5)),
    ],
    hover(plot, left, top) {
      const point = nearest(plot, given, left, top);
      if (!point) return null;
      const marks = ring(plot.x(point.x), plot.y(point.y));
      return { title: `${x.label} ${point.x}`, rows: [["Memory", memoryText(point.bytes)]], marks };
    },
  }));
}

function showTrend({ degree, error_bytes, projections, points, curve }) {
  const byYear = (each) => ({ ...each, x: each.year });
  const x = { ...linearScale(curve[0].year - 0.3, curve.at(-1).year + 0.3, String), label: "Year" };
  const years = [
    ["Year", (value) => String(value.year)],
    ["Memory", (value) => value.bytes, memoryText],
    ["80% interval", (value) => value.interval_bytes.map(memoryText).join(" to ")],
  ];
  const degrees = [
    ["Degree", (each) => String(each)],
    ["Error with a year left out", (each) => error_bytes[each], memoryText],
  ];
  const last = projections.at(-1);
  showPage(
    {
      command: "bench memory",
      basis: "An extrapolation, with its 80% interval",
      verdict: `${memoryText(last.bytes)} in ${last.year}, by a polynomial of degree ${degree}`,
    },
    section("trend", "By year", memoryChart(points.map(byYear), curve.map(byYear), x)),
    section("projections", "Projections", table(years, projections)),
    section("degrees", "Degrees", table(degrees, [...error_bytes.keys()], { highlight: degree })),
  );
}

function showBatches({ fixed_bytes, sample_bytes, points, largest_batches }) {
  const given = points.map((point) => ({ ...point, x: point.batch_size }));
  const ends = [0, given.at(-1).x].map((x) => ({ x, bytes: fixed_bytes + x * sample_bytes }));
  const x = { ...scaleFromZero([ends[1].x]), label: "Batch size" };
  const limits = [
    ["GPU", (limit) => limit.device],
    ["Largest batch", (limit) => limit.batch_size, commas],
    ["At least", (limit) => limit.low, commas],
    ["At most", (limit) => limit.high, commas],
  ];
  showPage(
    {
      command: "bench memory",
      basis: "An extrapolation, with its 80% interval",
      verdict: `${memoryText(Math.max(fixed_bytes, 0))}, and ${memoryText(sample_bytes)} for each sample`,
    },
    section("batches", "By batch size", memoryChart(given, ends, x)),
    section("limits", "The largest batch that fits", table(limits, largest_batches)),
  );
}

if (trend) showTrend(trend);
else showBatches(batches);
