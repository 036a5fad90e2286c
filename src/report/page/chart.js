// Axes, hovering and dragging. A chart is drawn in real pixels, so that text keeps its size.
//
// `describe(width)` gives {empty: text}, or:
//   x, y            scales, each with a `label`
//   height
//   marks(plot)     SVG nodes
//   hover(plot, x, y)  for the pointer's pixel: {title, rows, marks}, or nothing
//   select(from, to)   optional; called with shares of the x axis after a drag

const CHARACTER_WIDTH = 7;

class Chart extends HTMLElement {
  connectedCallback() {
    this.draw();
  }

  draw() {
    const width = this.clientWidth;
    const spec = this.describe(width);
    if (spec.empty) return fill(this, html("p", { class: "empty" }, spec.empty));
    const plot = layOut(spec, width);
    const overlay = svg("g", { class: "overlay" });
    const { left, top, right, bottom } = plot;
    const marks = svg("g", { class: "marks" }, spec.marks(plot));
    const area = svg("rect", {
      class: "area",
      x: left,
      y: top,
      width: right - left,
      height: bottom - top,
    });
    const attributes = {
      viewBox: `0 0 ${width} ${spec.height}`,
      role: "img",
      "aria-label": this.label,
    };
    const canvas = svg("svg", attributes, axes(spec, plot), marks, overlay, area);
    follow(canvas, overlay, spec, plot);
    return fill(this, canvas);
  }
}
customElements.define("ty-chart", Chart);

const redraw = (within) => within.querySelectorAll("ty-chart").forEach((node) => node.draw());
addEventListener("resize", () => redraw(document));

function chart(label, describe, ...beside) {
  const node = Object.assign(new Chart(), { label, describe });
  return html("figure", {}, html("figcaption", {}, html("h3", {}, label), beside), node);
}

// Long labels need fewer ticks.
function roomyTicks(scale, width) {
  const ticks = scale.ticks(Math.max(width / 70, 3));
  const gaps = ticks.slice(1).map((tick, i) => width * (scale.share(tick) - scale.share(ticks[i])));
  const widest = CHARACTER_WIDTH * most(ticks.map((tick) => scale.format(tick).length));
  return least(gaps) < widest + 14 && ticks.length > 3
    ? ticks.filter((_, i) => i % 2 === 0)
    : ticks;
}

function layOut({ x, y, height }, width) {
  const [top, bottom, right] = [10, height - 42, width - 14];
  const yTicks = y.ticks(Math.max((bottom - top) / 55, 3.5));
  const labelWidth =
    CHARACTER_WIDTH * Math.max(most(yTicks.map((tick) => y.format(tick).length)), 4);
  const left = 28 + labelWidth;
  return {
    left,
    top,
    right,
    bottom,
    yTicks,
    xTicks: roomyTicks(x, right - left),
    x: (value) => left + x.share(value) * (right - left),
    y: (value) => bottom - y.share(value) * (bottom - top),
    shareAt: (pixel) => clamp((pixel - left) / (right - left), 0, 1),
  };
}

const segment = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
const caption = (kind, x, y, anchor, text) =>
  svg("text", { class: kind, x, y, "text-anchor": anchor }, text);

function upright(kind, x, y, anchor, text) {
  const node = caption(kind, -y, x, anchor, text);
  node.setAttribute("transform", "rotate(-90)");
  return node;
}

function axes({ x, y, height }, plot) {
  const { left, top, right, bottom } = plot;
  const xTick = (value) => {
    const [at, text] = [plot.x(value), x.format(value)];
    const inside = Math.min(at, right + 14 - (CHARACTER_WIDTH * text.length) / 2);
    return [
      segment("grid", at, top, at, bottom),
      caption("tick x", inside, bottom + 17, "middle", text),
    ];
  };
  const yTick = (value) => {
    const at = plot.y(value);
    return [
      segment("grid", left, at, right, at),
      caption("tick y", left - 7, at + 4, "end", y.format(value)),
    ];
  };
  const yTitle = upright("title", 12, (top + bottom) / 2, "middle", y.label);
  const xTitle = caption("title", (left + right) / 2, height - 5, "middle", x.label);
  const baseline = segment("axis", left, bottom, right, bottom);
  return svg("g", {}, plot.xTicks.map(xTick), plot.yTicks.map(yTick), baseline, xTitle, yTitle);
}

function follow(canvas, overlay, spec, plot) {
  let dragStart = null;
  const pixel = (event) =>
    new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
  const clear = () => {
    dragStart = null;
    fill(overlay);
    hideTooltip();
  };
  const dragged = (event) =>
    [dragStart, pixel(event).x].map((x) => clamp(x, plot.left, plot.right)).sort((a, b) => a - b);

  const onpointermove = (event) => {
    if (dragStart !== null) {
      const [from, to] = dragged(event);
      const height = plot.bottom - plot.top;
      fill(
        overlay,
        svg("rect", { class: "selection", x: from, y: plot.top, width: to - from, height }),
      );
      return hideTooltip();
    }
    const { x, y } = pixel(event);
    const found = spec.hover(plot, x, y);
    if (!found) return clear();
    fill(overlay, found.marks);
    return showTooltip(event, found);
  };
  canvas.addEventListener("pointermove", onpointermove);
  canvas.addEventListener("pointercancel", clear);
  // A finger leaves as it lifts, before the tooltip can be read.
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || clear());
  canvas.addEventListener("pointerdown", (event) => {
    onpointermove(event);
    if (!spec.select || event.button !== 0) return;
    dragStart = pixel(event).x;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (dragStart === null) return;
    const [from, to] = dragged(event);
    dragStart = null;
    if (to - from < 8) return;
    clear();
    spec.select(plot.shareAt(from), plot.shareAt(to));
  });
}

// Of points with an x and a y in the axes' units, the one that the pointer is close to.
function nearest(plot, points, x, y) {
  const distance = (point) => Math.hypot(plot.x(point.x) - x, plot.y(point.y) - y);
  const point = minBy(points, distance);
  return point && distance(point) < 30 ? point : null;
}

const ring = (x, y, r = 9) => svg("circle", { class: "ring", cx: x, cy: y, r });
const dot = ({ colour }, x, y) => pointMark({ colour, shape: CIRCLE }, x, y, 4);
