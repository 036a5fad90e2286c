// A scale has `share`, which places a value between 0 and 1, and `ticks`, which gives about as
// many round values as asked for.

function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= (0.75 * span) / count);
}

const integers = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

function linearScale(low, high, format = plain) {
  const ticks = (count) => {
    const step = roundStep(high - low, count);
    return integers(Math.ceil(low / step), Math.floor(high / step + 1e-9)).map((i) => i * step);
  };
  return { share: (value) => (value - low) / (high - low), ticks, format };
}

const scaleFromZero = (values) => linearScale(0, 1.08 * Math.max(most(values), 0) || 1);

function logScale(low, high) {
  const ticks = (count) => {
    const powers = integers(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)));
    const within = (factors) =>
      powers.flatMap((p) => factors.map((f) => f * 10 ** p)).filter((v) => v >= low && v <= high);
    if (within([1, 2, 5]).length < 3) return linearScale(low, high).ticks(Math.min(count, 4));
    const fitting = [
      [1, 2, 5],
      [1, 3],
    ]
      .map(within)
      .find((t) => t.length <= count + 1);
    const decades = within([1]);
    return fitting ?? decades.filter((_, i) => i % Math.ceil(decades.length / (count + 1)) === 0);
  };
  return { share: (value) => Math.log(value / low) / Math.log(high / low), ticks, format: plain };
}

const levelText = (level) => `${plain(100 * level)}%`;

// Shares from 0 to 99.99%, with the same room for each further nine.
const tailScale = {
  share: (level) => Math.min(-Math.log10(1 - level) / 4, 1),
  ticks: () => [0, 0.9, 0.99, 0.999, 0.9999],
  format: levelText,
};

// Takes seconds, and labels them in the unit that suits the span.
function timeScale(from, to) {
  const units = [
    ["days", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  const [unit, size] =
    units.find(([, seconds]) => to - from >= 4 * seconds) ?? (to < 4 ? ["ms", 1e-3] : ["s", 1]);
  const inner = linearScale(from / size, to / size);
  return {
    share: (seconds) => inner.share(seconds / size),
    ticks: (count) => inner.ticks(count).map((value) => value * size),
    format: (seconds) => plain(seconds / size),
    at: (share) => from + share * (to - from),
    unit,
  };
}
