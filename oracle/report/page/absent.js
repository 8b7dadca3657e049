// Say so where a link or a search asks for what this report does not have.

const FIELDS = { source: "source framework", shapes: "kind of shapes", dtype: "data dtype" };

// `ops` are those that the search names, so that the command runs no others.
function absentNote({ kind, name, ops = [] }) {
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
