// The view, which is kept in the address and nowhere else.

const ALL = "all";
const FILTERS = {
  [ALL]: "All",
  wrong: "Silently wrong",
  error: "Error",
  refused: "Refused",
  unchecked: "Unchecked",
  new: "New",
  regression: "Regressions",
  fixed: "Fixed",
};
const NO_DETAIL = { cell: "", finding: "", cause: "" };

const routesOf = (source) => data.routes.filter((r) => source === ALL || r.source === source);

// Each has the values that a field may take, given the fields before it. The first is the default.
const CHOICES = {
  view: () => all("[data-tab]").map((tab) => tab.dataset.tab),
  source: () => [...Object.keys(data.sources), ALL],
  route: ({ source }) => [ALL, ...routesOf(source).map((route) => route.name)],
  shapes: () => [ALL, ...unique(data.cells.map((cell) => cell.shapes)).sort().reverse()],
  precision: () =>
    unique(data.cells.map((cell) => cell.precision)).sort(
      (a, b) => (b === "float32") - (a === "float32"),
    ),
  dtype: ({ precision }) => {
    if (!data.ordinary) return [ALL];
    const found = data.cells.filter((c) => c.precision === precision).flatMap((c) => c.dtypes);
    return unique([precision, ...found.sort(), ALL]);
  },
  cases: () => (data.ordinary ? ["ordinary", ALL] : [ALL]),
  show: () => Object.keys(FILTERS),
  component: () => [ALL, ...unique(data.causes.map((cause) => cause.component))],
};

// These only choose among what is there, so the default will do for a value that is not.
const HARMLESS = ["view", "show", "cases"];

// A precision in the search chooses the view's, so that the controls and the captions name it.
function withSearchedPrecision(given) {
  const precision = placesIn(given.q ?? "").places.find((place) => place.kind === "precision")?.name;
  if (!CHOICES.precision().includes(precision)) return given;
  const follows = given.dtype === (given.precision ?? CHOICES.precision()[0]);
  return { ...given, precision, dtype: follows ? precision : given.dtype };
}

// Fill in the defaults. `lacking` has the values that were asked for, and that this report lacks.
function complete(asked) {
  const given = withSearchedPrecision(asked);
  const state = { defaults: {}, lacking: [] };
  for (const [name, choices] of Object.entries(CHOICES)) {
    const values = choices(state);
    state.defaults[name] = values[0];
    state[name] = values.includes(given[name]) ? given[name] : values[0];
    // A dtype follows from the precision, and a report of release 0.1 has none.
    const follows = name === "dtype" && (state.lacking.length > 0 || !data.ordinary);
    const isLacking = given[name] && given[name] !== state[name] && !HARMLESS.includes(name);
    if (isLacking && !follows) state.lacking.push({ kind: name, name: given[name] });
  }
  const hasBackend = data.routes.some((route) => route.backend === given.backend);
  if (given.backend && !hasBackend) state.lacking.push({ kind: "backend", name: given.backend });
  for (const name of ["q", ...Object.keys(NO_DETAIL)]) state[name] = given[name] ?? "";
  return state;
}

function readAddress() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // Pages of release 0.1 named an op and a backend.
  if (given.op) {
    const on = (cell) => cell.op === given.op && routes.get(cell.route).backend === given.backend;
    const found = data.cells.filter(on);
    given.q ??= given.op;
    given.cell ??= (found.find((cell) => cell.findings.length) ?? found[0])?.name;
  }
  given.source ??= routes.get(given.route ?? cells.get(given.cell)?.route)?.source;
  return complete(given);
}

// The source is always written, since another report may have another default.
function addressOf({ defaults, lacking, ...fields }) {
  const isSet = ([name, value]) => value && (name === "source" || value !== defaults[name]);
  return `#${new URLSearchParams(Object.entries(fields).filter(isSet))}`;
}

let state = readAddress();
const address = (changes) => addressOf({ ...state, ...changes });
