"""The guards and the symbolic sizes of an exported program, which torch hands to `eval`."""

import ast
import re
from collections.abc import Callable

from oracle.frameworks.vetting import in_code, require_plain

ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Tuple, ast.List)
GUARD_FUNCTIONS = re.compile(
    r"abs|min|max|round|int|float|bool|len|math\.[a-z]\w*|torch\._?sym_[a-z0-9]+"
    r"|IsNonOverlappingAndDenseIndicator|cast_symbool_to_symint_guardless"
)
GUARD_CONSTANTS = ("inf", "math.inf", "math.nan")
TENSOR_METHODS = ("size", "stride", "storage_offset", "dim", "numel", "item")
# SymPy's classes. Its functions, and Python's, are in lower case.
SIZE_FUNCTIONS = re.compile(r"[A-Z]\w*|floor|ceiling")
SIZE_NAMES = re.compile(r"[a-z]+[0-9]+|true|false|nan|oo|zoo|int_oo")


def vet_guard(text: str) -> None:
    """Arithmetic on the inputs' sizes, such as `L['x'].size()[0] % 4 != 0`."""
    _vet(text, _is_guard)


def vet_size(text: str) -> None:
    """A SymPy expression, such as `Add(Symbol('s0', integer=True), Integer(1))`."""
    _vet(text, _is_size)


def _vet(text: str, is_allowed: Callable[[ast.expr], bool]) -> None:
    # torch pastes the text into a longer line, where a comment would change what follows.
    if not text.isprintable() or "#" in text:
        raise in_code(text)
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError:
        raise in_code(text) from None
    if not is_allowed(tree.body):
        raise in_code(text)


def _is_guard(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        require_plain(str(node.value))
        return True
    if isinstance(node, ast.Call) and GUARD_FUNCTIONS.fullmatch(ast.unparse(node.func)):
        return not node.keywords and all(map(_is_guard, node.args))
    if isinstance(node, ARITHMETIC):
        return all(map(_is_guard, _operands(node)))
    return ast.unparse(node) in GUARD_CONSTANTS or _is_input(node)


def _is_input(node: ast.expr) -> bool:
    """`L`, which holds the inputs, or a part of it, or a size of that."""
    if isinstance(node, ast.Subscript):
        return _is_input(node.value) and _is_guard(node.slice)
    if isinstance(node, ast.Attribute):
        return _is_input(node.value) and not node.attr.startswith("__")
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_method = node.func.attr in TENSOR_METHODS and _is_input(node.func.value)
        return is_method and not node.keywords and all(map(_is_guard, node.args))
    return isinstance(node, ast.Name) and node.id == "L"


def _is_size(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        # SymPy evaluates text that it is given as an argument.
        return isinstance(node.value, int | float)
    if isinstance(node, ast.Name):
        return bool(SIZE_NAMES.fullmatch(node.id))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        arguments = [*node.args, *(each.value for each in node.keywords)]
        if node.func.id in ("Symbol", "Float") and node.args and _is_word(node.args[0]):
            arguments = arguments[1:]
        return bool(SIZE_FUNCTIONS.fullmatch(node.func.id)) and all(map(_is_size, arguments))
    return isinstance(node, ARITHMETIC) and all(map(_is_size, _operands(node)))


def _is_word(node: ast.expr) -> bool:
    """The name of a symbol, or the digits of a float."""
    text = node.value if isinstance(node, ast.Constant) else None
    return isinstance(text, str) and bool(re.fullmatch(r"\w+|-?[0-9.]+(e[-+]?[0-9]+)?", text))


def _operands(node: ast.expr) -> list[ast.expr]:
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
