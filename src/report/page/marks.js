// How series are told apart: by colour, and by shape or dash for those who cannot rely on it.

const COLOURS = 7; // As many as charts.css defines.
const DASHES = [null, "6 3", "2 3"];

const polygon = (corners, radius, turn = 0) =>
  `M${Array.from({ length: corners }, (_, i) => {
    const angle = (2 * Math.PI * (i + turn)) / corners;
    const reach = Array.isArray(radius) ? radius[i % 2] : radius;
    return [reach * Math.sin(angle), -reach * Math.cos(angle)].map((value) => value.toFixed(2));
  }).join("L")}Z`;

const CIRCLE = "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0";
const STAR = polygon(10, [1.5, 0.65]);
const SHAPES = [
  CIRCLE,
  polygon(4, 1.25, 0.5),
  polygon(3, 1.35),
  polygon(4, 1.25),
  polygon(3, 1.35, 0.5),
];

const styleOf = (index) => ({
  colour: `var(--series-${index % COLOURS})`,
  shape: SHAPES[index % SHAPES.length],
  dash: DASHES[Math.floor(index / COLOURS) % DASHES.length],
});

function pointMark({ colour, shape, hollow }, x, y, size, kind = "point") {
  return svg("path", {
    class: kind,
    d: shape,
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)}) scale(${size})`,
    fill: hollow ? "var(--card)" : colour,
    stroke: hollow ? colour : "var(--card)",
    "stroke-width": (hollow ? 1.5 : 0.6) / size,
  });
}

// The repeated first point gives a line of one point its round dot.
function lineMark({ colour, dash }, points) {
  const path = [...points.slice(0, 1), ...points].map(
    ([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`,
  );
  const d = path.length ? `M${path.join("L")}` : null;
  return svg("path", { class: "line", d, stroke: colour, "stroke-dasharray": dash });
}

const swatch = (mark) =>
  svg("svg", { class: "swatch", viewBox: "0 0 18 14", "aria-hidden": true }, mark);
const lineSwatch = (style) =>
  swatch(
    lineMark(style, [
      [1, 7],
      [17, 7],
    ]),
  );
const pointSwatch = (style) => swatch(pointMark(style, 9, 7, 4.5));

// Each entry is a button that adds its label to the set `hidden`, or takes it out.
function legend(series, swatchOf, hidden, onToggle) {
  const entry = (item) => {
    const onclick = (event) => {
      if (!hidden.delete(item.label)) hidden.add(item.label);
      event.currentTarget.setAttribute("aria-pressed", !hidden.has(item.label));
      onToggle();
    };
    const pressed = !hidden.has(item.label);
    return html("button", { "aria-pressed": pressed, onclick }, swatchOf(item), item.label);
  };
  return html("div", { class: "legend" }, series.map(entry));
}
