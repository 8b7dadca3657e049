// Say so where a link or a search asks for what this report does not have.

const FIELDS = { source: "source framework", shapes: "kind of shapes", dtype: "data dtype" };

// For a backend, a route, an op or a kind of shapes that was run only in other precisions.
function precisionNote({ kind, name, precision, ops }) {
  const subject = [kind === "shapes" ? "With " : `The ${kind} `, element("b", {}, name)];
  const never = data.neverQuantised[precision];
  if (kind === "shapes") {
    return element("p", {}, subject, ` shapes, this report has no ${precision} cells.`);
  }
  if (never?.[kind].includes(name)) {
    const why = kind === "op" ? "its spec does not ask for them" : "the oracle has no quantiser for it";
    return element("p", {}, subject, ` has no ${precision} cells, since ${why}.`);
  }
  const own = data.cells.filter((cell) => isAt(cell, [{ kind, name }]));
  const backends = unique(own.map((cell) => routes.get(cell.route).backend));
  const only = kind === "op" ? [name] : ops;
  const command = present([
    `pytest --backends ${backends.join(",")} --oracle-dtypes ${precision}`,
    kind === "route" && `--oracle-routes ${name}`,
    only.length > 0 && `--oracle-ops ${only.join(",")}`,
  ]);
  const how = ` was not run in ${precision}, so nothing is known of it there. To run it: `;
  return element("p", {}, subject, how, element("code", {}, command.join(" ")));
}

// `ops` are those that the search names, so that the command runs no others.
function absentNote({ kind, name, precision, isOutside, ops = [] }) {
  if (isOutside) {
    const from = state.source === ALL ? "" : ` from ${data.sources[state.source]}`;
    const rest = `${from} with the other choices of this view, so nothing below covers it.`;
    return element("p", {}, `This report has no cell of the ${FIELDS[kind] ?? kind} `, element("b", {}, name), rest);
  }
  if (precision) return precisionNote({ kind, name, precision, ops });
  // The routes of a backend that was not run are not listed apart from it.
  const backend = data.places.find((place) => place.kind === kind && place.name === name)?.backend;
  const whole = absentOf("backend", backend)?.command;
  const command = absentOf(kind, name)?.command ?? (whole && `${whole} --oracle-routes ${name}`);
  if (!command) return element("p", {}, `This report has no ${FIELDS[kind] ?? kind} `, element("b", {}, name), ".");
  const only = ops.length ? ` --oracle-ops ${ops.join(",")}` : "";
  const how = [" was not run, so nothing is known of it. To run it: ", element("code", {}, command + only)];
  return element("p", {}, `The ${kind} `, element("b", {}, name), how);
}

// Each is a kind and a name: the view's own, and then those of an open detail.
function missingDetails() {
  const cell = cells.get(state.cell);
  const hasFinding = cell?.findings.some((finding) => finding.id === state.finding);
  return present([
    state.cell && !cell && { kind: "cell", name: state.cell },
    state.cause && !causes.has(state.cause) && { kind: "cause", name: state.cause },
    cell && state.finding && !hasFinding && { kind: "finding", name: state.finding },
  ]);
}

function drawAbsent(searched) {
  const asked = [...state.lacking, ...missingDetails(), ...searched];
  const back = state.lacking.length > 0 && link(NO_DETAIL, "Show what it has");
  fill(one("#absent"), asked.map(absentNote), back);
  one("#absent").hidden = !asked.length;
}
