"""Make edits to a model's source: in its functions while it is exported, and as a diff.

No file is written. The eager module, which is the reference, always runs its own code.
"""

import ast
import difflib
import gc
import inspect
import linecache
import os
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

from oracle.frameworks.refusals import cond
from oracle.frameworks.refusals.edits import SourceEdit, Span, span_of


def tree_of(file: str) -> ast.Module:
    """Empty if the file has no source text."""
    return ast.parse("".join(linecache.getlines(file)))


class EditedFile(ast.NodeTransformer):
    def __init__(self, file: str, edits: Sequence[SourceEdit]) -> None:
        self._file, self._edits = file, {each.span: each for each in edits if each.file == file}
        # What stands in place of each span of the original.
        self._replaced: dict[Span, Any] = {}
        # In the function that is being visited: the names that have a value, and those read later.
        self._bound: set[str] = set()
        self._read: set[str] = set()
        self.tree = tree_of(file)
        self.lacks_torch = not any(
            isinstance(node, ast.Import)
            and any(x.name.partition(".")[0] == "torch" and not x.asname for x in node.names)
            for node in ast.walk(self.tree)
        )
        self.visit(self.tree)

    def visit(self, node: ast.AST) -> Any:
        edit = self._edits.get(span_of(node)) if isinstance(node, ast.expr) else None
        if edit and isinstance(node, ast.expr) and edit.text:
            (line,) = cond.parsed_at(edit.text, node.lineno)
            self._replaced[edit.span] = new = line.value  # type: ignore[attr-defined]
            return new
        around = self._bound, self._read
        if isinstance(node, ast.FunctionDef):
            own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
            self._bound, self._read = self._bound | own, set()
        elif isinstance(node, ast.For | ast.While):
            # The next turn reads what this one has left.
            self._read = self._read | _names_read(node.body)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                setattr(node, name, self._block(value))
            elif isinstance(value, list):
                value[:] = [self.visit(x) if isinstance(x, ast.AST) else x for x in value]
            elif isinstance(value, ast.AST):
                setattr(node, name, self.visit(value))
        self._bound, self._read = around
        if edit and isinstance(node, ast.IfExp):
            self._replaced[edit.span] = node = cond.of_expression(node, edit.predicate)
        return node

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        bound, read, done = self._bound, self._read, list[ast.stmt]()
        for place, node in enumerate(block):
            rest, lines = block[place + 1 :], [node]
            self._read = read | _names_read(rest)
            edit = self._edits.get(span_of(node)) if isinstance(node, ast.If) else None
            takes_rest = False
            if edit and isinstance(node, ast.If):
                takes_rest = cond.returns(node)
                span = (*edit.span[:2], *span_of(block[-1] if takes_rest else node)[2:])
                lines = cond.of_statement(node, edit.predicate, rest, self._bound, self._read)
                self._replaced[span] = lines  # type: ignore[index]
            done += map(self.visit, lines)
            if takes_rest:
                break
            if not isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._bound = self._bound | cond.assigned([node])
        self._bound, self._read = bound, read
        return done

    def text(self) -> str:
        """The user's own text, but for the spans that were edited."""
        lines = [each.encode() for each in linecache.getlines(self._file)]
        outermost = [
            span
            for span in self._replaced
            if not any(x != span and x[:2] <= span[:2] < x[2:] >= span[2:] for x in self._replaced)
        ]
        for first, start, last, end in sorted(outermost, reverse=True):
            new, head = self._replaced[first, start, last, end], lines[first - 1][:start].decode()
            if isinstance(new, list):
                text = "\n".join(map(ast.unparse, new)).replace("\n\n", "\n")
                if lines[first - 1][start:].startswith(b"elif"):
                    text = "else:\n" + textwrap.indent(text, "\t" if "\t" in head else "    ")
                text = textwrap.indent(text, head)
            else:
                text = head + ast.unparse(new)
            lines[first - 1 : last] = [text.encode() + lines[last - 1][end:]]
        if self.lacks_torch:
            imports = [x for x in self.tree.body if isinstance(x, ast.Import | ast.ImportFrom)]
            earlier = [x for x in imports if x.lineno < min(outermost)[0]]
            lines.insert((earlier[-1].end_lineno or 0) if earlier else 0, b"import torch\n")
        return b"".join(lines).decode()


def diff_of(edits: Sequence[SourceEdit]) -> str:
    """For `patch -d / -p1`, since a file may be a library's, anywhere on the machine."""
    lines: list[str] = []
    for file in dict.fromkeys(each.file for each in edits):
        name = os.path.abspath(file)
        new = EditedFile(file, edits).text().splitlines(keepends=True)
        lines += difflib.unified_diff(linecache.getlines(file), new, name, name)
    return "".join(lines)


@contextmanager
def applied(edits: Sequence[SourceEdit]) -> Iterator[None]:
    """Within it, each function with an edit has its new code."""
    import torch

    originals: list[tuple[FunctionType, CodeType]] = []
    added: list[dict[str, Any]] = []
    try:
        for file in {each.file for each in edits}:
            edited = EditedFile(file, edits)
            compiled = compile(edited.tree, file, "exec", dont_inherit=True)
            codes = {(each.co_qualname, each.co_firstlineno): each for each in _codes_in(compiled)}
            lines = {each.span[0] for each in edits if each.file == file}
            for function in _functions_in(file):
                old = function.__code__
                own = {line for each in _codes_in(old) for *_, line in each.co_lines()}
                if not lines.isdisjoint(own) and (old.co_qualname, old.co_firstlineno) in codes:
                    function.__code__ = codes[old.co_qualname, old.co_firstlineno]
                    originals.append((function, old))
                    if "torch" not in function.__globals__:
                        function.__globals__["torch"] = torch
                        added.append(function.__globals__)
        yield
    finally:
        for function, old in originals:
            function.__code__ = old
        for scope in added:
            del scope["torch"]


def _functions_in(file: str) -> list[FunctionType]:
    was_frozen = gc.get_freeze_count()
    # The collector does not list frozen objects, and a worker freezes all that it has imported.
    gc.unfreeze()
    found = [x for x in gc.get_objects() if type(x) is FunctionType]
    if was_frozen:
        gc.freeze()
    return [each for each in found if each.__code__.co_filename == file]


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in filter(inspect.iscode, code.co_consts):
        yield from _codes_in(each)


def _names_read(block: Sequence[ast.stmt]) -> set[str]:
    return {x.id for each in block for x in ast.walk(each) if isinstance(x, ast.Name)}
