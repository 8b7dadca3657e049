// The matrix: a row for each op, a column for each route, and a tile for each cell.

function drawOps(rows) {
  const filters = Object.entries(FILTERS)
    .map(([tag, label]) => [tag, label, withTag(rows.filter(applies), tag).length])
    .filter(([tag, , count]) => count || [ALL, "wrong", state.show].includes(tag));
  drawRadios(one("#filters"), "show", filters);
  const shown = withTag(rows, state.show);
  fill(one("#shown"), `${counted(shown.filter(applies).length, "op")}, on ${casesText(state)}.`, otherDtypes(rows));

  const entries = rows.flatMap((row) => row.entries);
  const columns = data.routes.filter((route) => entries.some((e) => e.cell.route === route.name));
  const shapes = unique(entries.map((entry) => entry.cell.shapes)).sort().reverse();
  // `draw` is given the entries of one route with one kind of shapes.
  const across = (own, draw) =>
    columns.map((route) => {
      const at = (each) => own.filter((e) => e.cell.route === route.name && e.cell.shapes === each);
      const name = element("div", { class: "route" }, route.label, " ", small(route.name));
      const parts = shapes.map((each) => draw(at(each), each));
      return element("td", {}, name, element("div", { class: "pair" }, parts));
    });
  const opRow = ({ op, entries: own, match }) => {
    const name = match.shown && match.shown !== op && small(match.shown);
    const heading = element("th", { scope: "row" }, element("span", { class: "name" }, op), name);
    return element("tr", { "data-op": op }, heading, across(own, tile));
  };
  const applying = rows.filter(applies);
  const heading = element("th", { scope: "row" }, `Of ${counted(applying.length, "op")}`);
  const counts = across(applying.flatMap((row) => row.entries), totalsOf);
  const totals = element("tr", { id: "totals" }, heading, counts);
  const headings = columns.map((route) => routeHeading(route, shapes));
  const table = one("#matrix");
  table.hidden = !shown.length;
  table.style.setProperty("--tiles", columns.length * shapes.length);
  fill(
    table,
    element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Op"), headings)),
    element("tbody", {}, rows.length > 1 && totals, shown.map(opRow)),
  );
  return shown.length;
}

function routeHeading(route, shapes) {
  const kinds = shapes.map((each) => small(term("shapes", each)));
  const name = small(term("route", route.name));
  return element("th", { scope: "col" }, route.label, name, element("div", { class: "pair" }, kinds));
}

const shapesLabel = (shapes) => element("span", { class: "shapes" }, shapes, " ");

function totalsOf(entries, shapes) {
  const lines = [...Object.keys(data.groups), ""].map((group) => {
    const count = entries.filter((entry) => entry.group === group).length;
    const name = group || term("n/a");
    const attributes = { class: `total-${group.toLowerCase() || "none"}` };
    return count > 0 && element("div", attributes, element("b", {}, String(count)), " ", name);
  });
  return element("div", { class: "totals" }, shapesLabel(shapes), lines);
}

// Other dtypes are not counted in this view, so name those on which its ops fail.
function otherDtypes(rows) {
  const own = rows.flatMap((row) => row.entries);
  const failsToo = (dtype) =>
    own.some(({ cell, findings }) =>
      entryOf(cell, { ...state, dtype }).findings.some((each) => !findings.includes(each)),
    );
  const dtypes = CHOICES.dtype(state).filter((dtype) => dtype !== ALL && failsToo(dtype));
  const links = dtypes.map((dtype) => link({ ...NO_DETAIL, dtype }, dtype));
  return links.length > 0 && [" There are more failures with ", spaced(links, ", "), " data."];
}

function tile([entry], shapes) {
  if (!entry) return element("span", { class: "tile none" }, shapesLabel(shapes), "not tested");
  const { cell, findings, word } = entry;
  const only = findings.length === 1 ? findings[0].id : "";
  const doubt = entry.group === "pass" && unmetFindings(cell, state).length > 0 && "†";
  const attributes = {
    class: `tile ${entry.tags.includes(state.show) ? tone(word) : "none"}`,
    href: address({ ...NO_DETAIL, cell: cell.name, finding: only }),
    "data-cell": cell.name,
    title: data.terms[entry.group || word] ?? false,
  };
  return element(
    "a",
    attributes,
    shapesLabel(shapes),
    element("b", {}, word === "other dtype" ? `no ${state.dtype}` : wordOf(entry), doubt),
    " ",
    element("span", { class: "count" }, countOf(entry)),
    cell.tags.length > 0 && element("i", {}, cell.tags.join(", ")),
  );
}

// Arrow keys move between tiles.
function moveFrom(from, key) {
  const step = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
  const row = all(".tile", from.closest("tr"));
  const column = () => all("[data-op]").map((each) => all(".tile", each)[row.indexOf(from)]);
  const line = (key === "ArrowUp" || key === "ArrowDown" ? column() : row).filter((t) => t.href);
  line[line.indexOf(from) + step]?.focus();
}
