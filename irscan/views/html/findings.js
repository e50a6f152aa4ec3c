// The list of findings with its filters, and one finding in full.

function findingsPage() {
  const entries = DATA.findings.map((finding, index) => {
    const kernels = finding.kernels.map((kernel) => DATA.names[kernel]).join(" ");
    const text = [finding.rule, finding.message, finding.function, finding.where, finding.inputs, kernels].join(" ");
    return { finding, index, text: text.toLowerCase() };
  });
  const tally = (key, value) => DATA.findings.filter((finding) => finding[key] === value).length;
  const options = (key, all, values) => [
    html("option", { value: "" }, all),
    values
      .filter((value) => tally(key, value))
      .map((value) => html("option", { value }, `${value} (${grouped(tally(key, value))})`)),
  ];
  const rules = [...new Set(DATA.findings.map((finding) => finding.rule))].sort();
  const search = searchBox("Filter by file, function, kernel or message", refresh);
  const severity = html(
    "select",
    { "aria-label": "severity", onchange: refresh },
    options("severity", "All severities", SEVERITIES),
  );
  const rule = html("select", { "aria-label": "rule", onchange: refresh }, options("rule", "All rules", rules));
  const [list, status, detail] = [
    html("div", { id: "list" }),
    html("p", { id: "status", class: "caption" }),
    html("article", { id: "detail" }),
  ];
  let [current, kernel, kept] = [null, null, entries];
  const [more, setItems] = pager(list, (entry) => listEntry(entry, entry.index === current), 200);

  function refresh() {
    const matches = matcher(search);
    const isChosen = (finding) =>
      [finding.severity, ""].includes(severity.value) &&
      [finding.rule, ""].includes(rule.value) &&
      (kernel === null || finding.kernels.includes(kernel));
    kept = entries.filter((entry) => isChosen(entry.finding) && matches(entry.text));
    setItems(kept);
    const scope = kernel !== null && [
      " in ",
      html("code", {}, DATA.names[kernel]),
      "; ",
      html("a", { href: "#findings" }, "show all"),
    ];
    show(status, `${grouped(kept.length)} of ${counted(entries.length, "finding")}`, scope);
    if (!kept.some((entry) => entry.index === current)) open(kept[0]?.index ?? null);
  }

  function open(index) {
    current = index;
    for (const entry of list.children) entry.classList.toggle("current", entry.hash === `#finding-${index}`);
    list.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    const nothing = entries.length ? "No finding matches the filters." : "There are no findings.";
    show(detail, index === null ? html("p", { class: "quiet" }, nothing) : findingDetail(DATA.findings[index]));
    detail.scrollTop = 0;
    revealMarks(detail);
  }

  const filters = html("div", { class: "filters" }, search, severity, rule);
  return {
    element: html(
      "div",
      { class: "split" },
      html("aside", {}, filters, status, html("div", { class: "entries" }, list, more)),
      detail,
    ),
    go(index, onlyKernel) {
      if (index === null || !list.children.length) {
        kernel = onlyKernel;
        refresh();
      }
      if (index !== null) open(index);
    },
  };
}

function listEntry({ finding, index }, isCurrent) {
  return html(
    "a",
    { href: `#finding-${index}`, class: `entry${isCurrent ? " current" : ""}` },
    html(
      "div",
      { class: "head" },
      badge(finding.severity),
      html("b", {}, finding.rule),
      quiet(html("bdi", {}, shortPlace(finding.steps[0].place))),
    ),
    html("div", { class: "message" }, prose(finding.message)),
  );
}

