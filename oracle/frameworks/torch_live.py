"""A live torch module, which is run as it is, and exported."""

import copy
import inspect
import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import torch
from msgspec.structs import replace

from oracle.core.calling import NEW_VALUE
from oracle.core.model import Arrays, Declared, Dynamic, InputPlan
from oracle.frameworks import torch_export
from oracle.frameworks.graph import Graph
from oracle.frameworks.refusals import patch
from oracle.frameworks.refusals.edits import SourceEdit
from oracle.frameworks.signature import Signature
from oracle.frameworks.source_model import NoReference, SourceModel, Writes
from oracle.frameworks.torch_models import ExportedModel
from oracle.frameworks.torch_state import called, outputs_of, state_restored, writes_of
from oracle.frameworks.torch_values import ByPath, in_plain_containers, is_symbolic, tensors_in
from oracle.generate import model_inputs
from oracle.generate.size_space import Guard

NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float32}
NUMBER_DTYPES |= {torch.SymBool: torch.bool, torch.SymInt: torch.int64}


class LiveModule(SourceModel):
    can_be_traced = True

    def __init__(self, module: Any, signature: Signature, input_plan: InputPlan) -> None:
        self.module, self._signature, self._plan = module, signature, input_plan
        # The inputs that it is exported on, and what that takes.
        self.exported_on = input_plan.inputs[0]
        self.edits: list[SourceEdit] = []
        self.is_strict = False
        # Its export or its trace, once there is one.
        self.captured: SourceModel | None = None
        # The inputs that it writes to, and the paths of the numbers that it computes from them.
        self._written: list[str] = []
        self._numbers: set[str] = set()
        # The arguments that a call has changed, and whose new values are not in its result.
        self._lost: set[str] = set()

    def find_written_inputs(self) -> None:
        """From here on it gets copies of those, and gives their new values as outputs."""
        with state_restored(self.module):
            _, self._written = called(self.call, self.exported_on)

    def call(self, *tensors: Any, module: Any = None) -> ByPath:
        named = dict(zip(self._signature.inputs, tensors, strict=True))
        named |= {name: named[name].clone() for name in self._written}
        args, keywords = self._signature.bind([*named.values()])
        result = (self.module if module is None else module)(*args, **keywords)
        found = ByPath(tensors_in(result, is_wanted=self._is_computed_number))
        for path in self._numbers & found.keys():
            if not torch.is_tensor(number := found[path]):
                dtype = NUMBER_DTYPES.get(type(number), torch.float32)
                found[path] = torch.scalar_tensor(number, dtype=dtype)
        paths = {id(tensor): path for path, tensor in found.items()}
        for name in self._written:
            path = paths.get(id(named[name]), NEW_VALUE.format(name))
            found[path], self._signature.calling.written[name] = named[name], path
            if id(named[name]) not in paths and not self._plan.ships:
                self._lost.add(name)
        for name, added in self._signature.added([*named.values()], args, keywords).items():
            if not paths.keys() >= {*map(id, added)}:
                self._lost.add(name)
        return found

    @property
    def keeps_signature(self) -> bool:
        """Converters take only tensors, so any other argument is part of a flat graph."""
        is_plain = not (self._written or self._numbers or self.is_strict)
        # torch cannot say which sizes of a `**kwargs` are dynamic.
        named = {each.name for each in parameters_of(self.module) if each.kind != each.VAR_KEYWORD}
        is_named = named >= self._signature.keywords
        return self._plan.ships and self._signature.is_flat and is_plain and is_named

    def export(self, inputs: Arrays, dynamic: Sequence[Dynamic]) -> Any:
        def plain(module: Any, args: Any, result: Any) -> Any:
            tensors_in(result, is_wanted=self._is_computed_number)
            # Outputs of a library's own classes could not be loaded without that library.
            return in_plain_containers(result)

        def exported(module: Any, bind: Callable[..., Any]) -> Any:
            # `oracle check` judges the export that the user would make.
            copies = torch_export.copying_assigned_buffers if self._plan.ships else nullcontext
            with copies(module):
                return torch_export.export(module, bind, inputs, dynamic)

        with state_restored(self.module), patch.applied(self.edits):
            if self.keeps_signature:
                with self.module.register_forward_hook(plain):
                    program = exported(self.module, self._signature.bind)
                if self.keeps_signature:
                    return program
            module = self.module
            if self.is_strict:
                strict = torch_export.export(module, self._signature.bind, inputs, dynamic, True)
                self.note_guards(ExportedModel(strict, [*inputs]).guards)
                module = strict.module(check_guards=False)
            flat = Flat(module, lambda *tensors: self.call(*tensors, module=module))
            return exported(flat, lambda tensors: (tuple(tensors), {}))

    def note_guards(self, guards: Sequence[Guard]) -> Sequence[Guard]:
        """A branch stays a place to probe, even once an edit has taken its guard away."""
        self.guards = [*dict.fromkeys([*self.guards, *(each for each in guards if each.line)])]
        return [each for each in guards if each.line]

    def use(self, captured: SourceModel) -> None:
        self.captured = captured
        self.guards = [*dict.fromkeys([*(x for x in self.guards if x.line), *captured.guards])]

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        own = model_inputs.declared_by(input_plan.inputs[0], input_plan.dynamic)
        if not isinstance(self.captured, ExportedModel):
            return own
        # A size that the export has fixed may still be dynamic in a file that someone else made.
        return {
            name: each._replace(
                shape=[
                    exported if isinstance(exported, str) else asked
                    for exported, asked in zip(each.shape, own[name].shape, strict=True)
                ]
            )
            for name, each in self.captured.declared(input_plan).items()
        }

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        return outputs_of(self.module, self.call, inputs, earlier)

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        writes = writes_of(self.module, self.call, calls)
        return writes._replace(inputs=sorted({*writes.inputs, *self._lost}))

    def carries(self) -> dict[str, str]:
        return dict(self._signature.calling.written)

    def guards_at(self, inputs: Arrays) -> Sequence[Guard]:
        # Any size may be fixed on that side, and what fixes it is a guard too.
        dynamic = [replace(each, is_required=False) for each in self._plan.dynamic]
        with suppress(Exception):
            return ExportedModel(self.export(inputs, dynamic), [*inputs]).guards
        return ()

    def graph(self, inputs: Arrays) -> Graph:
        if self.captured is None:
            raise NoReference("the module has not been captured")
        return self.captured.graph(inputs)

    def _is_computed_number(self, path: str, value: Any) -> bool:
        """Only an export shows which numbers of a result follow from the inputs."""
        if is_symbolic(value):
            self._numbers.add(path)
        return path in self._numbers and (is_symbolic(value) or type(value) in NUMBER_DTYPES)


