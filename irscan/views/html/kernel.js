// The table of kernels, and the page of one kernel.

function kernelsPage() {
  const search = searchBox("Filter by name", () => tables.forEach((each) => each.refresh()));
  const withFindings = html("input", { type: "checkbox", onchange: () => tables.forEach((each) => each.refresh()) });
  const tables = DATA.modules.map((module) => {
    const estimates = [">block", ">LDS bytes", "", ">barriers", ">noalias", ">into LDS"];
    const headings = [">#", "kernel", ...estimates, "checked as", "findings"];
    const [element, setItems] = pagedTable(headings, module.kernels, (row) => kernelRow(row, module));
    function refresh() {
      const matches = matcher(search);
      const isWanted = (row) => !withFindings.checked || Object.keys(row.findings ?? {}).length > 0;
      setItems(module.kernels.filter((row) => isWanted(row) && matches(DATA.names[row.symbol].toLowerCase())));
    }
    const capacity = module.lds_capacity ? ` with ${grouped(module.lds_capacity)} bytes of LDS` : "";
    const stage = module.optimized ? "optimized IR" : "front-end IR";
    const caption = [module.target + capacity, stage, counted(module.kernel_count, "kernel"), module.producer]
      .filter(Boolean)
      .join("; ");
    return { refresh, element: panel(module.name || module.source_file || DATA.title, caption, element) };
  });
  const note =
    "LDS bytes, barriers and noalias are static estimates. For a kernel without a link, run irscan inspect with --kernel NUMBER.";
  return html(
    "div",
    { class: "page" },
    html("div", { class: "filters" }, search, html("label", {}, withFindings, " with findings")),
    html("p", { class: "caption" }, note),
    tables.map((each) => each.element),
  );
}

function kernelRow(row, { lds_capacity: capacity }) {
  const name = DATA.names[row.symbol];
  const found = SEVERITIES.filter((severity) => row.findings?.[severity]).map((severity) =>
    html("a", { href: `#in-${row.symbol}` }, badge(severity, counted(row.findings[severity], severity))),
  );
  const verdict = row.findings === null ? "not checked" : row.undecided ? "some undecided" : found.length ? "" : "none";
  const share = capacity > 0 &&
    row.lds_bytes > 0 && [
      html("meter", { value: row.lds_bytes, max: capacity, high: capacity - 1, optimum: 0 }),
      quiet(` ${Math.ceil((100 * row.lds_bytes) / capacity)}%`),
    ];
  return html(
    "tr",
    {},
    numberCell(quiet(row.number)),
    html("td", { class: "code" }, row.view === null ? name : html("a", { href: `#kernel-${row.view}` }, name)),
    numberCell(row.block.replace("<=", "\u2264 ")),
    numberCell(grouped(row.lds_bytes), row.has_dynamic_lds && " + dynamic"),
    html("td", { class: "tight" }, share),
    [row.barriers, row.noalias, row.noalias_into_lds].map((number) => numberCell(number)),
    html("td", { class: "tight" }, row.checked_as),
    html("td", { class: "tight" }, found, quiet(verdict)),
  );
}

function launchText(view) {
  const block = `block ${view.block} (${DATA.shape_sources[view.shape_source]})`;
  const parts = [view.target, block, `${grouped(view.lds_bytes)} bytes of LDS`];
  return [...parts, counted(view.phases.length, "phase")].join("; ");
}

function kernelPage(view) {
  const own = DATA.findings.flatMap((finding, index) => (finding.kernels.includes(view.symbol) ? [index] : []));
  const listed = own.map((index) => {
    const finding = DATA.findings[index];
    return html(
      "p",
      {},
      badge(finding.severity),
      " ",
      html("a", { href: `#finding-${index}` }, prose(finding.message)),
    );
  });
  return html(
    "div",
    { class: "page" },
    html("h2", { class: "code" }, DATA.names[view.symbol]),
    html("p", { class: "caption" }, `${shortPlace(view.location)}; ${launchText(view)}`),
    listed,
    html("div", { class: "side-by-side" }, ldsPanel(view), graphPanel(view)),
    timelinePanel(view),
    view.barriers.length > 0 && barriersPanel(view),
    noaliasPanel(view),
    view.lanes.length > 0 && accessPanel(view),
    view.ir.length > 0 && irPanel(view),
  );
}

