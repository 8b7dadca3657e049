// Draw the view that the address names, and turn what the reader does into a new address.

const EVERYTHING = { source: ALL, route: ALL, shapes: ALL, dtype: ALL, cases: ALL };
const searchBox = one("#search");
const explanation = one("#explanation");
let drawnView = "";
let typing = false;
// What the search names, and the report lacks.
let searchedAbsent = [];

function drawControls() {
  const sources = Object.entries(data.sources);
  const every = sources.length > 1 || state.source === ALL ? [[ALL, "Any"]] : [];
  drawRadios(one("#sources"), "source", [...sources, ...every]);
  drawRadios(one("#cases"), "cases", [["ordinary", "Ordinary"], [ALL, "With edge cases"]]);
  const labels = { route: "Each route", shapes: "Both", dtype: "Every dtype" };
  for (const name of ["route", "shapes", "precision", "dtype"]) {
    const values = CHOICES[name](state);
    const label = (value) => (value === ALL ? labels[name] : value);
    const list = one(`select[name=${name}]`);
    fill(list, values.map((value) => element("option", { value }, label(value))));
    list.value = state[name];
    one(`#${name}-control`).hidden = values.length < 2;
  }
  one("#cases-control").hidden = !data.ordinary;
  if (searchBox.value !== state.q) searchBox.value = state.q;
}

// A new finding fails the run even where the opening view does not show it.
function drawNewFindings() {
  const found = data.cells.flatMap((cell) => cell.findings.filter((f) => f.failsRun).map(() => cell));
  const links = [...groupBy(found, (cell) => cell.precision)].map(([precision, own]) => {
    const view = { ...NO_DETAIL, ...EVERYTHING, view: "ops", show: "new", q: "", precision };
    const text = own.length < found.length ? `Show ${own.length} in ${precision}` : "Show";
    return link(view, text);
  });
  one("#new").hidden = !found.length;
  const title = element("b", {}, `This run has ${counted(found.length, "new finding")}`);
  fill(one("#new"), title, ", over every source, dtype and case. ", spaced(links, ". "));
}

// Say what the reader's choices leave out of a list, and offer it.
function drawElsewhere(count) {
  const { rows } = select({ ...state, ...EVERYTHING });
  const isCauses = state.view === "causes";
  const more = (isCauses ? ofComponent(causesOf(rows)) : withTag(rows, state.show)).length - count;
  const noun = isCauses ? "cause" : "op";
  const offer = more > 0 && (isCauses || !count);
  const text = `Show ${counted(more, `more ${noun}`)}, from every source, route, dtype and case`;
  const rest = offer && link({ ...NO_DETAIL, ...EVERYTHING }, text);
  fill(one(`#${state.view} .elsewhere`), !count && `No ${noun}s to show. `, rest);
}

function drawView() {
  for (const tab of all("[data-tab]")) {
    tab.href = address({ ...NO_DETAIL, view: tab.dataset.tab });
    tab.ariaCurrent = tab.dataset.tab === state.view ? "page" : null;
  }
  for (const section of all("[data-view]")) section.hidden = section.id !== state.view;
  for (const each of all("#broken [data-cell], #changes [data-cell]")) {
    const cell = cells.get(each.dataset.cell);
    const whole = { dtype: ALL, cases: ALL };
    if (cell) each.href = address({ ...NO_DETAIL, ...whole, cell: cell.name });
  }
  drawNewFindings();
  const draw = { ops: drawOps, causes: drawCauses }[state.view];
  one("#controls").hidden = !draw;
  searchedAbsent = [];
  if (!draw) return;
  drawControls();
  const { rows, unmatched, absent } = select(state);
  searchedAbsent = absent;
  const unknown = `No op here is named ${unmatched.join(" or ")}, so nothing below covers it.`;
  one("#unmatched").textContent = unmatched.length ? unknown : "";
  drawElsewhere(draw(rows));
}

function draw() {
  state = readAddress();
  explanation.hidePopover();
  // Opening a detail leaves the list as it is, so that the scroll position and the focus stay.
  const view = address(NO_DETAIL) + JSON.stringify(state.lacking);
  if (drawnView !== view) drawView();
  drawnView = view;
  drawAbsent(searchedAbsent);
  drawDetail();
}

function go(target, replace = false) {
  if (target !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", target);
  typing = false;
  draw();
}

function explain(button) {
  // Outside an open dialog, it would be inert.
  (dialog.open ? dialog : document.body).append(explanation);
  fill(explanation, data.terms[button.dataset.term]);
  explanation.showPopover();
  const { left, top, bottom } = button.getBoundingClientRect();
  const { width, height } = explanation.getBoundingClientRect();
  const fits = bottom + height + 8 < innerHeight;
  explanation.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 24))}px`;
  explanation.style.top = `${fits ? bottom + 4 : top - height - 4}px`;
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const pressed = target.closest("button, a[href^='#'], .finding > summary");
  if (target === dialog && event.offsetX < 0) return go(address(NO_DETAIL));
  if (!pressed || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (pressed.dataset.term) explain(pressed);
  else if (pressed.dataset.copy) copy(pressed);
  else if (pressed.id === "close") go(address(NO_DETAIL));
  else if (pressed.hash) go(pressed.hash);
  else if (pressed.matches("summary")) {
    const note = pressed.parentElement;
    go(address({ finding: note.open ? "" : note.dataset.id }), true);
  }
});

document.addEventListener("input", ({ target: { name, value } }) => {
  // A dtype that was only the old precision's default should follow the new one.
  const dtype = name === "precision" && state.dtype === state.precision ? value : state.dtype;
  // One search is one step back, however many keys it took.
  go(addressOf(complete({ ...state, dtype, [name]: value })), name === "q" && typing);
  typing = name === "q";
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "/" && target !== searchBox && !dialog.open) searchBox.focus();
  else if (key.startsWith("Arrow") && target.matches(".tile")) moveFrom(target, key);
  else return;
  event.preventDefault();
});

// Escape closes the dialog without passing through `go`.
dialog.addEventListener("close", () => drawnDetail && !dialog.open && go(address(NO_DETAIL)));
one("#controls").addEventListener("submit", (event) => event.preventDefault());
addEventListener("wheel", () => explanation.hidePopover(), { passive: true });
addEventListener("touchmove", () => explanation.hidePopover(), { passive: true });
addEventListener("popstate", () => {
  typing = false;
  draw();
});
// On a phone, open notes would fill the first screen.
if (matchMedia("(max-width: 46rem), (max-height: 30rem)").matches) one("#notes")?.removeAttribute("open");
draw();
document.body.classList.add("ready");
