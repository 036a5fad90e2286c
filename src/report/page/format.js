// Numbers as text, by the rules of report/format.cpp. A missing one is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));

const commas = orDash((value) => Math.round(value).toLocaleString("en-US"));

const rounded = orDash((value) => {
  const size = Math.abs(value);
  if (size === 0 || size >= 99.95) return commas(value);
  return value.toFixed(Math.min(2 - Math.floor(Math.log10(size)), 6));
});

// For a number that is round already, such as a tick or an objective.
const plain = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 10 });

// A share is never shown as 100% when it is less than all.
const percent = orDash((share) => {
  if (share === 0 || share >= 1) return `${commas(100 * share)}%`;
  return `${Math.min(100 * share, 99.9).toFixed(1)}%`;
});

const signedPercent = orDash((share) => (share < 0 ? "−" : "+") + percent(Math.abs(share)));

const dollars = orDash((amount) => {
  if (amount >= 1000) return `$${commas(amount)}`;
  return `$${amount >= 0.1 || amount === 0 ? amount.toFixed(2) : rounded(amount)}`;
});

const millis = orDash((ms) => `${rounded(ms)} ms`);

const memoryText = orDash((bytes) =>
  bytes < 2 ** 30 ? `${rounded(bytes / 2 ** 20)} MiB` : `${rounded(bytes / 2 ** 30)} GiB`,
);

function duration(seconds) {
  if (seconds < 1) return millis(1000 * seconds);
  if (seconds < 120) return `${rounded(seconds)} s`;
  return seconds < 7200 ? `${rounded(seconds / 60)} min` : `${rounded(seconds / 3600)} h`;
}

const countOf = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
const intervalText = ([low, high]) => `${rounded(low)} to ${millis(high)}`;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Math.max(...values) overflows the stack on long lists.
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const distinct = (values) => [...new Set(values)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function minBy(items, measure) {
  const measures = items.map(measure);
  return items[measures.indexOf(least(measures))];
}
