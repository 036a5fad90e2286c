// Where the time went: a stacked bar for each run.

// `partsOf` gives a run's amounts by name. Bars share one scale, so their lengths compare.
function stackedBars(title, runs, partsOf, format, totalText) {
  const amounts = runs.map(partsOf);
  const totals = amounts.map((parts) => sum(Object.values(parts)));
  const parts = Object.keys(amounts[0])
    .map((name, i) => ({ name, colour: name === "idle" ? "var(--idle)" : styleOf(i).colour }))
    .filter(({ name }) => amounts.some((amount) => amount[name] > 0));
  const key = ({ colour }) => pointSwatch({ colour, shape: SHAPES[1] });

  const bar = (run, i) => {
    const rows = parts.map((part) => [part.name, format(amounts[i][part.name]), key(part)]);
    const piece = ({ name, colour }) => {
      const width = (100 * amounts[i][name]) / most(totals);
      return html("i", { "data-part": name, style: `width: ${width}%; background: ${colour}` });
    };
    const attributes = {
      class: "bar",
      role: "img",
      "aria-label": rows.map(([name, amount]) => `${name} ${amount}`).join(", "),
      onpointermove: (event) =>
        showTooltip(event, { title: runs.length > 1 ? run.policy : title, rows }),
      onpointerleave: hideTooltip,
    };
    const label = [
      html("span", {}, runs.length > 1 && run.policy),
      html("span", {}, totalText(amounts[i], totals[i])),
    ];
    return [html("div", { class: "bar-label" }, label), html("div", attributes, parts.map(piece))];
  };
  const entry = (part) =>
    html(
      "span",
      {},
      key(part),
      part.name,
      runs.length === 1 && html("b", {}, format(amounts[0][part.name])),
    );
  return html(
    "figure",
    {},
    html("h3", {}, title),
    runs.map(bar),
    html("div", { class: "legend" }, parts.map(entry)),
  );
}

function breakdownSection(runs) {
  const time = (ms) => duration(ms / 1000);
  const usage = runs.length === 1 && runs[0].pool_usage;
  return section(
    "breakdown",
    "Where the time went",
    columns(
      2,
      stackedBars(
        "A request's time, on average",
        runs,
        (run) => run.request_time_ms,
        time,
        (_, ms) => time(ms),
      ),
      stackedBars(
        "A GPU's time",
        runs,
        (run) => run.gpu_time_share,
        percent,
        ({ idle }) => `${percent(1 - idle)} busy`,
      ),
    ),
    usage &&
      note(
        `The prefill pool was busy ${percent(usage.prefill)} of the time, `,
        `and the decode pool ${percent(usage.decode)}.`,
      ),
  );
}
