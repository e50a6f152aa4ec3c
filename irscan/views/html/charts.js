// LDS bytes against phases, bank heat maps, and accesses per phase.

const MAP = { left: 58, width: 420, top: 18 };

function legend(...entries) {
  return entries.map(([kind, text]) => html("span", { class: "key" }, html("i", { class: kind }), text));
}

// `flagged` is the first and last byte that a finding is about.
function arrayPicture(array, phases, flagged) {
  const row = Math.max(5, Math.min(26, Math.floor(380 / phases)));
  const height = MAP.top + phases * row;
  const x = (byte) => MAP.left + (Math.min(Math.max(byte, 0), array.extent) * MAP.width) / array.extent;
  const bar = ([first, last], top, thickness) => {
    const width = Math.max(x(last + 1) - x(first), 1.5);
    return `M${x(first).toFixed(1)} ${top}h${width.toFixed(1)}v${thickness}h${-width.toFixed(1)}z`;
  };
  const uses = array.phases.map((use) => {
    const told = [
      ["read", use.reads],
      ["write", use.writes],
    ].filter(([, bytes]) => bytesText(bytes));
    const margin = Math.ceil(row / 6);
    const thickness = (row - 2 * margin) / told.length;
    const sides = told.map(([kind, bytes], position) => {
      const top = MAP.top + use.phase * row + margin + position * thickness;
      return [
        bytes.has_unknown && svg("path", { class: `${kind} unknown`, d: bar([0, array.extent - 1], top, thickness) }),
        bytes.ranges.length > 0 &&
          svg("path", { class: kind, d: bytes.ranges.map((each) => bar(each, top, thickness)).join("") }),
      ];
    });
    return svg(
      "g",
      { class: "use" },
      svg("title", {}, `phase ${use.phase}: ${told.map(([verb, bytes]) => `${verb} ${bytesText(bytes)}`).join("; ")}`),
      sides,
    );
  });
  const every = Math.ceil(13 / row);
  const labelled = Array.from({ length: Math.ceil(phases / every) }, (_, index) => index * every);
  const ticks = new Set([0, 1, 2, 3, 4].map((quarter) => Math.round(((array.size ?? array.extent) * quarter) / 4)));
  const isMapped = array.size !== null || array.extent > 1;
  return picture(
    `bytes of ${array.name} in each phase`,
    MAP.left + MAP.width + 26,
    height + 8,
    svg("rect", { class: "ground", x: MAP.left, y: MAP.top, width: MAP.width, height: phases * row }),
    isMapped && [...ticks].map((byte) => svg("text", { class: "axis middle", x: x(byte), y: 11 }, grouped(byte))),
    svg("path", {
      class: "boundary",
      d: Array.from({ length: phases - 1 }, (_, n) => `M${MAP.left} ${MAP.top + (n + 1) * row}h${MAP.width}`).join(""),
    }),
    labelled.map((phase) =>
      svg("text", { class: "axis end", x: MAP.left - 6, y: MAP.top + (phase + 0.5) * row + 4 }, phase || "phase 0"),
    ),
    uses,
    array.size > 0 &&
      array.size < array.extent &&
      svg("path", { class: "limit", d: `M${x(array.size)} ${MAP.top - 3}V${height + 3}` }),
    flagged && svg("path", { class: "flagged", d: bar(flagged, MAP.top - 3, phases * row + 6) }),
  );
}

// With a finding that names an array, only that one is drawn.
function ldsPanel(view, details = {}) {
  const named = view.arrays.filter((array) => array.name.replace(/ \(\d+\)$/, "") === details.array);
  const arrays = named.length ? named : view.arrays;
  const flagged = named.length === 1 && details.bytes;
  const hasUnknown = arrays.some((array) =>
    array.phases.some((use) => use.reads.has_unknown || use.writes.has_unknown),
  );
  const keys = [
    ["read", "read"],
    ["write", "written"],
    ["boundary", "barrier"],
    hasUnknown && ["unknown", "addresses unknown"],
    flagged && ["flagged", "this finding"],
  ];
  const drawn = arrays.map((array) => {
    const size = array.size === null ? "size set by the launch" : counted(array.size, "byte");
    const overrun = array.size > 0 && array.size < array.extent ? "; accesses go past the dashed line, its end" : "";
    return [
      html("h4", {}, html("code", {}, array.name), " ", quiet(size, overrun)),
      arrayPicture(array, view.phases.length, flagged),
    ];
  });
  return (
    arrays.length > 0 &&
    panel("LDS bytes against phases", legend(...keys.filter(Boolean)), html("div", { class: "scroll" }, drawn))
  );
}

