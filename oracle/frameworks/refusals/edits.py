"""The edits that may mend one line. Each leaves what the eager module computes as it is."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from oracle.core import refusal

EXPORTING = "torch.compiler.is_exporting()"
# The first and the last line and column of a node.
Span = tuple[int, int, int, int]
# A Python function -> what stands in for it on a tensor, and on a symbolic number.
NUMBERS = {
    "int": ("({}).long().item()", "torch.sym_int({})"),
    "float": ("({}).float().item()", "torch.sym_float({})"),
    "bool": ("({}).bool().item()",),
    "len": ("({}).shape[0]",),
}
MATH = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")


class SourceEdit(NamedTuple):
    file: str
    span: Span
    kind: str
    # For the report.
    remedy: str
    # The expression that takes the span's place. Empty where an `if` becomes a `torch.cond`.
    text: str = ""
    # For a `torch.cond`.
    predicate: str = ""


def span_of(node: ast.stmt | ast.expr) -> Span:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def edits_at(file: str, tree: ast.AST, line: int, on_sizes: bool) -> Iterator[SourceEdit]:
    """From the simplest. With `on_sizes`, sizes decide there, and otherwise values do."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert | ast.If | ast.IfExp) and _covers(node.test, line):
            yield from _of_a_test(file, node, on_sizes)
            yield from () if on_sizes else _kept_as_tensors(file, tree, node.test)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _covers(node, line):
            kind = refusal.FIXED_SIZE if on_sizes else refusal.NUMBER
            for text in _of_a_call(node, on_sizes):
                text = ast.unparse(ast.parse(text))
                yield SourceEdit(file, span_of(node), kind, f"`{text}` in its place", text)


def explicit_reshapes(file: str, branch: ast.If) -> Iterator[SourceEdit]:
    """For each reshape in the branch that has a size of -1, that size as a plain number."""
    for node in ast.walk(branch):
        match node:
            case ast.Call(ast.Attribute(ast.Name(tensor), "reshape" | "view" as method), sizes, []):
                texts = [*map(ast.unparse, sizes)]
                if texts.count("-1") == 1 < len(texts):
                    known = " * ".join(f"({each})" for each in texts if each != "-1")
                    free = f"int({tensor}.numel() // ({known}))"
                    listed = ", ".join(free if each == "-1" else each for each in texts)
                    text = ast.unparse(ast.parse(f"{tensor}.{method}({listed})"))
                    remedy = f"`{text}` in its place"
                    yield SourceEdit(file, span_of(node), refusal.NO_ROWS, remedy, text)


def is_loop(tree: ast.AST, line: int) -> bool:
    heads = [x.iter for x in ast.walk(tree) if isinstance(x, ast.For | ast.comprehension)]
    heads += [each.test for each in ast.walk(tree) if isinstance(each, ast.While)]
    return any(_covers(each, line) for each in heads)


