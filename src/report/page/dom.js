// Elements and controls. Strings only ever become text nodes, so users' names cannot be markup.

const data = JSON.parse(document.getElementById("data").textContent);

// Children may be nested lists; false, null and undefined are skipped.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child != null && child !== false) node.append(child);
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const paragraph = (text) => text && html("p", {}, text);
const note = (...text) => html("p", { class: "note" }, text);
const controls = (...children) => html("div", { class: "controls" }, children);
const columns = (count, ...children) => html("div", { class: `columns of-${count}` }, children);

const section = (id, title, ...children) =>
  html("section", { id }, html("h2", {}, title), children);

// Headline figures, from [label, value, ...lines of detail].
function tiles(figures) {
  const tile = ([label, value, ...details]) => {
    const lines = details.filter(Boolean).map((detail) => html("span", {}, detail));
    return html("div", {}, html("dt", {}, label), html("dd", {}, html("b", {}, value), lines));
  };
  return html("dl", { class: "tiles" }, figures.filter(Boolean).map(tile));
}

function caution(title, items) {
  if (!items?.length) return null;
  return html("aside", { class: "caution" }, html("b", {}, `${title}: `), items.join("; "));
}

// Buttons of which one is pressed, at first the first. Options are [value, label].
function choice(label, options, onChoose) {
  const buttons = options.map(([value, text], chosen) => {
    const onclick = () => {
      buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
      onChoose(value);
    };
    return html("button", { "aria-pressed": chosen === 0, onclick }, text);
  });
  const group = html("span", { class: "buttons" }, buttons);
  return html("div", { class: "control", role: "group", "aria-label": label }, label, group);
}

// The same, for many options or long ones.
function menu(label, options, onChoose) {
  const onchange = (event) => onChoose(options[event.target.selectedIndex][0]);
  const items = options.map(([, text]) => html("option", {}, text));
  const select = html("select", { "aria-label": label, onchange }, items);
  return html("label", { class: "control" }, label, select);
}

const tooltip = html("div", { role: "tooltip", hidden: "" });

// Rows are [label, value, swatch].
function showTooltip(event, { title, rows }) {
  const row = ([label, value, key]) =>
    html("div", {}, html("span", {}, key, label), html("b", {}, value));
  fill(tooltip, html("strong", {}, title), rows.filter(Boolean).map(row));
  tooltip.hidden = false;
  const place = (at, size, room) =>
    `${Math.max(4, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = place(event.clientX, tooltip.offsetWidth, clientWidth);
  tooltip.style.top = place(event.clientY, tooltip.offsetHeight, clientHeight);
}

function hideTooltip() {
  tooltip.hidden = true;
}
addEventListener("scroll", hideTooltip);

// `basis` says where the figures come from.
function showPage({ command, basis, verdict, summary }, ...sections) {
  document.title = `${verdict} · Tokenyard`;
  const brand = html("span", {}, html("b", {}, "Tokenyard"), ` ${command}`);
  const masthead = html(
    "div",
    { class: "masthead" },
    brand,
    html("span", { class: "basis" }, basis),
  );
  const header = html("header", {}, masthead, html("h1", {}, verdict), summary);
  document.body.append(html("main", {}, header, sections), tooltip);
}