function heatMap(title, grid, groups) {
  const banks = grid.loads[0].length;
  const [left, top, cell] = [64, 16, banks > 32 ? 11 : 14];
  // Of many groups, those with the same loads share a row.
  const alike = new Map();
  grid.loads.forEach((loads, row) => {
    const key = grid.loads.length > 16 ? `${loads}` : row;
    if (!alike.has(key)) alike.set(key, row);
  });
  const rows = [...alike.values()].map((row, position) => {
    const y = top + position * cell;
    const threads = groups?.[row];
    const isRun = threads && threads.at(-1) - threads[0] === threads.length - 1;
    const name = !threads ? `pass ${row + 1}` : isRun ? `${threads[0]}..${threads.at(-1)}` : `${threads[0]}, \u2026`;
    const cells = grid.loads[row].map((load, bank) => {
      const heat = load < 2 ? load : Math.min(1 + Math.ceil(Math.log2(load)), 4);
      const x = left + bank * cell;
      const tip = svg(
        "title",
        {},
        `bank ${bank}: ${counted(load, "word")}${threads ? ` for threads ${threads.join(", ")}` : ""}`,
      );
      return [
        svg("rect", { class: `heat${heat}`, x, y, width: cell - 1, height: cell - 1 }, tip),
        load > 1 &&
          svg("text", { class: `load middle on-heat${heat}`, x: x + cell / 2 - 0.5, y: y + cell / 2 + 2.5 }, load),
      ];
    });
    return [svg("text", { class: "axis end", x: left - 5, y: y + cell - 3 }, name), cells];
  });
  const ruler = Array.from({ length: banks / 8 }, (_, n) =>
    svg("text", { class: "axis", x: left + n * 8 * cell, y: 11 }, n * 8 || "bank 0"),
  );
  const verdict = grid.degree > 1 ? badge("error", `${grid.degree}-way conflict`) : badge("fine", "no conflict");
  const drawn = picture("words per bank", left + banks * cell + 2, top + rows.length * cell + 2, ruler, rows);
  const folded = rows.length < grid.loads.length && quiet(` ${rows.length} distinct of ${grid.loads.length} groups`);
  return html("figure", { class: "heat" }, html("figcaption", {}, title, " ", verdict, folded), drawn);
}

function bankMaps(lanes) {
  const { banks, padded, padding } = lanes;
  return html(
    "div",
    { class: "side-by-side" },
    heatMap(padded ? "As written" : "Words per bank", banks, lanes.groups),
    padded &&
      heatMap(
        `With ${padding.pad} bytes after every ${padding.every}`,
        padded,
        padded.width === banks.width ? lanes.groups : null,
      ),
  );
}

function bankCaption(lanes) {
  const unverified = lanes.is_verified ? "" : " The bank model of this target is unverified.";
  return `Each row is a group of threads that LDS serves together, ${lanes.banks.width} bytes each. A cell counts the distinct words asked of one bank.${unverified}`;
}

// For a finding of `diff` or `verify`.
function phasesPanel(details) {
  const { phases } = details;
  const most = phases.reduce(
    (top, each) => Math.max(top, each.before.reads, each.before.writes, each.after.reads, each.after.writes),
    1,
  );
  const [left, slot, tall] = [48, Math.max(38, Math.min(64, Math.floor(860 / phases.length))), 64];
  const chart = (kind, key, base) => [
    svg("text", { class: "axis end", x: left - 6, y: base - 4 }, key),
    svg("path", { class: "rule", d: `M${left} ${base}h${phases.length * slot}` }),
    phases.map((each, index) =>
      ["before", "after"].map((side, position) => {
        const count = each[side][key];
        const x = left + index * slot + slot / 2 - 16 + position * 16;
        const height = (count * tall) / most;
        const changed = side === "after" && count !== each.before[key] ? " changed" : "";
        return [
          svg(
            "rect",
            { class: `${kind} ${side}`, x, y: base - height, width: 15, height },
            svg("title", {}, `phase ${each.phase}, ${side}: ${count} ${key}`),
          ),
          (count > 0 || changed) &&
            svg("text", { class: `axis middle${changed}`, x: x + 7.5, y: base - height - 3 }, count),
        ];
      }),
    ),
  ];
  const base = 2 * (tall + 20);
  const numbers = phases.map((each, index) =>
    svg("text", { class: "axis middle", x: left + (index + 0.5) * slot, y: base + 14 }, each.phase),
  );
  const drawn = picture(
    "accesses per phase before and after",
    left + phases.length * slot + 4,
    base + 20,
    chart("read", "reads", base / 2),
    chart("write", "writes", base),
    svg("text", { class: "axis end", x: left - 6, y: base + 14 }, "phase"),
    numbers,
  );
  const caption = [
    legend(["read before", "before"], ["read", "after"]),
    "A red number differs between the two builds.",
  ];
  return panel("Accesses per phase", caption, html("div", { class: "scroll" }, drawn));
}
