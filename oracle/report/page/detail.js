// The dialog, which shows one cell or one cause.

const dialog = one("#detail");
let drawnDetail = "";

function drawDetail() {
  const cell = cells.get(state.cell);
  const cause = causes.get(state.cause);
  if (!cell && !cause) {
    drawnDetail = "";
    return dialog.close();
  }
  const fresh = drawnDetail !== address({ finding: "" });
  if (fresh) {
    drawnDetail = address({ finding: "" });
    const [title, body] = cell ? cellDetail(cell) : causeDetail(cause);
    fill(one("#detail-title"), title);
    fill(one("#detail-body"), body);
    if (!dialog.open) dialog.showModal();
    one("#close").focus();
    dialog.scrollTop = 0;
  }
  for (const note of all(".finding", dialog)) note.open = note.dataset.id === state.finding;
  const opened = one(".finding[open] > summary", dialog);
  const isFirst = opened === one("summary", dialog);
  if (!(fresh && isFirst)) opened?.scrollIntoView({ block: fresh ? "start" : "nearest" });
}

const heading = (...children) => element("h3", {}, children);
const variantOf = (cell) => `${cell.shapes} ${cell.precision}`;

function cellDetail(cell) {
  const entry = entryOf(cell, state);
  const inView = [...entry.findings].sort(worstFirst);
  const others = cell.findings.filter((finding) => !inView.includes(finding)).sort(worstFirst);
  const where = [term("route"), ` ${cell.route}, `, term("shapes", cell.shapes), " shapes, "];
  const title = [`${cell.op} on ${routes.get(cell.route).label}`];
  const note = (finding) => findingNote(finding, cell);
  const meaning = entry.group === "pass" || !entry.findings.length;
  return [
    title,
    [
      element("p", {}, small(where, cell.precision, " ", term("precision"))),
      element("p", { id: "verdict" }, resultChip(entry), ` on ${casesText(state)}. `),
      meaning && element("p", {}, small(data.terms[entry.group || entry.word])),
      element("div", { id: "in-view" }, inView.map(note)),
      unmetList(cell),
      others.length > 0 && heading(term("finding", "Findings"), " on other cases"),
      element("div", { id: "out-of-view" }, others.map(note)),
      data.ordinary && cell.dtypes.length > 0 && [heading("By dtype"), dtypeTable(cell)],
      cell.markup.trim() && heading("The whole ", term("cell")),
      fromMarkup(cell.markup),
      otherRoutes(cell),
    ],
  ];
}

function unmetList(cell) {
  const hits = unmetFindings(cell, state);
  const title = hits.length > 0 && heading(term("†"), ` Found with ${hits[0].cell.shapes} shapes, and not ruled out here`);
  return title && [title, element("ul", { id: "unmet", class: "hits" }, hits.map(hitItem))];
}

function findingNote(finding, cell) {
  // One cause can give a cell several findings, which their conditions tell apart.
  const hasTwin = cell.findings.some((each) => each !== finding && each.title === finding.title);
  // A refusal that is not recorded does not fail a run, so it is not flagged as new.
  const standing = finding.failsRun || finding.standing !== "new";
  const facts = [
    finding.ordinary !== null && term(finding.ordinary ? "ordinary" : "edge"),
    finding.dtypes.join(", "),
    finding.sizeText,
    finding.title && hasTwin && element("span", {}, "when ", element("code", {}, finding.condition)),
    standing && element("span", { class: finding.failsRun && "urgent" }, term(finding.standing)),
  ];
  const title = finding.title ? prose(finding.title) : element("code", {}, finding.condition);
  const summary = element(
    "summary",
    {},
    chip(finding.word),
    " ",
    element("span", { class: "what" }, title),
    small(spaced(facts, " · ")),
  );
  const attributes = { class: "finding", "data-id": finding.id };
  return element("details", attributes, summary, fromMarkup(finding.markup));
}

function table(id, headings, rows) {
  const head = element("tr", {}, headings.map((each) => element("th", { scope: "col" }, each)));
  const body = rows.map(([name, ...values]) =>
    element("tr", {}, element("th", { scope: "row" }, name), values.map((v) => element("td", {}, v))),
  );
  return element("table", { id, class: "data" }, element("thead", {}, head), element("tbody", {}, body));
}

