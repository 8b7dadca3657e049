// Search: ops by any of their names, or else by the words of their findings.

const SCORE = { whole: 6, own: 5, exact: 4, prefix: 3, part: 2, text: 1 };

// One spelling for `torch.nn.functional.relu`, `F.relu`, `aten::relu_` and `aten.relu.default`.
function spelling(name) {
  return name
    .toLowerCase()
    .replaceAll("::", ".")
    .replace(/^(torch\.)?nn\.functional\./, "f.")
    .replace(/^torch\.(nn\.|ops\.)/, (_, next) => (next === "nn." ? next : ""))
    .replace(/^tensorflow\./, "tf.")
    .replace(/^tf\.keras\./, "keras.")
    .replace(/^(aten\.\w+)\..*/, "$1")
    .replace(/[_\s*]/g, "");
}
const lastPart = (name) => name.slice(name.lastIndexOf(".") + 1);

const NAMES = data.ops.flatMap((op, rank) =>
  [op.name, ...op.aliases, ...op.names].map((shown, place) => {
    const whole = spelling(shown);
    const own = place <= op.aliases.length;
    return { op: op.name, rank, shown, own, whole, last: lastPart(whole) };
  }),
);

function score(name, whole) {
  const last = lastPart(whole);
  if (name.whole === whole && last !== whole) return SCORE.whole;
  if (!last) return whole && name.whole.startsWith(whole) ? SCORE.part : 0;
  if (name.last === last) return name.own ? SCORE.own : SCORE.exact;
  if (name.last.startsWith(last)) return SCORE.prefix;
  return last.length > 2 && name.last.includes(last) ? SCORE.part : 0;
}

// Best first. Near matches follow exact ones only if `near` allows it.
function byName(term, near) {
  const whole = spelling(term);
  const found = NAMES.map((name) => ({ ...name, score: score(name, whole) }))
    .filter((name) => name.score)
    .sort((a, b) => b.score - a.score || a.rank - b.rank);
  const best = found[0]?.score;
  // With its namespace, a name is not ambiguous: `mb.select` is not `torch.select`.
  if (best === SCORE.whole) return found.filter((name) => name.score === best);
  return best >= SCORE.exact && !near ? found.filter((n) => n.score >= SCORE.exact) : found;
}

// `texts` maps each op to the text of its findings in view.
function byText(words, texts) {
  const has = (op) => words.every((word) => `${op.toLowerCase()} ${texts.get(op)}`.includes(word));
  return [...texts.keys()].filter(has).map((op) => ({ op, words, score: SCORE.text }));
}

// Gives `found`, a map from op to its match with the best first, and the terms that match nothing.
function search(query, texts) {
  const bare = query.replace(/(?<=\w)\((?:[^()]|\([^()]*\))*\)/g, "");
  const phrases = bare.split(/[,;]/).map((each) => each.trim()).filter(Boolean);
  // "layer norm" is one name, and "relu gelu" is two.
  const isName = (phrase) => byName(phrase, false)[0]?.score >= SCORE.exact;
  const terms = phrases.flatMap((p) => (isName(p) && !/\.\S*\s/.test(p) ? [p] : p.split(/\s+/)));
  const named = terms.map((term) => byName(term, terms.length === 1));
  let unmatched = terms.filter((_, place) => !named[place].length);
  // Each term's best match comes before any term's second.
  let matches = named
    .flatMap((names) => names.map((name) => ({ ...name, first: name === names[0] })))
    .sort((a, b) => b.first - a.first);
  if (!matches.length || unmatched.length || matches.some((m) => m.first && m.score < SCORE.exact)) {
    const inText = byText(query.toLowerCase().split(/\s+/).filter(Boolean), texts);
    if (inText.length && unmatched.length) [matches, unmatched] = [[], []];
    matches = [...matches, ...inText];
  }
  const found = new Map();
  for (const match of matches) if (!found.has(match.op)) found.set(match.op, match);
  return { found, unmatched };
}
