const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function unpack() {
  const bytes = Uint8Array.from(atob(one("#packed").textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

// The markup in `data` was escaped by the templates. Scripts are raw, and only ever set as text.
const data = await unpack().catch((error) => {
  one("#failure").hidden = false;
  throw error;
});
const details = new Map(all(".tile").map((tile, place) => [tile, data.tiles[place]]));
const ops = all("#matrix > tbody");
const controls = one("#controls");
const search = one("#search");
const isOpen = (button) => button.ariaExpanded === "true";

// Put a full-width row under an op's own, or with no markup take it away.
function setRow(op, kind, markup) {
  one(`:scope > .${kind}`, op)?.remove();
  if (!markup) return;
  const row = op.insertRow(kind === "notes" ? 1 : -1);
  row.className = kind;
  Object.assign(row.insertCell(), { colSpan: op.rows[0].cells.length, innerHTML: markup });
}

function open(op, tiles) {
  for (const tile of all(".tile", op)) tile.ariaExpanded = tiles.includes(tile);
  one(".name", op).ariaExpanded = tiles.length > 0;
  setRow(op, "opened", tiles.map((tile) => details.get(tile).panel).join(""));
  for (const repro of all("[data-repro]", op)) {
    one(".script", repro).textContent = data.repros[repro.dataset.repro].script;
  }
}

function toggle(button) {
  const op = button.closest("tbody");
  const opened = all(".tile", op).filter(isOpen);
  let tiles = opened.length ? [] : all(".tile", op);
  if (button.matches(".tile")) tiles = opened.length === 1 && isOpen(button) ? [] : [button];
  open(op, tiles);
  // The address names what is open, so that it can be sent to someone.
  const link = new URLSearchParams(tiles.length ? { op: op.dataset.op } : {});
  if (tiles.length === 1) link.set("backend", tiles[0].dataset.backend);
  history.replaceState(null, "", `#${link}`);
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const op = ops.find((each) => each.dataset.op === link.get("op"));
  if (!op) return;
  const backend = link.get("backend");
  open(op, all(".tile", op).filter((tile) => !backend || tile.dataset.backend === backend));
  op.scrollIntoView();
}

function filter() {
  const tag = controls.elements.filter.value;
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const tagged = (element) => !tag || element.dataset.tags.split(" ").includes(tag);
  const withNotes = one("#show-notes").checked;
  for (const op of ops) {
    const tiles = all(".tile", op);
    const found = tiles.filter(
      (tile) => tagged(tile) && terms.every((term) => details.get(tile).text.includes(term)),
    );
    for (const tile of tiles) tile.classList.toggle("aside", !found.includes(tile));
    op.hidden = !found.length && Boolean(tag || terms.length);
    const notes = withNotes ? found.map((tile) => details.get(tile).notes.trim()).join("") : "";
    setRow(op, "notes", notes && `<ul>${notes}</ul>`);
    for (const note of all(".notes li", op)) note.hidden = !tagged(note);
  }
  const shown = ops.filter((op) => !op.hidden).length;
  one("#shown").value = `${shown} of ${ops.length} ops`;
  one("#nothing").hidden = shown > 0;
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

function showNote(button) {
  const note = one(`[data-note="${button.dataset.goto}"]`, button.closest(".panel"));
  note.open = true;
  one("summary", note).focus();
}

function move(button, key) {
  const op = button.closest("tbody");
  const step = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
  const column = button.parentElement.cellIndex;
  const line = key === "ArrowUp" || key === "ArrowDown"
    ? ops.filter((each) => !each.hidden).map((each) => one("button", each.rows[0].cells[column]))
    : all("button", op.rows[0]);
  const buttons = line.filter(Boolean);
  buttons[buttons.indexOf(button) + step]?.focus();
}

one("#matrix").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".tile, .name")) toggle(button);
  else if (button?.dataset.copy) copy(button);
  else if (button?.dataset.goto) showNote(button);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const op = target.closest("[data-op]");
  if (key === "/" && target !== search) {
    search.focus();
  } else if (key === "Escape" && op && isOpen(one(".name", op))) {
    const opened = all(".tile", op).filter(isOpen);
    (opened.length === 1 ? opened[0] : one(".name", op)).focus();
    toggle(one(".name", op));
  } else if (key.startsWith("Arrow") && target.matches(".tile, .name")) {
    move(target, key);
  } else {
    return;
  }
  event.preventDefault();
});

controls.addEventListener("input", filter);
controls.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", followLink);
filter();
followLink();
document.body.classList.add("ready");
