// The report's data, as page_data.py packed it.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const unique = (values) => [...new Set(values)];

function groupBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(value);
  }
  return groups;
}

async function unpack() {
  const bytes = Uint8Array.from(atob(one("#packed").textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

const data = await unpack().catch((error) => {
  one("#failure").hidden = false;
  throw error;
});
const routes = new Map(data.routes.map((route) => [route.name, route]));
const cells = new Map(data.cells.map((cell) => [cell.name, cell]));
const causes = new Map(data.causes.map((cause) => [cause.id, cause]));
const sourceOf = (cell) => routes.get(cell.route).source;
// The heading under which a summary counts a result's word. Empty for those that it leaves out.
const groupOf = (word) => Object.keys(data.groups).find((g) => data.groups[g].includes(word)) ?? "";
const absentOf = (kind, name) => data.absent.find((x) => x.kind === kind && x.name === name);
