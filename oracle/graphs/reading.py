"""Read a graph's text. It looks like Python, and is refused unless it keeps to the vocabulary."""

import ast
import functools
import itertools

from oracle.graphs import vocabulary
from oracle.graphs.graph import BATCH, Graph, Leaf, Step

MOST_CHARACTERS = 20_000
MODULES = ("torch", "F")
# What an argument may be made of, besides names and attributes.
PLAIN = (ast.Constant, ast.Tuple, ast.List, ast.Slice, ast.Subscript, ast.BinOp, ast.UnaryOp)
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.USub, ast.Load)


@functools.lru_cache(maxsize=256)
def read_graph(text: str) -> Graph:
    """Calls may be nested. It raises a ValueError that says what is wrong with the text."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"a graph may have {MOST_CHARACTERS:,} characters")
    try:
        return _Reader().read(ast.parse(text).body)
    except (SyntaxError, TypeError, RecursionError) as error:
        raise ValueError(f"the graph cannot be read: {error}") from None


class _Reader(ast.NodeTransformer):
    """Gives each op a step of its own, and leaves that step's name in its place."""

    def __init__(self) -> None:
        self.leaves: dict[str, Leaf] = {}
        self.steps: dict[str, Step] = {}
        # The name for the outermost value of the current line.
        self.target: tuple[ast.expr | None, str] = None, ""

    def read(self, lines: list[ast.stmt]) -> Graph:
        for line in lines:
            match line:
                case ast.Assign([ast.Name(name)], value) if self._is_free(name):
                    self.target = value, name
                    if ast.unparse(self.visit(value)) != name:
                        raise ValueError(f"{name} must be an input, a constant or an op's result")
                case ast.Return(ast.expr() as value) if line is lines[-1]:
                    listed = value.elts if isinstance(value, ast.Tuple) else [value]
                    outputs = tuple(ast.unparse(self.visit(each)) for each in listed)
                    if not (outputs and all(name in self.steps for name in outputs)):
                        raise ValueError("a graph must return the results of its ops")
                    return Graph(self.leaves, self.steps, outputs)
                case _:
                    raise ValueError(f"a line must give a new name a value: {ast.unparse(line)}")
        raise ValueError("a graph must end with `return`")

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node.func:
            case ast.Name("input" | "constant" as kind):
                self.leaves[name := self._name_for(node)] = _leaf(node, kind == "constant")
                return ast.Name(name, ast.Load())
            case ast.Attribute(owner, op) if op in vocabulary.OWNERS:
                own = [] if ast.unparse(owner) in MODULES else [owner]
                return self._step(node, op, [*own, *node.args], node.keywords)
        raise ValueError(f"a graph cannot call {ast.unparse(node.func)}")

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        node.left, node.right = self.visit(node.left), self.visit(node.right)
        if self._is_value(node.left) or self._is_value(node.right):
            return self._operator(node, node.op, node.left, node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if len(node.ops) > 1:
            raise ValueError(f"a comparison has two operands: {ast.unparse(node)}")
        return self._operator(node, node.ops[0], node.left, node.comparators[0])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node.operand = self.visit(node.operand)
        if self._is_value(node.operand) and type(node.op) in vocabulary.PREFIXES:
            return self._step(node, vocabulary.PREFIXES[type(node.op)], [node.operand], [])
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = self.visit(node.value), self.visit(node.slice)
        if not self._is_value(node.value):
            return node
        self._text(node.slice)
        # Only within the brackets is a tuple of slices written without parentheses.
        index = ast.unparse(node).partition("[")[2][:-1]
        name = self._name_for(node)
        self.steps[name] = Step(vocabulary.SUBSCRIPT, (ast.unparse(node.value), index))
        return ast.Name(name, ast.Load())

    def _operator(self, node: ast.expr, sign: ast.AST, *operands: ast.expr) -> ast.expr:
        if type(sign) not in vocabulary.OPERATORS:
            raise ValueError(f"a graph cannot use the operator of {ast.unparse(node)}")
        return self._step(node, vocabulary.OPERATORS[type(sign)][0], [*operands], [])

    def _step(
        self, node: ast.expr, op: str, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> ast.expr:
        if not arguments or not all(each.arg and each.arg != "out" for each in keywords):
            raise ValueError(f"a graph cannot call {ast.unparse(node)}")
        texts = [self._text(self.visit(each)) for each in arguments]
        texts += [f"{each.arg}={self._text(self.visit(each.value))}" for each in keywords]
        if not vocabulary.OWNERS[op] and not self._is_taken(texts[0]):
            raise ValueError(f"{op} is a method of a tensor, and not of {texts[0]}")
        self.steps[name := self._name_for(node)] = Step(op, tuple(texts))
        return ast.Name(name, ast.Load())

    def _text(self, argument: ast.AST) -> str:
        """The text of an argument that has only literals, values and their sizes."""
        match argument:
            case ast.Attribute(ast.Name("torch"), name) if name in vocabulary.CONSTANTS:
                pass
            case ast.Attribute(ast.Name(name), "shape") | ast.Name(name) if self._is_taken(name):
                pass
            case _ if isinstance(argument, PLAIN + ARITHMETIC):
                for part in ast.iter_child_nodes(argument):
                    self._text(part)
            case _:
                raise ValueError(f"a graph cannot use {ast.unparse(argument) or argument}")
        return ast.unparse(argument)

    def _name_for(self, node: ast.expr) -> str:
        if node is self.target[0]:
            return self.target[1]
        names = (f"_{number}" for number in itertools.count())
        return next(x for x in names if self._is_free(x) and x != self.target[1])

    def _is_taken(self, name: str) -> bool:
        return name in self.leaves or name in self.steps

    def _is_free(self, name: str) -> bool:
        return not (self._is_taken(name) or name in (*MODULES, "p"))

    def _is_value(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self._is_taken(node.id)


def _leaf(call: ast.Call, is_constant: bool) -> Leaf:
    shape = [BATCH if ast.unparse(x) == BATCH else ast.literal_eval(x) for x in call.args]
    options = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    leaf = Leaf(tuple(shape), is_constant=is_constant, **options)
    is_sound = (
        all(size == BATCH or (type(size) is int and size >= 0) for size in shape)
        and leaf.dtype in vocabulary.DTYPES
        and len(leaf.between) in (0, 2)
        and all(type(each) in (int, float) for each in leaf.between)
        and sorted(leaf.layout) in ([], [*range(len(shape))])
    )
    if not is_sound:
        raise ValueError(f"{ast.unparse(call)} has a bad shape, dtype, range or layout")
    return leaf
