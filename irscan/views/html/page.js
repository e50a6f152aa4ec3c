// The frame of the page. The part of the address after # says what is open, so that a finding can be linked to.

const ADDRESS = /^#([a-z]+)(?:-(\d+))?$/;
const VERDICTS = ["cleared", "findings", "undecided", "unchecked"];

function inputsPage() {
  const row = (input) =>
    html(
      "tr",
      {},
      html(
        "td",
        { class: "code" },
        input.path,
        input.problem &&
          html("div", {}, badge(input.status === "error" ? "error" : "warning", input.status), " ", input.problem),
      ),
      html("td", {}, input.targets.join(", ")),
      html("td", { class: "tight" }, input.targets.length > 0 && (input.optimized ? "optimized" : "front-end")),
      [input.kernels, ...VERDICTS.map((verdict) => input.verdicts[verdict]), input.shapes.guess].map((number) =>
        numberCell(grouped(number)),
      ),
      html("td", { class: "quiet" }, input.producer),
    );
  const inputs = [...DATA.inputs].sort((a, b) => Boolean(b.problem) - Boolean(a.problem));
  const counts = ["kernels", "cleared", "with findings", "undecided", "not checked", "block guessed"];
  const headings = ["input", "target", "IR", ...counts.map((heading) => `>${heading}`), "producer"];
  return html(
    "div",
    { class: "page" },
    DATA.remarks.length > 0 &&
      panel(
        "Remarks",
        "",
        html(
          "ul",
          {},
          DATA.remarks.map((each) => html("li", {}, prose(each))),
        ),
      ),
    panel("Inputs", "", pagedTable(headings, inputs, row)[0]),
  );
}

function start() {
  const main = html("main");
  const findings = findingsPage();
  const home = DATA.opens_kernel ? "kernel-0" : DATA.modules.length ? "kernels" : "findings";
  const doubts = DATA.inputs.reduce((sum, input) => sum + (input.verdicts.undecided || Number(Boolean(input.problem))), 0);
  const hasFailed = DATA.inputs.some((input) => input.status === "error");
  const tab = (hash, ...text) => html("a", { href: `#${hash}` }, text);
  const tabs = {
    kernels: DATA.modules.length > 0 && tab(home, DATA.opens_kernel ? "Kernel" : "Kernels"),
    findings: tab("findings", "Findings ", quiet(grouped(DATA.findings.length))),
    coverage: tab("coverage", "Coverage ", doubts > 0 && badge(hasFailed ? "error" : "warning", grouped(doubts))),
  };
  let overview = null;

  function route() {
    const [, page, digits] = location.hash.match(ADDRESS) ?? `#${home}`.match(ADDRESS);
    const number = Number(digits);
    let current = "kernels";
    if (page === "kernel" && DATA.views[number]) show(main, kernelPage(DATA.views[number]));
    else if (page === "kernels" && DATA.modules.length) show(main, (overview ??= kernelsPage()));
    else if (page === "coverage") {
      current = page;
      show(main, inputsPage());
    } else {
      current = "findings";
      if (!findings.element.isConnected) show(main, findings.element);
      findings.go(
        page === "finding" && DATA.findings[number] ? number : null,
        page === "in" && DATA.names[number] ? number : null,
      );
    }
    main.scrollTop = 0;
    for (const [name, link] of Object.entries(tabs)) if (link) link.classList.toggle("current", name === current);
  }

  const name = html("h1", { title: `irscan ${DATA.version}` }, "irscan");
  const headline = html(
    "p",
    { id: "headline" },
    DATA.modules.length > 0 && [html("b", {}, DATA.title), ": "],
    DATA.headline,
  );
  document
    .getElementById("fallback")
    .replaceWith(html("header", {}, name, html("nav", {}, Object.values(tabs)), headline), main);
  addEventListener("hashchange", route);
  route();
}

start();