function sourceCells(location) {
  const place = DATA.places[location];
  return [
    html(
      "td",
      { class: "code tight", title: place && `${place.file} ${place.function}` },
      place && shortPlace(location),
    ),
    html("td", { class: "code quiet" }, place && clipped(sourceLine(location)?.trim() ?? "", 120)),
  ];
}

function timelinePanel(view) {
  const stepRow = (kind, text, step, remarks) =>
    html(
      "tr",
      { class: kind },
      html("td"),
      html("td", { class: "code what" }, text),
      html("td", { class: "quiet" }, remarks.filter(Boolean).join(", ")),
      sourceCells(step.location),
    );
  const rows = (phase) => {
    const traffic = `global memory: ${counted(phase.global_reads, "read")}, ${counted(phase.global_writes, "write")}`;
    const remarks = [
      phase.is_later_iterations && "stands for all later iterations",
      phase.global_reads + phase.global_writes > 0 && traffic,
    ];
    const remark = phase.same_as === null ? remarks.filter(Boolean).join("; ") : `as phase ${phase.same_as}`;
    const head = html(
      "tr",
      { class: "phase" },
      numberCell(phase.number),
      html("td", { colspan: 4, class: "quiet" }, remark),
    );
    if (phase.same_as !== null) return head;
    const barrier = phase.end.find((step) => step.kind === "barrier" || step.kind === "wait");
    const conditions = barrier && [
      barrier.threads && `only ${barrier.threads}`,
      barrier.is_conditional && "on some inputs",
    ];
    return [
      head,
      phase.steps.map((step) => {
        const numbers =
          step.accesses.length > 2
            ? [`A${step.accesses[0]} and ${step.accesses.length - 1} more`]
            : step.accesses.map((n) => `A${n}`);
        return stepRow(step.kind, step.bytes ? `${step.text} ${bytesText(step.bytes)}` : step.text, step, [
          step.threads,
          ...numbers,
        ]);
      }),
      barrier && stepRow("barrier", phase.end.map((step) => step.text).join(", "), barrier, conditions),
    ];
  };
  return panel(
    "Timeline",
    "Phases end at barriers.",
    pagedTable([">phase", "event", "who", "place", "source"], view.phases, rows, 50)[0],
  );
}

function barriersPanel(view) {
  const side = (each) => [`${each.kind} ${each.array} `, quiet(shortPlace(each.location))];
  const row = (barrier) => {
    const pairs = barrier.pairs.map((pair) => html("div", { class: "code" }, side(pair.before), " \u2192 ", side(pair.after)));
    const doubt = !barrier.is_complete && quiet("It may order accesses that could not be decided.");
    const calls = barrier.calls.map((call) => html("div", {}, quiet(`from ${shortPlace(call)}`)));
    return html(
      "tr",
      {},
      html("td", { class: "code" }, shortPlace(barrier.location), calls),
      html("td", {}, pairs, doubt, barrier.is_complete && !pairs.length && badge("note", "separates none")),
    );
  };
  const caption = "The accesses that would race without each.";
  return panel("Barriers", caption, pagedTable(["barrier", "separates"], view.barriers, row, 50)[0]);
}

function noaliasPanel(view) {
  const row = (each) =>
    html(
      "tr",
      {},
      html("td", { class: "code" }, html("b", {}, each.parameter), ` of ${each.function}`),
      html("td", {}, each.is_lds ? badge("warning", each.points_to.join(", ")) : each.points_to.join(", ")),
      numberCell([...new Set(each.phases)].join("..")),
      html(
        "td",
        { class: "code" },
        [...each.calls, each.location].map((call) =>
          html("div", {}, DATA.places[call].function, " ", DATA.places[call].file && quiet(shortPlace(call))),
        ),
      ),
    );
  const headings = ["parameter", "points to", ">phases", "calls, from the kernel"];
  return view.noalias.length > 0 && panel("noalias parameters", "", pagedTable(headings, view.noalias, row, 50)[0]);
}

