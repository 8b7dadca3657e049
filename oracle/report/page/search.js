// Search: ops by any of their names, in a list or in pasted code, or by the words of their findings.

const SCORE = { whole: 5, own: 4, exact: 3, prefix: 2, part: 1 };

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

// The names that a term matches, best first.
function byName(term) {
  const whole = spelling(term);
  const found = NAMES.map((name) => ({ name, score: score(name, whole) }))
    .filter((each) => each.score)
    .map(({ name, score }) => ({ ...name, score }))
    .sort((a, b) => b.score - a.score || a.rank - b.rank);
  // With its namespace, a name is not ambiguous: `mb.select` is not `torch.select`.
  return found[0]?.score === SCORE.whole ? found.filter((n) => n.score === SCORE.whole) : found;
}
const byExactName = (term) => byName(term).filter((name) => name.score >= SCORE.exact);

// `texts` maps each op to the text of its findings in view.
function byText(query, texts) {
  const having = (words) =>
    [...texts]
      .filter(([op, text]) => words.every((w) => text.includes(w) || op.toLowerCase().includes(w)))
      .map(([op]) => ({ op, words }));
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  // An error from the reader's own model has other sizes and node numbers than ours.
  const general = words.filter((word) => !/\d/.test(word));
  const found = having(words);
  return found.length || general.length < 4 ? found : having(general);
}

// The names in a query, and whether it is a list of them. Code always is.
function termsOf(query) {
  const inCode = opsInCode(query);
  if (inCode.length) return { terms: inCode, isList: true };
  const bare = query.replace(/[[\]{}()'"`]/g, " ");
  const phrases = bare.split(/[,;]/).map((each) => each.trim()).filter(Boolean);
  // "layer norm" is one name, and "relu gelu" is two.
  const isName = (phrase) => !/\.\S*\s/.test(phrase) && byExactName(phrase).length > 0;
  const terms = phrases.flatMap((phrase) => (isName(phrase) ? [phrase] : phrase.split(/\s+/)));
  // A number is the name of no op. It is a size in an error message.
  const names = terms.filter((term) => terms.length === 1 || /[A-Za-z]/.test(term));
  return { terms: names, isList: phrases.length > 1 && terms.length <= 2 * phrases.length };
}

// Gives `matches`, best first, and the `unmatched` terms, which are the name of no op.
function matchesOf(query, texts) {
  const { terms, isList } = termsOf(query);
  const named = terms.map(byExactName);
  const unmatched = terms.filter((_, place) => !named[place].length);
  const inText = unmatched.length ? byText(query, texts) : [];
  if (terms.length === 1 && !isList) {
    const matches = [...byName(terms[0]), ...inText];
    // `nn.Fold` is near `unfold`, and the reader must not take one for the other.
    const isFullName = terms[0].includes(".") && !inText.length;
    return { matches, unmatched: isFullName || !matches.length ? unmatched : [] };
  }
  if (inText.length) return { matches: inText, unmatched: [] };
  // Each term's best match comes before any term's second.
  const matches = [...named.flatMap((n) => n.slice(0, 1)), ...named.flatMap((n) => n.slice(1))];
  // A sentence is no list of ops, even if "and" or "to" is the name of one.
  const words = unmatched.filter((term) => /^[a-z]+$/.test(term)).length;
  const isSentence = !isList && terms.length > 3 && words > terms.length / 2;
  return isSentence ? { matches: [], unmatched: [] } : { matches, unmatched };
}

// A word of a short query may name a backend, a route or a precision, and so narrow the view.
// Gives those as `places`, and the `rest` of the query.
function placesIn(query) {
  const words = query.replace(/\bcore (ml|ai)\b/gi, "core$1").replace(/\bonnx runtime\b/gi, "ort").split(/\s+/);
  const placeOf = (word) => data.places.find((each) => each.words.includes(word.toLowerCase().replace(/,$/, "")));
  const places = words.map(placeOf).filter(Boolean);
  const others = words.filter((word) => !placeOf(word));
  const rest = others.filter((word) => !["on", "in"].includes(word)).join(" ");
  const { terms } = termsOf(rest);
  // In an error message, such a word is only text.
  const isShort = terms.length < 3 || terms.filter((term) => !byExactName(term).length).length < 2;
  return places.length && isShort ? { places, rest } : { places: [], rest: query };
}

// Gives `found`, a map from op to its best match; `unmatched`; and in `meant`, for each term that
// is a name, the op that it names best.
function search(query, texts) {
  const { matches, unmatched } = matchesOf(query, texts);
  const found = new Map();
  for (const match of matches) if (!found.has(match.op)) found.set(match.op, match);
  const isByText = matches.every((match) => match.words);
  const best = (isByText ? [] : termsOf(query).terms).flatMap((term) => byExactName(term).slice(0, 1));
  return { found, unmatched, meant: unique(best.map((name) => name.op)) };
}
