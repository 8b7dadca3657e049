// Small pieces of the page. Strings become text nodes, so text from a report stays text.

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}
const present = (children) => children.flat(Infinity).filter(Boolean);
const fill = (place, ...children) => place.replaceChildren(...present(children));

// `markup` was escaped by the templates. Repro scripts are raw, and are only ever set as text.
function fromMarkup(markup) {
  const made = Object.assign(element("div"), { innerHTML: markup });
  for (const repro of all("[data-repro]", made)) {
    one(".script", repro).textContent = data.repros[repro.dataset.repro].script;
  }
  for (const link of all("[data-cause]", made)) {
    link.href = address({ ...NO_DETAIL, cause: link.dataset.cause });
  }
  return made;
}

const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const small = (...children) => element("small", {}, children);
const link = (changes, ...children) => element("a", { href: address(changes) }, children);
const tone = (word) => groupOf(word).toLowerCase() || "none";
const chip = (word, text = word) => element("span", { class: `chip ${tone(word)}` }, text);
const spaced = (children, gap = " ") => present(children).flatMap((c, n) => (n ? [gap, c] : [c]));

function term(name, text = name) {
  const attributes = { type: "button", class: "term", "data-term": name, title: data.terms[name] };
  return element("button", attributes, text);
}

// Text in which backticks mark code.
function prose(text) {
  const pieces = text.split("`");
  if (pieces.length % 2 === 0) return text;
  return pieces.map((piece, place) => (place % 2 ? element("code", {}, piece) : piece));
}

const wordOf = (entry) => entry.word + (entry.tags.includes("new") ? "!" : "");
const countOf = (entry) => (entry.cases ? `${entry.passed}/${entry.cases}` : "");
const resultChip = (entry) => chip(entry.word, `${wordOf(entry)} ${countOf(entry)}`.trim());

// The cases that a view chooses, such as "ordinary float32 cases".
function casesText({ cases, dtype }) {
  if (!data.ordinary) return "all cases";
  const kind = cases === ALL ? "ordinary and edge" : cases;
  return dtype === ALL ? `${kind} cases of every dtype` : `${kind} ${dtype} cases`;
}

// `options` has a value, a label and perhaps a count for each. The focus stays in the group.
function drawRadios(place, name, options) {
  const focused = place.contains(document.activeElement);
  const radio = ([value, label, count]) =>
    element(
      "label",
      {},
      element("input", { type: "radio", name, value, checked: state[name] === value }),
      ` ${label} `,
      count !== undefined && small(String(count)),
    );
  fill(place, options.map(radio));
  if (focused) one(":checked", place)?.focus();
}