function accessPanel(view) {
  const body = html("div");
  const options = view.lanes.map((lanes, index) => {
    const access = view.accesses[lanes.access - 1];
    const conflict = lanes.banks?.degree > 1 ? `, ${lanes.banks.degree}-way conflict` : "";
    const text = `A${access.number}: ${access.kind} ${access.array} at ${shortPlace(access.location)}, phase ${lanes.phase}${conflict}`;
    return html("option", { value: index }, text);
  });
  const choice = html(
    "select",
    { "aria-label": "access", onchange: () => show(body, laneMap(view.lanes[choice.value])) },
    options,
  );
  const degrees = view.lanes.map((lanes) => lanes.banks?.degree ?? 0);
  choice.value = degrees.indexOf(Math.max(...degrees));
  show(body, laneMap(view.lanes[choice.value]));
  const rest = view.accesses.length - view.lanes.length;
  return panel("One access", rest > 0 && `irscan inspect with --access shows any of the other ${rest}.`, choice, body);
}

function laneMap(lanes) {
  if (!lanes.offsets.length) return html("p", {}, "Its addresses depend on data that differs between threads.");
  const perRow = 16;
  const starts = Array.from({ length: Math.ceil(lanes.offsets.length / perRow) }, (_, row) => row * perRow);
  const rows = starts.flatMap((first) => {
    const offsets = lanes.offsets.slice(first, first + perRow);
    const bank = (thread) => lanes.banks && html("sub", {}, lanes.first_banks[thread]);
    const cells = offsets.map((offset, position) =>
      numberCell(offset === null ? quiet("-") : [offset, bank(first + position)]),
    );
    return offsets.some((offset) => offset !== null) ? [html("tr", {}, numberCell(quiet(first)), cells)] : [];
  });
  const shifted = lanes.is_shifted ? ", before an unknown offset that all threads share" : "";
  return [
    lanes.banks && [html("p", { class: "caption" }, bankCaption(lanes)), bankMaps(lanes)],
    html("p", { class: "caption" }, `The byte of each active thread${shifted}, with its bank as a subscript.`),
    html(
      "div",
      { class: "scroll lanes" },
      table([">thread", ...Array.from({ length: perRow }, (_, n) => `>+${n}`)], html("tbody", {}, rows)),
    ),
  ];
}

function irPanel(view) {
  const row = (line) =>
    html(
      "tr",
      { class: `ir-${line.kind}` },
      html("td", { class: "code" }, line.text),
      html("td", { class: "note" }, prose(line.note)),
      sourceCells(line.location),
    );
  const [element, setItems] = pagedTable(["IR", "facts", "place", "source"], [], row);
  const search = searchBox("Filter lines", refresh);
  const kinds = {
    "memory and synchronization": ["lds", "global", "sync", "noalias"],
    "LDS and synchronization": ["lds", "sync", "noalias"],
    "all instructions": null,
  };
  const choice = html(
    "select",
    { "aria-label": "instructions", onchange: refresh },
    Object.keys(kinds).map((name) => html("option", {}, name)),
  );
  function refresh() {
    const [matches, wanted] = [matcher(search), kinds[choice.value]];
    setItems(
      view.ir.filter(
        (line) => (!wanted || wanted.includes(line.kind)) && matches(`${line.text} ${line.note}`.toLowerCase()),
      ),
    );
  }
  refresh();
  return panel(
    "IR",
    "As it is analysed, with calls inlined.",
    html("div", { class: "filters" }, choice, search),
    html("div", { class: "listing" }, element),
  );
}
