// The ops in pasted Python: the functions that it calls, its operators and its subscripts.

const BINARY = {
  "+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floor_divide", "%": "remainder",
  "**": "pow", "@": "matmul", "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
  "&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "<<": "bitwise_shift", ">>": "bitwise_shift",
};
const UNARY = { "-": "neg", "~": "bitwise_not" };
const KEYWORDS = ["return", "yield", "if", "elif", "else", "while", "for", "in", "is", "and", "or", "not", "assert"];
const DEFINES = ["def", "class"];
const CAST = /\.(float|half|double|bfloat16|long|int|short|byte|bool|type|type_as)$/;
const TRANSPOSE = /\.m?T(\.|$)/;
// A number, a name with its namespace, a word in quotes, an operator, or any other character.
const TOKEN = /\d+\.?\d*(?:e-?\d+)?|\.?[A-Za-z_]\w*(?:(?:\.|::)\w+)*|"\w*"|'\w*'|->|(?:\*\*|\/\/|<<|>>|[-+*/%@&|^<>=!])=?|\S/g;

const isNumber = (token = "") => /^\d/.test(token);
const isWord = (token = "") => /^\.?[A-Za-z_]/.test(token) && !KEYWORDS.includes(token);
const endsOperand = (token = "") => isNumber(token) || isWord(token) || [")", "]"].includes(token);

// The operator of `+=` is `+`.
function binaryOp(token) {
  const sign = [token, token.replace(/=$/, "")].find((each) => Object.hasOwn(BINARY, each));
  return BINARY[sign];
}

function subscriptOp(tokens, start) {
  if (/\.shape$/.test(tokens[start - 1])) return null;
  let depth = 0;
  const end = tokens.findIndex((token, place) => {
    if (place >= start) depth += (token === "[") - (token === "]");
    return place > start && depth === 0;
  });
  const next = end < 0 ? "" : (tokens[end + 1] ?? "");
  const assigns = next.endsWith("=") && !Object.hasOwn(BINARY, next);
  return assigns ? "setitem" : "getitem";
}

// The op that a token stands for, if it is not a call.
function opWithoutCall(token, place, tokens) {
  const [before, next] = [tokens[place - 1], tokens[place + 1]];
  if (TRANSPOSE.test(token)) return "permute";
  // Keras names a layer's activation with a string.
  if (/^["']\w/.test(token) && tokens[place - 2] === "activation") return token.slice(1, -1);
  if (!endsOperand(before)) return Object.hasOwn(UNARY, token) && !isNumber(next) && UNARY[token];
  if (token === "[") return subscriptOp(tokens, place);
  return !(isNumber(before) && isNumber(next)) && binaryOp(token);
}

// Gives nothing for text that is not code.
function opsInCode(text) {
  const tokens = text.match(TOKEN) ?? [];
  const isCalled = (token, place) =>
    isWord(token) && tokens[place + 1] === "(" && text.includes(`${token}(`) && !DEFINES.includes(tokens[place - 1]);
  const calls = tokens.filter(isCalled).map((name) => (CAST.test(name) ? "cast" : name.replace(/^\./, "")));
  // Without a call, a sentence has two words in a row, and a name such as `in-place` has no space.
  const isSentence = tokens.some((token, place) => isWord(token) && isWord(tokens[place + 1]));
  const hasSyntax = /\s[-+*/%@&|^<>=!]+\s|[\w)]\[(?!.*-(static|dynamic))/.test(text);
  if (!calls.length && (isSentence || !hasSyntax)) return [];
  // What stands beside the calls is the name of an op only if commas set it apart, as in a list.
  const outside = text.replace(/[\w.:]*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[[^[\]]*\]/g, "(");
  const phrases = outside.includes("=") ? [] : outside.split(/[,;]/).map((each) => each.trim());
  const listed = phrases.filter((each) => /^[\w.:]+$/.test(each));
  return unique([...calls, ...listed, ...tokens.map(opWithoutCall).filter(Boolean)]);
}
