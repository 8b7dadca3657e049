// What a view selects. Every tile, count and list is drawn from these entries, so they agree.

// A cell's result on the cases that a view chooses.
function entryOf(cell, { cases, dtype }) {
  const result = cell.results[`${cases} ${dtype}`] ?? cell.results[""];
  const findings = (result.findings ?? []).map((place) => cell.findings[place]);
  const group = groupOf(result.word);
  const isNew = findings.some((finding) => finding.failsRun);
  const tags = [ALL, group.toLowerCase(), ...cell.tags, ...(isNew ? ["new"] : [])];
  return { ...result, cell, findings, group, tags };
}

// A precision of ALL is not a choice on the page. It serves to count what a view leaves out.
function isChosen(cell, view) {
  const values = { ...cell, source: sourceOf(cell) };
  const fields = ["source", "route", "shapes", "precision"];
  return fields.every((name) => view[name] === ALL || view[name] === values[name]);
}

// A cell must be at one of the places of each kind that a search names.
function isAt(cell, places) {
  const own = { ...cell, backend: routes.get(cell.route).backend };
  const kinds = groupBy(places, (place) => place.kind);
  return [...kinds].every(([kind, listed]) => listed.some((place) => place.name === own[kind]));
}

// A row applies unless the op has no call in this framework, or no data of this dtype.
const applies = (row) => row.entries.some((entry) => entry.group);

// Those of `asked` that the report has, but not in this precision.
function onlyInOtherPrecisions(asked, precision) {
  if (!data.cells.some((cell) => cell.precision === precision)) return [];
  const lacks = (place) => {
    const own = data.cells.filter((cell) => isAt(cell, [place]));
    return own.length > 0 && own.every((cell) => cell.precision !== precision);
  };
  const others = asked.filter((place) => place.kind !== "precision");
  return others.filter(lacks).map((place) => ({ ...place, precision }));
}

// Those of `asked` that the view's other choices, such as its source framework, leave no cell of.
function outsideView(asked, chosen) {
  const lacks = (place) => !chosen.some((cell) => isAt(cell, [place]));
  return asked.filter(lacks).map((place) => ({ ...place, isOutside: true }));
}

// The findings of a cell's twin with the other kind of shapes, where nothing says that shapes matter.
function unmetFindings(cell, view) {
  const other = cell.shapes === "static" ? "dynamic" : "static";
  const twin = cells.get(cell.name.replace(`-${cell.shapes}`, `-${other}`));
  const isUnmet = (finding) =>
    finding.forAnyShapes && !cell.findings.some((own) => own.cause === finding.cause);
  return twin ? entryOf(twin, view).findings.filter(isUnmet).map((finding) => ({ cell: twin, finding })) : [];
}

// Gives `rows`, each an op with its entries and its match; the search's `unmatched` terms; and
// what it names that is `absent` from the report.
function select(view) {
  if (view.lacking.length) return { rows: [], unmatched: [], absent: [] };
  const { places, rest } = placesIn(view.q);
  const chosen = data.cells.filter((cell) => isChosen(cell, view) && isAt(cell, places));
  const byOp = groupBy(chosen.map((cell) => entryOf(cell, view)), (entry) => entry.cell.op);
  const absent = places.filter(({ kind, name }) => !data.cells.some((cell) => isAt(cell, [{ kind, name }])));
  const route = view.route === ALL ? [] : [{ kind: "route", name: view.route }];
  absent.push(...onlyInOtherPrecisions([...route, ...places], view.precision));
  if (!absent.length) absent.push(...outsideView(places, chosen));
  if (!rest.trim()) {
    const rows = [...byOp.keys()].sort().map((op) => ({ op, entries: byOp.get(op), match: {} }));
    return { rows: rows.filter(applies), unmatched: [], absent };
  }
  const textOf = ({ cell, findings }) => [cell.text, ...findings.map((f) => f.text)].join(" ");
  const texts = new Map([...byOp].map(([op, own]) => [op, own.map(textOf).join(" ")]));
  const { found, unmatched, meant } = search(rest, texts);
  const rows = [...found].map(([op, match]) => ({ op, entries: byOp.get(op), match }));
  for (const [place, each] of absent.entries()) absent[place] = { ...each, ops: meant };
  // Another op that shares its name does not stand for one that has no row.
  for (const op of meant.map((name) => ({ kind: "op", name }))) {
    const [elsewhere] = onlyInOtherPrecisions([op], view.precision);
    if (absentOf("op", op.name)) absent.push(op);
    else if (elsewhere) absent.push(elsewhere);
    else if (chosen.length) absent.push(...outsideView([op], chosen));
  }
  const isShown = (row) => row.entries && (applies(row) || meant.includes(row.op));
  return { rows: rows.filter(isShown), unmatched, absent };
}

const withTag = (rows, tag) => rows.filter((row) => row.entries.some((e) => e.tags.includes(tag)));

const SEVERITY = ["WRONG", "crash", "timeout", "error", "refused"];
// For findings, and for causes.
const worstFirst = (a, b) =>
  Boolean(b.ordinary) - Boolean(a.ordinary) ||
  Boolean(b.models) - Boolean(a.models) ||
  SEVERITY.indexOf(a.word) - SEVERITY.indexOf(b.word) ||
  b.size - a.size;

// The causes of the rows' findings, worst first. Each is described by its worst finding there.
function causesOf(rows) {
  const hits = rows.flatMap(({ op, entries, match }) => {
    const fits = ({ text }) => (match.words ?? []).every((word) => `${op} ${text}`.includes(word));
    return entries.flatMap(({ cell, findings }) =>
      findings.filter((f) => causes.has(f.cause) && fits(f)).map((finding) => ({ cell, finding })),
    );
  });
  const listed = [...groupBy(hits, (hit) => hit.finding.cause)].map(([id, own]) => {
    const [{ ordinary, word, size, sizeText }] = own.map((hit) => hit.finding).sort(worstFirst);
    const [ops, routes] = ["op", "route"].map((key) => unique(own.map((h) => h.cell[key])).sort());
    return { ...causes.get(id), ordinary, word, size, sizeText, ops, routes };
  });
  return listed.sort((a, b) => worstFirst(a, b) || b.models - a.models || b.ops.length - a.ops.length);
}