class Flat(torch.nn.Module):
    """It takes and gives only tuples of tensors, which every backend can call."""

    def __init__(self, module: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        # Not `eval()`, which would also change the user's module.
        self.model, self.call, self.training = module, call, False

    def forward(self, *args: Any) -> Any:
        return tuple(self.call(*args).values())


def takes(module: Any, signature: Signature) -> bool:
    """Whether it runs on the signature's own inputs."""
    try:
        LiveModule(module, signature, InputPlan([signature.inputs])).run(signature.inputs)
    except Exception:
        return False
    return True


def parameters_of(module: Any) -> list[inspect.Parameter]:
    if schema := getattr(module.forward, "schema", None):
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return [inspect.Parameter(x.name, kind, annotation=x.type) for x in schema.arguments[1:]]
    return [*inspect.signature(module.forward).parameters.values()]


def upcast(module: Any) -> Any:
    """A copy with float32 in place of bfloat16, or the module itself if it has none."""

    def in_bfloat16(root: Any) -> list[Any]:
        plain = (value for part in root.modules() for value in vars(part).values())
        tensors = itertools.chain(root.parameters(), root.buffers(), filter(torch.is_tensor, plain))
        return [each for each in tensors if each.dtype is torch.bfloat16]

    if in_bfloat16(module):
        module = copy.deepcopy(module)
        for tensor in in_bfloat16(module):
            tensor.data = tensor.data.float()
    return module
