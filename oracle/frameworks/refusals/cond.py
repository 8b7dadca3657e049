"""Write an `if` as a `torch.cond`, whose two sides are functions that return new tensors."""

import ast
import copy
from collections.abc import Collection, Iterable, Iterator, Sequence


def of_expression(node: ast.IfExp, predicate: str) -> ast.expr:
    sides = ", ".join(f"lambda: {_fresh(each)}" for each in (node.body, node.orelse))
    text = f"torch.cond({predicate}, {sides})"
    if all(map(_is_a_number, (node.body, node.orelse))):
        text = f"torch.where({predicate}, {ast.unparse(node.body)}, {ast.unparse(node.orelse)})"
    call = _parsed(text, node)[0]
    assert isinstance(call, ast.Expr) and isinstance(call.value, ast.Call)
    return call.value


def _is_a_number(node: ast.expr) -> bool:
    value = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(value, ast.Constant) and type(value.value) in (int, float)


def of_statement(
    node: ast.If, predicate: str, rest: list[ast.stmt], bound: Collection[str], read: set[str]
) -> list[ast.stmt]:
    """`bound` are the names that have a value before it, and `read` those that are used later.

    `rest` follows it in its block. If a side returns, the result takes the place of that too.
    """
    sides = [node.body, node.orelse]
    if returns(node):
        sides = [each if _ends(each) else [*each, *copy.deepcopy(rest)] for each in sides]
    first, second = map(assigned, sides)
    changed = sorted((first | second).intersection(bound))
    results = [] if returns(node) else sorted(read & {*changed, *(first & second)})
    if not (results or returns(node)):
        raise ValueError("its sides only have effects, which a torch.cond cannot have")
    # A side may not write to a tensor from outside, so it gets a copy.
    written = sorted({*_written_in_place([*sides[0], *sides[1]])}.intersection(bound))
    parameters = ", ".join(f"{name}={name}" for name in changed)
    lines = []
    for name, side in zip(("if_true", "if_false"), sides, strict=True):
        (function,) = _parsed(f"def {name}({parameters}): pass", node)
        assert isinstance(function, ast.FunctionDef)
        copies = [line for each in written for line in _parsed(f"{each} = {each}.clone()", node)]
        function.body = [*copies, *side]
        if returns(node):
            for each in _own_nodes(function.body):
                if isinstance(each, ast.Return) and each.value:
                    each.value = _fresh_tree(each.value)
        else:
            values = "".join(f"{_fresh_name(each, sides)}, " for each in results)
            function.body += _parsed(f"return ({values})", node)
        lines.append(function)
    target = "return" if returns(node) else f"({''.join(f'{each}, ' for each in results)}) ="
    return [*lines, *_parsed(f"{target} torch.cond({predicate}, if_true, if_false)", node)]


def returns(node: ast.If) -> bool:
    return any(isinstance(each, ast.Return) for each in _own_nodes([node]))


def assigned(block: Sequence[ast.stmt]) -> set[str]:
    names = (each for each in _own_nodes(block) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)} | {
        *_written_in_place(block)
    }


def _written_in_place(block: Sequence[ast.stmt]) -> Iterator[str]:
    for node in _own_nodes(block):
        match node:
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                yield name
            case ast.AugAssign(ast.Name(name)):
                yield name
            case ast.Call(ast.Attribute(ast.Name(name), method)) if method.endswith("_"):
                yield name


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without those of inner functions."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield from _own_nodes(ast.iter_child_nodes(node))


def _ends(block: Sequence[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _ends(last.body) and _ends(last.orelse)
    return isinstance(last, ast.Return | ast.Raise)


def _fresh(value: ast.expr) -> str:
    return ast.unparse(_fresh_tree(value))


def _fresh_tree(value: ast.expr) -> ast.expr:
    """A side may not return its input, and the two must agree on strides."""
    match value:
        case ast.Tuple(items) | ast.List(items) | ast.Dict(_, items):
            items[:] = map(_fresh_tree, items)
            return value
        case ast.Constant(None):
            return value
        case ast.Constant():
            return _like(ast.Call(ast.Attribute(_name("torch"), "tensor", ast.Load()), [value], []))
        case ast.Call(ast.Attribute(ast.Call(ast.Attribute(_, "contiguous")), "clone")):
            return value
    result = value
    for method in ("contiguous", "clone"):
        result = ast.Call(ast.Attribute(result, method, ast.Load()), [], [])
    return _like(result)


def _fresh_name(name: str, sides: Sequence[Sequence[ast.stmt]]) -> str:
    lines = [each for side in sides for each in side if isinstance(each, ast.Assign)]
    values = [each.value for each in lines if ast.unparse(each.targets[0]) == name]
    is_number = any(isinstance(each, ast.Constant) for each in values)
    return f"torch.as_tensor({name}).clone()" if is_number else _fresh(_name(name))


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _like(node: ast.expr) -> ast.expr:
    """A new node starts where its first old part does, and has no extent to be mistaken for one."""
    line = next((each.lineno for each in ast.walk(node) if hasattr(each, "lineno")), 1)
    for each in ast.walk(node):
        if isinstance(each, ast.expr) and not hasattr(each, "lineno"):
            place_at(each, line)
    return node


def place_at(node: ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias, line: int) -> None:
    node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = line, line, 0, 0


def _parsed(text: str, original: ast.stmt | ast.expr) -> list[ast.stmt]:
    return parsed_at(text, original.lineno)


def parsed_at(text: str, line: int) -> list[ast.stmt]:
    """New code counts as the user's line that it stands for."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias):
            place_at(node, line)
    return tree.body