def _covers(node: ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _of_a_test(
    file: str, node: ast.Assert | ast.If | ast.IfExp, on_sizes: bool
) -> Iterator[SourceEdit]:
    test, place = ast.unparse(node.test), span_of(node.test)
    always = {True: f"{EXPORTING} or ({test})", False: f"not {EXPORTING} and ({test})"}
    passing = _passing_side(node)
    if passing is not None:
        # The model refuses a size that fails its check, and so must an export.
        if not on_sizes:
            yield SourceEdit(
                file, place, refusal.CHECK, "the export skips the check", always[passing]
            )
        return
    kind = refusal.SIZE_BRANCH if on_sizes else refusal.BRANCH
    # One side is often only a short cut. Sizes on both sides can be run, which shows that.
    for side in (True, False) if on_sizes else ():
        remedy = f"the export takes the {str(side).lower()} side, which is right at each size tried"
        yield SourceEdit(file, place, kind, remedy, always[side])
    for predicate in _predicates(node.test):
        yield SourceEdit(
            file, span_of(node), kind, "torch.cond, which keeps both sides", "", predicate
        )


def _passing_side(node: ast.Assert | ast.If | ast.IfExp) -> bool | None:
    """For a test that only checks the inputs, its result on good ones. None for any other."""
    if isinstance(node, ast.IfExp):
        return None
    if isinstance(node, ast.Assert) or _only_complains(node.orelse):
        return True
    return False if _only_complains(node.body) else None


def _only_complains(block: list[ast.stmt]) -> bool:
    def is_message(line: ast.stmt) -> bool:
        call = line.value if isinstance(line, ast.Expr) else None
        name = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        return bool(re.fullmatch(r"print|(warnings|_?log|logger|logging)\.\w+", name, re.I))

    return bool(block) and (isinstance(block[-1], ast.Raise) or all(map(is_message, block)))


def _predicates(test: ast.expr) -> Iterator[str]:
    """The first parts of an `and` may be plain Python, as in `mask is not None and mask.any()`."""
    parts = test.values if isinstance(test, ast.BoolOp) else [test]
    for count in reversed(range(len(parts))):
        rest = parts[count:]
        joined = ast.BoolOp(test.op, rest) if isinstance(test, ast.BoolOp) else test
        both = [*parts[:count], ast.parse(_as_flag(joined), mode="eval").body]
        yield ast.unparse(ast.BoolOp(getattr(test, "op", ast.And()), both) if count else both[0])


def _as_flag(test: ast.expr) -> str:
    """Without `and`, `or` and `not`, which would ask Python for the value."""
    match test:
        case ast.BoolOp(op, values):
            sign = " & " if isinstance(op, ast.And) else " | "
            return sign.join(f"({_as_flag(each)})" for each in values)
        case ast.UnaryOp(ast.Not(), operand):
            return f"({_as_flag(operand)}) == 0"
        case ast.Compare(left, ops, rights) if len(ops) > 1:
            pairs = zip([left, *rights], ops, rights, strict=False)
            return _as_flag(ast.BoolOp(ast.And(), [ast.Compare(a, [x], [b]) for a, x, b in pairs]))
        case ast.Call(ast.Attribute(ast.Name("torch"), "equal"), [one, other]):
            return f"(({ast.unparse(one)}) == ({ast.unparse(other)})).all()"
        case ast.Call(ast.Attribute(ast.Name("torch"), "allclose")):
            return f"{ast.unparse(test).replace('allclose', 'isclose', 1)}.all()"
    text = _with_tensors(test)
    is_flag = isinstance(test, ast.Compare) or re.match(r"torch\.(any|all)\(", text)
    return text if is_flag or text.endswith((".any()", ".all()")) else f"({text}) != 0"


def _with_tensors(node: ast.expr) -> str:
    """Its text, with each tensor left as it is where it was read as a number."""
    return ast.unparse(_KeepTensors().visit(ast.parse(ast.unparse(node))))


class _KeepTensors(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(tensor, "item"), []):
                return tensor
            case ast.Call(ast.Name("float" | "bool"), [tensor]):
                return tensor
            case ast.Call(ast.Name("int"), [tensor]) if "shape" not in ast.unparse(tensor):
                return ast.Call(ast.Attribute(tensor, "long"), [], [])
            case ast.Call(ast.Name("len"), [tensor]):
                return ast.Subscript(ast.Attribute(tensor, "shape"), ast.Constant(0))
        return node


def _in_float64(value: ast.expr) -> str:
    """Python's arithmetic on numbers, as that of tensors."""
    if not isinstance(value, ast.BinOp):
        # An exporter would round the number of a `scalar_tensor` to float32.
        return f"torch.tensor({ast.unparse(value)}, dtype=torch.float64)"
    left, right = (ast.parse(_in_float64(x), mode="eval").body for x in (value.left, value.right))
    return ast.unparse(ast.BinOp(left, value.op, right))


def _kept_as_tensors(file: str, tree: ast.AST, test: ast.expr) -> Iterator[SourceEdit]:
    """For a number in the test that an earlier line has read from a tensor."""
    names = {each.id for each in ast.walk(test) if isinstance(each, ast.Name)}
    lines = [x for x in ast.walk(tree) if isinstance(x, ast.Assign) and x.lineno < test.lineno]
    latest = {ast.unparse(x.targets[0]): x.value for x in sorted(lines, key=span_of)}
    for value in (latest[name] for name in sorted(names & latest.keys())):
        if (text := _with_tensors(value)) != ast.unparse(value):
            yield SourceEdit(file, span_of(value), refusal.NUMBER, f"`{text}` in its place", text)


def _of_a_call(call: ast.Call, on_sizes: bool) -> Iterator[str]:
    match call:
        case ast.Call(ast.Name("int"), [ast.BinOp() as value], []):
            # Converters compute on sizes in float32, where 90 * 0.7 has another whole part.
            yield f"({_in_float64(value)}).long().item()"
            if not on_sizes:
                yield NUMBERS["int"][0].format(ast.unparse(value))
        case ast.Call(ast.Name(name), [value], []) if name in NUMBERS:
            forms = NUMBERS[name][-1:] if on_sizes else NUMBERS[name]
            yield from (each.format(ast.unparse(value)) for each in forms)
        case ast.Call(ast.Name("max" | "min" as name), [_, _] as pair, []) if not on_sizes:
            tensors = ", ".join(f"torch.as_tensor({_with_tensors(each)})" for each in pair)
            yield f"torch.{name}imum({tensors})"
        case ast.Call(ast.Attribute(ast.Name("math"), name), [value], []) if name in MATH:
            yield f"torch.{name}(torch.scalar_tensor({ast.unparse(value)}))"
            if not on_sizes:
                yield f"torch.{name}({_with_tensors(value)})"
