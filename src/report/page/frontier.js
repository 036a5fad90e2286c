// Throughput for each GPU against speed for one user, as the load varies.

const WINNER = { label: "the winner", colour: "var(--ink)", shape: STAR };
const MISSES = {
  label: "misses the objectives",
  colour: "var(--muted)",
  shape: CIRCLE,
  hollow: true,
};

function layoutText({ tp, pp, dp, ep, dwdp }) {
  if (dwdp > 1) return `DWDP ${dwdp}`;
  const others = Object.entries({ PP: pp, DP: dp, EP: ep }).filter(([, size]) => size > 1);
  return [["TP", tp], ...others].map((part) => part.join(" ")).join(", ");
}

function frontierPoints({ frontier, best }, gpus) {
  const points = frontier.map((point) => ({
    x: point.tokens_per_s_per_user,
    y: point.tokens_per_s_per_gpu,
    series: gpus.find(({ label }) => label === point.gpu),
    title: `${point.gpu}: ${point.fleet ?? layoutText(point)}`,
    meets: point.meets_objectives,
  }));
  const winner = {
    x: best.tokens_per_s_per_user,
    y: best.sustained.tokens_per_s_per_gpu,
    series: WINNER,
    title: `${gpusText(best)}: ${best.fleet}`,
    meets: true,
  };
  return [winner, ...points];
}

function frontierMark(plot, point) {
  const [x, y] = [plot.x(point.x), plot.y(point.y)];
  if (point.series !== WINNER)
    return pointMark({ ...point.series, hollow: !point.meets }, x, y, 4.5);
  const [shift, anchor] = x > (plot.left + plot.right) / 2 ? [-14, "end"] : [14, "start"];
  const label = caption("label strong", x + shift, y - 10, anchor, gpusText(data.report.best));
  return [label, pointMark(WINNER, x, y, 8, "winner")];
}

function frontierChart(points, gpus, withObjectives) {
  if (!points.length) return { empty: "Every series is hidden." };
  const curve = (plot, gpu) =>
    lineMark(
      gpu,
      points.filter(({ series }) => series === gpu).map(({ x, y }) => [plot.x(x), plot.y(y)]),
    );
  return {
    height: 320,
    x: { ...scaleFromZero(points.map(({ x }) => x)), label: "Speed for one user (tokens/s)" },
    y: { ...scaleFromZero(points.map(({ y }) => 1.04 * y)), label: "Output tokens/s per GPU" },
    marks: (plot) => [
      gpus.map((gpu) => curve(plot, gpu)),
      points.map((point) => frontierMark(plot, point)).reverse(),
    ],
    hover(plot, x, y) {
      const point = nearest(plot, points, x, y);
      return (
        point && {
          title: point.title,
          rows: [
            ["Tokens/s per user", rounded(point.x)],
            ["Tokens/s per GPU", rounded(point.y)],
            withObjectives && ["Objectives", point.meets ? "met" : "missed"],
          ],
          marks: ring(plot.x(point.x), plot.y(point.y), point.series === WINNER ? 14 : 9),
        }
      );
    },
  };
}

function frontierSection(report) {
  if (!report.frontier.length) return null;
  const gpus = distinct(report.frontier.map(({ gpu }) => gpu)).map((label, i) => ({
    ...styleOf(i),
    label,
  }));
  const points = frontierPoints(report, gpus);
  const hidden = new Set();
  const visible = (point) =>
    !hidden.has(point.series.label) && (point.meets || !hidden.has(MISSES.label));
  const entries = [WINNER, ...gpus, ...(points.every(({ meets }) => meets) ? [] : [MISSES])];
  const node = section(
    "frontier",
    "Frontier",
    chart(
      "Throughput against speed, as the load varies",
      () => frontierChart(points.filter(visible), gpus, runObjectives(report.best)),
      legend(entries, pointSwatch, hidden, () => redraw(node)),
    ),
  );
  return node;
}
