// The control flow graph. Nodes stand in one column, in program order; jumps run on the right and loops on the left.

const GRAPH = { row: 18, gap: 22, lane: 12, character: 6.7, padding: 8, badge: 17 };

// Shorter edges get the inner lanes, so that nested branches and loops do not cross.
function assignLanes(edges) {
  const lanes = [];
  const span = (edge) => [Math.min(edge.source, edge.target), Math.max(edge.source, edge.target)];
  for (const edge of [...edges].sort((a, b) => Math.abs(a.source - a.target) - Math.abs(b.source - b.target))) {
    const [low, high] = span(edge);
    const isFree = (lane) => lane.every(([otherLow, otherHigh]) => high < otherLow || otherHigh < low);
    edge.lane = lanes.findIndex(isFree);
    if (edge.lane < 0) edge.lane = lanes.push([]) - 1;
    lanes[edge.lane].push([low, high]);
  }
  return lanes.length;
}

function stepsByRow(mark) {
  const steps = new Map();
  (mark?.rows ?? []).forEach((row, step) => row && steps.set(`${row}`, [...(steps.get(`${row}`) ?? []), step + 1]));
  return steps;
}

function graphPicture(graph, mark) {
  const marked = new Set(mark?.edges);
  const steps = stepsByRow(mark);
  const edges = graph.edges.map((edge, index) => ({ ...edge, isMarked: marked.has(index) }));
  const loops = assignLanes(edges.filter((edge) => edge.target <= edge.source));
  const jumps = assignLanes(edges.filter((edge) => edge.target > edge.source + 1));
  const rows = graph.nodes.flatMap((node) => node.rows);
  const longest = rows.reduce((most, row) => Math.max(most, rowText(row).length + rowPlace(row).length + 3), 30);
  const badges = [...steps.values()].reduce((most, listed) => Math.max(most, listed.length), 0);
  const frame = { left: loops * GRAPH.lane + 14, indent: GRAPH.padding + badges * GRAPH.badge };
  frame.width = Math.ceil(longest * GRAPH.character) + frame.indent + GRAPH.padding;
  let y = 4;
  const boxes = graph.nodes.map((node) => {
    const box = { top: y, bottom: y + (node.rows.length + 1) * GRAPH.row + 2 };
    y = box.bottom + GRAPH.gap;
    return box;
  });
  const arrow = (id) =>
    svg(
      "marker",
      {
        id,
        viewBox: "0 0 8 8",
        refX: 8,
        refY: 4,
        markerWidth: 8,
        markerHeight: 8,
        markerUnits: "userSpaceOnUse",
        orient: "auto",
      },
      svg("path", { d: "M0 0L8 4L0 8z", class: id }),
    );
  return picture(
    "control flow graph",
    frame.left + frame.width + jumps * GRAPH.lane + 50,
    y - GRAPH.gap + 18,
    svg("defs", {}, arrow("arrow"), arrow("arrow-marked")),
    edges.sort((a, b) => a.isMarked - b.isMarked).map((edge) => edgeShape(edge, boxes, frame)),
    graph.nodes.map((node, index) => nodeShape(node, boxes[index], frame, (row) => steps.get(`${index},${row}`))),
  );
}

const rowText = (row) => clipped(row.text, 40);
const rowPlace = (row) => clipped(shortPlace(row.location), 44);

function nodeShape(node, box, { left, width, indent }, stepsAt) {
  const rows = node.rows.map((row, index) => {
    const top = box.top + (index + 1) * GRAPH.row;
    const steps = stepsAt(index);
    return svg(
      "g",
      { class: `row ${row.kind}${steps ? " marked" : ""}` },
      svg(
        "title",
        {},
        [row.text, shortPlace(row.location), sourceLine(row.location)?.trim()].filter(Boolean).join("\n"),
      ),
      svg("rect", { x: left + 1, y: top, width: width - 2, height: GRAPH.row - 1 }),
      svg("text", { x: left + indent, y: top + 13 }, rowText(row)),
      svg("text", { x: left + width - GRAPH.padding, y: top + 13, class: "place" }, rowPlace(row)),
      (steps ?? []).map((step, position) => {
        const x = left + 12 + position * GRAPH.badge;
        return svg(
          "g",
          { class: "step" },
          svg("circle", { cx: x, cy: top + 8.5, r: 8 }),
          svg("text", { x, y: top + 12 }, step),
        );
      }),
    );
  });
  return [
    svg("rect", { class: "node", x: left, y: box.top, width, height: box.bottom - box.top, rx: 4 }),
    svg(
      "text",
      { class: "axis", x: left + GRAPH.padding, y: box.top + 13 },
      node.block === "bb0" ? "bb0 (entry)" : node.block,
    ),
    rows,
  ];
}

function edgeShape(edge, boxes, { left, width }) {
  const [from, to] = [boxes[edge.source].bottom, boxes[edge.target].top];
  const reach = (edge.lane + 1) * GRAPH.lane + 6;
  let path = `M${left + width / 2} ${from}V${to}`;
  let label = { x: left + width / 2 + 7, y: from + 14 };
  if (edge.target <= edge.source) {
    path = `M${left} ${from - 8}h${-reach}V${to + 8}H${left}`;
    label = { x: left + 2, y: from + 12 };
  } else if (edge.target > edge.source + 1) {
    path = `M${left + width} ${from - 8}h${reach}V${to + 8}H${left + width}`;
    label = { x: left + width - 30, y: from + 12 };
  }
  const kind = edge.isMarked ? "-marked" : "";
  return [
    svg("path", { d: path, class: `edge${kind}`, "marker-end": `url(#arrow${kind})` }),
    edge.label && svg("text", { ...label, class: "axis" }, edge.label),
  ];
}

function graphPanel(view, mark) {
  const captions = {
    witness: "Red edges: the path from the kernel's entry that shows the finding.",
    between: "Red edges: the way between the two accesses that passes the fewest barriers.",
  };
  const route = mark?.edges.length ? captions[mark.route] : "";
  const caption = `Calls are inlined; code with no LDS or barrier is folded away. ${route}`;
  return panel("Control flow", caption, html("div", { class: "scroll graph" }, graphPicture(view.graph, mark)));
}

// Call once the picture is in the page.
function revealMarks(root) {
  const [box, first] = [root.querySelector(".graph"), root.querySelector(".graph .marked")];
  if (!first) return;
  const distance = first.getBoundingClientRect().top - box.getBoundingClientRect().top;
  if (distance > box.clientHeight - 60) box.scrollTop = distance - box.clientHeight / 3;
}