function dtypeTable(cell) {
  const row = (dtype) => ["ordinary", ALL].map((cases) => resultChip(entryOf(cell, { cases, dtype })));
  const headings = [term("dtype"), term("ordinary"), ["with ", term("edge"), " cases"]];
  return table("by-dtype", headings, cell.dtypes.map((dtype) => [dtype, ...row(dtype)]));
}

// The same op from the same source, since another route or static shapes may avoid the fault.
function otherRoutes(cell) {
  const view = { source: sourceOf(cell), route: ALL, shapes: ALL, precision: cell.precision };
  const twins = data.cells.filter((each) => each.op === cell.op && isChosen(each, view));
  if (twins.length < 2) return null;
  const shapes = unique(twins.map((each) => each.shapes)).sort().reverse();
  const result = (twin) =>
    twin && link({ ...NO_DETAIL, cell: twin.name }, resultChip(entryOf(twin, state)));
  const rows = [...groupBy(twins, (each) => each.route)].map(([route, own]) => [
    route,
    ...shapes.map((kind) => result(own.find((each) => each.shapes === kind))),
  ]);
  const title = heading(`${cell.op} on each route `, small(casesText(state)));
  return [title, table("other-routes", [term("route"), ...shapes], rows)];
}

// A finding in a list, with a link to its cell.
function hitItem({ cell, finding }) {
  const facts = [
    variantOf(cell),
    term(finding.ordinary ? "ordinary" : "edge"),
    finding.dtypes.some((dtype) => dtype !== cell.precision) && `${finding.dtypes.join(", ")} data`,
    finding.sizeText,
  ];
  const target = { ...NO_DETAIL, cell: cell.name, finding: finding.id };
  const name = link(target, `${cell.op} on ${cell.route}`);
  const when = element("p", {}, element("code", {}, finding.condition));
  return element("li", {}, chip(finding.word), " ", name, " ", small(spaced(facts, " · ")), when);
}

// Each command once, as the first of the findings that has it shows it.
function workaroundsOf(hits) {
  const found = hits.flatMap(({ cell, finding }) =>
    all(".rewrite:has(pre)", fromMarkup(finding.markup)).map((tried) => ({ cell, tried })),
  );
  const distinct = [...groupBy(found, ({ tried }) => one("pre", tried).textContent).values()];
  const rows = distinct.map(([{ cell, tried }]) => [element("dt", {}, `${cell.op} on ${cell.route}`), tried]);
  return rows.length > 0 && [heading(term("rewrite", "Workarounds"), " that were run"), element("dl", { id: "run" }, rows)];
}

function causeDetail(cause) {
  const hits = data.cells.flatMap((cell) =>
    cell.findings.filter((each) => each.cause === cause.id).map((finding) => ({ cell, finding })),
  );
  hits.sort((a, b) => worstFirst(a.finding, b.finding));
  const isInView = ({ cell, finding }) =>
    isChosen(cell, state) && entryOf(cell, state).findings.includes(finding);
  const list = (id, title, own) =>
    own.length > 0 && [
      heading(term("finding", counted(own.length, "finding")), title),
      element("ul", { id, class: "hits" }, own.map(hitItem)),
    ];
  return [
    prose(cause.title),
    [
      fromMarkup(cause.markup),
      workaroundsOf(hits),
      list("in-view", " in this view", hits.filter(isInView)),
      list("out-of-view", " outside this view", hits.filter((hit) => !isInView(hit))),
    ],
  ];
}

async function copy(button) {
  const place = button.closest("[data-repro]");
  const { script, around } = data.repros[place.dataset.repro];
  const text = button.dataset.copy === "issue" ? around.join(script) : `${script}\n`;
  try {
    await navigator.clipboard.writeText(text);
    one("output", place).value = `Copied the ${button.dataset.copy}.`;
  } catch {
    // Pages served over plain HTTP have no clipboard.
    one(".script", place).textContent = text;
    getSelection().selectAllChildren(one(".script", place));
    one("output", place).value = "The text is selected below: copy it by hand.";
  }
}