function findingDetail(finding) {
  const { details, mark } = finding;
  const view = DATA.views[finding.view];
  const lanes = view?.lanes.find((each) => each.access === mark.access);
  const field = (name, ...value) => [html("dt", {}, name), html("dd", {}, value)];
  const isComparison = Array.isArray(details.phases) && details.phases.length > 0;
  return [
    html(
      "p",
      { class: "head" },
      badge(finding.severity),
      html("b", {}, finding.rule),
      html("span", { class: "code quiet" }, finding.where),
    ),
    html("h2", {}, prose(finding.message)),
    html(
      "dl",
      {},
      finding.remedy && field("Remedy", prose(finding.remedy)),
      finding.assumptions.map((each) => field("Assumes", prose(each))),
      finding.reach && field("Seen in", kernelList(finding)),
      view &&
        field(
          "Pictured",
          html("a", { href: `#kernel-${finding.view}`, class: "code" }, DATA.names[view.symbol]),
          " ",
          quiet(launchText(view)),
        ),
    ),
    panel(
      "Source and IR",
      "",
      finding.steps.map((step, index) => stepBlock(step, index, mark?.excerpts[index], finding.steps)),
    ),
    isComparison && phasesPanel(details),
    lanes?.banks && panel("Banks", bankCaption(lanes), bankMaps(lanes)),
    view && html("div", { class: "side-by-side" }, graphPanel(view, mark), ldsPanel(view, details)),
    finding.failure &&
      html(
        "p",
        {},
        badge("warning"),
        ` The pictures could not be made, which is a bug worth reporting: ${finding.failure}`,
      ),
    html(
      "p",
      { class: "caption" },
      html("code", {}, `irscan explain ${finding.rule}`),
      " describes the rule. ",
      !view &&
        !isComparison && [
          html("code", {}, "irscan inspect FILE --kernel NAME --format html"),
          " draws any kernel, and ",
          html("code", {}, "--no-cache"),
          " those whose results were cached without pictures.",
        ],
    ),
  ];
}

function kernelList(finding) {
  if (!finding.kernels.length) return finding.reach;
  const list = html("div", { class: "code" });
  const [more, setItems] = pager(list, (kernel) => html("div", {}, DATA.names[kernel]), 100);
  return html("details", { ontoggle: () => setItems(finding.kernels) }, html("summary", {}, finding.reach), list, more);
}

function stepBlock(step, index, excerpt, steps) {
  const first = steps.findIndex((each) => each.place === step.place && each.ir === step.ir);
  const place = DATA.places[step.place];
  const where = place.file ? `${place.file}:${place.line}` : place.function;
  const told = index ? [step.is_path && "on the path: ", prose(step.message)] : "the finding's place";
  const ir = excerpt ?? { lines: step.ir ? [step.ir] : [], index: 0 };
  const irLines = ir.lines.map((line, n) => html("div", { class: n === ir.index && "here", title: line }, line));
  return html(
    "div",
    { class: "step-block" },
    html(
      "p",
      {},
      html("span", { class: "step-number" }, index + 1),
      told,
      " ",
      html("span", { class: "code quiet" }, where),
      first < index && quiet(` (quoted at ${first + 1})`),
    ),
    first === index &&
      html(
        "div",
        { class: "pair" },
        html("pre", { class: "source" }, sourceExcerpt(step.place)),
        html("pre", { class: "ir" }, irLines),
      ),
  );
}

function sourceExcerpt(number) {
  const place = DATA.places[number];
  if (sourceLine(number) === undefined) {
    if (place.stale) return quiet("The source file has changed since it was compiled.");
    return quiet(place.file ? "The source file was not found." : "No source line; compile with -gline-tables-only.");
  }
  const offsets = [-2, -1, 0, 1, 2].filter((offset) => sourceLine(number, offset) !== undefined);
  // Library code is nested deeply, so the indentation that all lines but directives share is left out.
  const indentOf = (offset) => sourceLine(number, offset).match(/^ */)[0].length;
  const indent = Math.min(
    indentOf(0),
    ...offsets.filter((offset) => /^ *[^ #]/.test(sourceLine(number, offset))).map(indentOf),
  );
  return offsets.map((offset) => {
    const text = sourceLine(number, offset).slice(Math.min(indent, indentOf(offset)));
    const gutter = html("span", { class: "gutter" }, place.line + offset);
    if (offset || place.caret === null) return html("div", { class: !offset && "here" }, gutter, text);
    const [characters, caret] = [[...text], Math.max(place.caret - indent, 0)];
    const [before, rest] = [characters.slice(0, caret).join(""), characters.slice(caret).join("")];
    const [token] = rest.match(/^(\w+|.?)/u);
    return html("div", { class: "here" }, gutter, before, html("mark", {}, token), rest.slice(token.length));
  });
}
