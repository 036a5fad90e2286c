// A row for each engine, shaded by its load, so that imbalance shows at a glance.

const GAUGES = [
  ["running", "Running"],
  ["waiting", "Waiting"],
  ["kv_percent", "KV cache (%)"],
];
const SHADES = 16;

function engineNames(recording) {
  const pools = recording.pools.flatMap((pool, i) =>
    Array(pool.engines).fill(poolName(recording, i)),
  );
  return pools.map((pool, i) => (pool ? `${pool} ${i}` : `${i}`));
}

function heatChart(recording, key, zoom, width, scaleKey) {
  const { engines, pools } = recording;
  const names = engineNames(recording);
  const slices = zoom.slices(data.recorded.engine_bin_s, engines[0][key].length, width / 6);
  const valueOf = (row, gauge, { from, to }) => meanOf(engines[row][gauge])(from, to);
  const values = engines.map((_, row) => slices.map((slice) => valueOf(row, key, slice)));

  // A prefill pool holds far fewer requests, so each pool has its own scale.
  const poolOf = (row) => (row < pools[0].engines ? 0 : 1);
  const peaks = pools.map((_, pool) =>
    most([1, ...values.filter((_, row) => poolOf(row) === pool).flat()]),
  );
  const ramp = (pool) => html("i", { class: "ramp", style: `color: ${styleOf(pool).colour}` });
  fill(
    scaleKey,
    peaks.map((peak, pool) => html("span", {}, "0", ramp(pool), rounded(peak))),
  );

  const rowHeight = engines.length > 12 ? 15 : 22;
  const box = (plot, row, { start, stop }) => {
    const [left, top] = [plot.x(start), plot.y(row) - rowHeight / 2 + 1];
    return `M${left},${top}H${plot.x(stop)}v${rowHeight - 2}H${left}Z`;
  };

  // A path for each shade is far lighter than an element for each cell.
  const rowMark = (plot, row) => {
    const paths = Array(SHADES + 1).fill("");
    slices.forEach((slice, at) => {
      paths[Math.round((SHADES * values[row][at]) / peaks[poolOf(row)])] += box(plot, row, slice);
    });
    const shade = (d, i) => d && svg("path", { d, "fill-opacity": Math.max(i / SHADES, 0.03) });
    return svg(
      "g",
      { class: "engine", fill: styleOf(poolOf(row)).colour },
      paths.map(shade).filter(Boolean),
    );
  };
  const rows = integers(0, engines.length - 1);
  return {
    ...zoom.axis(),
    height: 52 + rowHeight * engines.length,
    y: {
      label: "Replica",
      share: (row) => 1 - (row + 0.5) / rows.length,
      ticks: () => rows,
      format: (row) => names[row],
    },
    marks: (plot) => rows.map((row) => rowMark(plot, row)),
    hover(plot, x, y) {
      const row = minBy(rows, (candidate) => Math.abs(plot.y(candidate) - y));
      const slice = minBy(slices, ({ middle }) => Math.abs(plot.x(middle) - x));
      return {
        title: `Replica ${names[row]}, ${slice.title}`,
        rows: GAUGES.map(([gauge, label]) => [label, rounded(valueOf(row, gauge, slice))]),
        marks: svg("path", { class: "ring", d: box(plot, row, slice) }),
      };
    },
  };
}

function replicaChart(recording, zoom) {
  if (recording.engines.length === 1) return null;
  if (recording.engines.length === 0) {
    return note(
      `Replicas are shown one by one only in fleets of up to ${data.recorded.max_engines}.`,
    );
  }
  let key = GAUGES[0][0];
  const scaleKey = html("div", { class: "legend" });
  const onChoose = (chosen) => {
    key = chosen;
    redraw(figure);
  };
  const describe = (width) => heatChart(recording, key, zoom, width, scaleKey);
  const figure = chart("Each replica", describe, choice("Shade by", GAUGES, onChoose), scaleKey);
  return figure;
}
