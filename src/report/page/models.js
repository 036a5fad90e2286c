// The page of `tokenyard bench models` and `bench report`.

const { verdict, baseline, epoch_samples, devices, memory, paper } = data.report;
const cases = data.report.cases.filter((each) => !each.for_memory);
const TITLES = {
  conv6: "Conv6",
  vgg16: "VGG16",
  resnet18: "ResNet18",
  cyclegan: "CycleGAN",
  pytorch: "PyTorch",
  tensorflow: "TensorFlow",
  train: "training",
  infer: "inference",
};
const STATUSES = {
  ok: "measured",
  out_of_memory: "out of memory",
  timed_out: "timed out",
  failed: "failed",
  predicted: "predicted only",
};

const factor = orDash((value) => `${rounded(value)}×`);
const wayOf = (each) =>
  TITLES[each.framework] +
  (each.mode === "compiled" ? " compiled" : "") +
  (each.keeps_memory ? "" : ", memory returned");
const jobOf = (each) =>
  `${TITLES[each.network]} ${TITLES[each.task]}, ${each.image_size} px, batch ${each.batch_size}`;
const stepOf = (each) => (each.status === "predicted" ? each.predicted_ms : each.median_ms);

// The bars of a job share one scale. A hatched one is a prediction.
function jobBars(job) {
  const own = cases.filter((each) => jobOf(each) === job);
  const longest = most(own.flatMap((each) => [each.median_ms ?? 0, each.predicted_ms ?? 0]));
  const bar = (ms, each, kind) => {
    const { colour } = styleOf(devices.findIndex(({ label }) => label === each.device));
    const style = `width: ${(100 * ms) / longest}%; --colour: ${colour}`;
    return ms != null && html("div", { class: `step ${kind}`, style });
  };
  const row = (each) => {
    const said = each.status === "ok" ? millis(each.median_ms) : STATUSES[each.status];
    const guess = each.predicted_ms != null && ` · predicted ${millis(each.predicted_ms)}`;
    const name = [devices.length > 1 && `${each.device}, `, wayOf(each)];
    const figure = each.status === "predicted" ? `${said}: ${millis(each.predicted_ms)}` : [said, guess];
    return [
      html("div", { class: "bar-label" }, html("span", {}, name), html("span", {}, figure)),
      bar(each.median_ms, each, "measured"),
      bar(each.predicted_ms, each, "predicted"),
    ];
  };
  return html("figure", {}, html("h3", {}, job), own.map(row));
}

function casesTable() {
  const ifAny = (title, key, format) =>
    cases.some((each) => each[key] != null) && [title, (each) => each[key], format];
  const columnList = [
    ["Job", jobOf],
    ["Device", (each) => each.device],
    ["Framework", wayOf],
    ["Status", (each) => [STATUSES[each.status], each.cause].filter(Boolean).join(": ")],
    ["Step", stepOf, millis],
    ifAny("Error", "prediction_error", signedPercent),
    ifAny("An epoch", "epoch_cost", dollars),
    ifAny("Speed-up", "speedup", factor),
    ifAny("Over PyTorch", "speed_over_pytorch", factor),
    ifAny("Over eager", "speed_over_eager", factor),
    ifAny("Memory", "peak_bytes", memoryText),
    ifAny("First loss", "first_loss", rounded),
    ifAny("Last loss", "last_loss", rounded),
  ];
  return [
    table(columnList, cases),
    note(`Speed-ups are over ${baseline}. An epoch is ${countOf(epoch_samples, "image")}.`),
  ];
}

function memoryTable() {
  const largest = ({ device }, i) => [device, (fit) => fit.largest_batches[i].batch_size, commas];
  const columnList = [
    ["Job", (fit) => `${TITLES[fit.network]} ${TITLES[fit.task]}, ${fit.image_size} px`],
    ["Framework", wayOf],
    ["Measured on", (fit) => fit.device],
    ["Fixed", (fit) => Math.max(fit.fixed_bytes, 0), memoryText],
    ["A sample", (fit) => fit.sample_bytes, memoryText],
    ...memory[0].largest_batches.map(largest),
  ];
  return [table(columnList, memory), note("Projected along a line through peak memory.")];
}

const paperColumns = [
  ["Network", (row) => TITLES[row.network]],
  ["Predicted", (row) => row.predicted_ms, millis],
  ["Published", (row) => row.published_ms, millis],
  ["Error", (row) => row.predicted_ms / row.published_ms - 1, signedPercent],
  ["Its speed-up over 2 Xeon cores", (row) => row.published_speedup, factor],
];

const deviceTile = ({ label, host, price_per_hour, versions }) => [
  label,
  price_per_hour == null ? "no price" : `${dollars(price_per_hour)} an hour`,
  host == null ? "predicted only" : `measured on ${host}`,
  Object.entries(versions)
    .map(([name, version]) => `${TITLES[name]} ${version}`)
    .join(", "),
];

showPage(
  {
    command: "bench",
    basis: "Solid bars are measured, and hatched ones predicted",
    verdict,
    summary: tiles(devices.map(deviceTile)),
  },
  section("steps", "The time of a step", columns(2, distinct(cases.map(jobOf)).map(jobBars))),
  section("cases", "Speed, memory and cost", casesTable()),
  memory.length > 0 && section("memory", "The largest batch that fits", memoryTable()),
  paper.length > 0 &&
    section("paper", "Training on a T4, beside arXiv 2603.20920", table(paperColumns, paper)),
);
