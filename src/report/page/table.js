// A table that sorts by the column whose heading is pressed.
//
// A column is [title, value, format]: `value` takes a row, and with a `format` it is a number.
// Of more than `limit` rows the first are shown, with a button for the rest.

function table(columnList, rows, { limit = Infinity, highlight } = {}) {
  const shown = columnList.filter(Boolean);
  const body = html("tbody");
  let order = rows;

  const kind = (format) => (format ? "number" : "words");
  const cell = (row, [, value, format]) =>
    html("td", { class: kind(format) }, format ? format(value(row)) : (value(row) ?? "–"));
  const line = (row) =>
    html(
      "tr",
      { class: row === highlight ? "highlight" : null },
      shown.map((c) => cell(row, c)),
    );
  const draw = () => fill(body, order.slice(0, limit).map(line));

  const headings = shown.map(([title, value, format]) => {
    const onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      order = [...rows].sort((a, b) => compare(value(a), value(b), sign));
      draw();
    };
    const heading = html(
      "th",
      { scope: "col", class: kind(format) },
      html("button", { onclick }, title),
    );
    return heading;
  });

  const showAll = (event) => {
    limit = Infinity;
    event.currentTarget.remove();
    draw();
  };
  draw();
  const grid = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  return [
    html("div", { class: "scrolls" }, grid),
    rows.length > limit &&
      html("button", { class: "action", onclick: showAll }, `Show all ${commas(rows.length)}`),
  ];
}

const collator = new Intl.Collator("en", { numeric: true });

// Missing values go last in either direction.
function compare(a, b, sign) {
  if (a == null || b == null) return (a == null) - (b == null);
  return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
}
