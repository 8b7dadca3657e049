"""torch's private API. Only `rewrites/torch_reexport.py` has more, since `fix.py` must hold that.

It remembers the tables that torch rebuilds on every export and load. Rebuilding them is three
quarters of the cost of a small export. A release that has moved them is
only slower. It also reads what has no public name: pytrees, an op's schema, a node's stack,
and an export's guards.
"""

import functools
import itertools
import re
import sys
import traceback
import types
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

# torch imports this on the first export, which would cost each new fork two seconds.
EXPORTER = "torch._dynamo"


@functools.cache
def remember_composite_ops() -> None:
    with suppress(ImportError, AttributeError):
        # torch imports this on the first export too.
        import torch.export._trace
        from torch._export import utils
        from torch.export import exported_program

        utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
        utils._is_preservable_cia_op = functools.cache(utils._is_preservable_cia_op)
        # Each decomposition evaluates an annotation 24,000 times, and only `typing` remembers it.
        torch._ops.Callable = typing.Callable
        # It also registers a kernel of each composite op for each kind of device. No GPU is used.
        for keys in (
            exported_program._AUTOGRAD_ALIAS_BACKEND_KEYS_TO_OVERRIDE,
            exported_program._BACKEND_KEYS_TO_OVERRIDE,
        ):
            keys[:] = [key for key in keys if key.name.endswith(("CPU", "Meta"))]


@functools.cache
def remember_parsed_sizes() -> None:
    """Loading a program parses the same few formulas and annotations again for each node."""
    with suppress(ImportError, AttributeError):
        from torch._export.serde import serialize

        reader, hints = serialize.GraphModuleDeserializer, dict[type, Any]()
        parse = reader._parse_sym_expr

        def parse_once(self: Any, text: Any, hint: Any = None) -> Any:
            # A reader starts a new table of symbols with each new environment of shapes.
            known = vars(self.shape_env).setdefault("parsed_sizes", {})
            if (text, hint) not in known:
                known[text, hint] = parse(self, text, hint)
            return known[text, hint]

        def hints_once(kind: type, **scopes: Any) -> Any:
            if kind not in hints:
                hints[kind] = typing.get_type_hints(kind, **scopes)
            return hints[kind]

        reader._parse_sym_expr = parse_once
        serialize.typing = types.SimpleNamespace(**vars(typing) | {"get_type_hints": hints_once})


def speed_up_exports() -> None:
    remember_composite_ops()
    remember_parsed_sizes()


@functools.cache
def remember_onnx_registry() -> None:
    with suppress(ImportError, AttributeError):
        from torch.onnx._internal.exporter._registration import ONNXRegistry

        # The first call parses every function of onnxscript's library. Its result is not kept,
        # since modules that are imported later may add ops.
        ONNXRegistry.from_torchlib()
        build = ONNXRegistry.from_torchlib

        @functools.cache
        def built(has_torchvision: bool, *args: Any, **options: Any) -> Any:
            return build(*args, **options)

        def remembered(*args: Any, **options: Any) -> Any:
            # It has torchvision's ops only once that has been imported.
            return built("torchvision" in sys.modules, *args, **options)

        ONNXRegistry.from_torchlib = staticmethod(remembered)


def flatten(tree: Any) -> list[Any]:
    from torch.utils import _pytree

    return _pytree.tree_leaves(tree)


def aliasing(op: Any) -> tuple[bool, bool]:
    """Whether an op returns memory of an argument, and whether it writes to that."""
    found = [each.alias_info for each in op._schema.returns] if hasattr(op, "_schema") else []
    return any(found), any(each and each.is_write for each in found)


@contextmanager
def whole_stack_traces() -> Iterator[None]:
    """torch.export records only frames named `forward`, so an op in a helper has the wrong line."""
    import torch

    libraries = re.compile(r"[/\\]torch[/\\]|^<|[/\\]python[\d.]+[/\\](?!.*-packages)")

    def frames(tracer: Any, stack: traceback.StackSummary) -> traceback.StackSummary:
        inner = itertools.dropwhile(lambda frame: frame.name != "forward", stack)
        return traceback.StackSummary.from_list(
            [
                each
                for each in inner
                if each.name == "forward" or not libraries.search(each.filename)
            ]
        )

    tracer = torch.fx.proxy.TracerBase
    original = getattr(tracer, "_filter_traceback_frames", None)
    tracer._filter_traceback_frames = frames
    try:
        yield
    finally:
        tracer._filter_traceback_frames = original


def intercepted(handle: Callable[[Any, Any, Any], Any]) -> Any:
    """A context in which `handle` gets each op with its arguments, also those of TorchScript."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Interceptor(TorchDispatchMode):
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), keywords: Any = None) -> Any:
            return handle(op, args, keywords or {})

    return Interceptor()


def is_from_a_script(tensor: Any) -> bool:
    """During a trace, whether a scripted function or module has returned this tensor."""
    import torch

    if isinstance(tensor, torch.nn.Parameter):
        return False
    try:
        node = torch._C._get_value_trace(tensor).node()
    except RuntimeError:
        # The trace has no record of it.
        return False
    while node.kind() in ("prim::TupleUnpack", "prim::ListUnpack"):
        node = node.input().node()
    return node.kind() in ("prim::CallFunction", "prim::CallMethod")


def record_ops(function: Any, tensors: list[Any]) -> Any:
    """The graph of one call. A traced model reads its sizes back from tensors, as numbers."""
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function, pre_dispatch=True, _error_on_data_dependent_ops=False)(*tensors)


def guards_of(program: Any) -> list[tuple[str, traceback.FrameSummary | None]]:
    """Each as Python, such as `L['x'].size()[0] > 4`, with the frame that made it, if known."""
    from torch.utils._sympy.printers import PythonPrinter

    values = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    shapes = next((x.fake_mode.shape_env for x in values if hasattr(x, "fake_mode")), None)
    if not (shapes and shapes.guards and shapes.var_to_sources):
        # A program that was loaded has only the text.
        return [(text, None) for text in program._guards_code]
    sources = {str(symbol): each[0].name for symbol, each in shapes.var_to_sources.items() if each}
    found = []
    for guard in shapes.guards:
        text = PythonPrinter().doprint(guard.expr)
        frame = guard.sloc.framework_loc
        found.append(
            (
                re.sub(r"\bs\d+\b", lambda symbol: sources.get(symbol[0], symbol[0]), text),
                frame if isinstance(frame, traceback.FrameSummary) else None,
            )
        )
    return found


def definition_of_op(op: Any) -> tuple[str, bool]:
    """The Python file that defines an op of a library, and whether importing that does it."""
    from torch._library import custom_ops, simple_registry

    name = op._schema.name
    if name in custom_ops.OPDEFS:
        function = custom_ops.OPDEFS[name]._init_fn
        return function.__code__.co_filename, "<locals>" not in function.__qualname__
    kernel = simple_registry.singleton.find(op.name()).fake_impl.kernel
    return (kernel.source.rpartition(":")[0] if kernel else ""), True


def argument_names(op: Any) -> list[str]:
    """Empty for a Python function, such as arithmetic on sizes."""
    return [each.name for each in op._schema.arguments] if hasattr(op, "_schema") else []
