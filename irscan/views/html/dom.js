// Building blocks. Strings only ever become text nodes or attribute values, so no data can become markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const SOURCES = new Map(Object.entries(DATA.sources));
const SEVERITIES = ["error", "warning", "note"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function picture(label, width, height, ...children) {
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, children);
}

function show(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}\u2026` : text);
const quiet = (...children) => html("span", { class: "quiet" }, children);
const badge = (severity, text = severity) => html("span", { class: `badge ${severity}` }, text);

// Messages quote names in backticks.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, index) => (index % 2 ? html("code", {}, part) : part)) : text;
}

function shortPlace(number) {
  const place = DATA.places[number];
  return place.file ? `${place.file.split("/").pop()}:${place.line}` : place.function.split("::").pop();
}

function sourceLine(number, offset = 0) {
  const place = DATA.places[number];
  return place.stale ? undefined : SOURCES.get(place.file)?.[place.line + offset];
}

function bytesText(bytes) {
  const { ranges } = bytes;
  const known =
    ranges.length > 2 || bytes.has_gaps
      ? `${bytes.count} bytes in ${ranges[0][0]}..${ranges.at(-1)[1]}`
      : ranges.map(([first, last]) => (first === last ? `${first}` : `${first}..${last}`)).join(", ");
  return [known, bytes.has_unknown && "unknown"].filter(Boolean).join(" and ");
}

function panel(title, caption, ...children) {
  return html(
    "section",
    { class: "panel" },
    html("h3", {}, title),
    caption && html("p", { class: "caption" }, caption),
    children,
  );
}

function table(headings, body) {
  const cell = (text) => html("th", { class: text.startsWith(">") && "number" }, text.replace(/^>/, ""));
  return html("table", {}, html("thead", {}, html("tr", {}, headings.map(cell))), body);
}

const numberCell = (...children) => html("td", { class: "number" }, children);

// A long list is built a page at a time. Returns the button for more, and the function that sets the items.
function pager(container, render, size) {
  let items = [];
  let shown = 0;
  const button = html("button", { class: "more", type: "button", onclick: () => extend(shown + size) });
  function extend(end) {
    fill(container, {}, items.slice(shown, end).map(render));
    shown = Math.min(end, items.length);
    button.hidden = shown === items.length;
    button.textContent = `Show more (${grouped(items.length - shown)} left)`;
  }
  function setItems(next) {
    [items, shown] = [next, 0];
    container.replaceChildren();
    extend(size);
  }
  return [button, setItems];
}

function pagedTable(headings, items, render, size = 300) {
  const body = html("tbody");
  const [more, setItems] = pager(body, render, size);
  setItems(items);
  return [html("div", { class: "wide" }, table(headings, body), more), setItems];
}

function searchBox(placeholder, oninput) {
  return html("input", { type: "search", placeholder, "aria-label": placeholder, oninput });
}

// Every word of the query must occur.
function matcher(box) {
  const words = box.value.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}
