"""A TensorFlow function or a Keras model as a source model. Routes get its frozen graph."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from msgspec.structs import replace

# Every converter freezes a model through this function, which has no public name.
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from oracle.core.calling import NEW_VALUE
from oracle.core.case import Case
from oracle.core.model import Arrays, Captured, Dynamic, InputPlan
from oracle.core.tree import leaves
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import Graph
from oracle.frameworks.observe import Observation
from oracle.frameworks.signature import Signature
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.tf_graph import TfGraph
from oracle.generate.model_inputs import Declared, declared_by
from oracle.judge.exceptions import summary

SERVING = "serving_default"


class TfModel(SourceModel):
    def __init__(self, call: Callable[..., Any], declared: dict[str, Declared]) -> None:
        """`call` takes the inputs by position."""
        self._call, self._declared = call, declared

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._declared

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        # Freezing refuses a model with state, before a call can change the user's variables.
        self.graph(inputs)
        result = self._call(*map(tf.constant, inputs.values()))
        return {path: np.asarray(leaf) for path, leaf in self._leaves(result)}

    def graph(self, inputs: Arrays) -> Graph:
        return self._frozen

    def for_routes(self, case: Case, folder: str) -> str:
        return self._frozen.emit(self._frozen.whole, case, Reference(), {}, folder).file

    def _leaves(self, result: Any) -> Iterable[tuple[str, Any]]:
        return leaves(result, "tf")

    @property
    def _specs(self) -> list[Any]:
        return [
            tf.TensorSpec([None if isinstance(n, str) else n for n in each.shape], each.dtype)
            for each in self._declared.values()
        ]

    @functools.cached_property
    def _frozen(self) -> TfGraph:
        def flat(*feeds: Any) -> list[Any]:
            return [leaf for _, leaf in self._leaves(self._call(*feeds))]

        try:
            traced = tf.function(flat, self._specs, autograph=False).get_concrete_function()
            _refuse_state(traced.graph.as_graph_def())
            frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"TensorFlow cannot freeze the model: {summary(error)}") from None
        inputs = dict(zip(self._declared, frozen.inputs, strict=True))
        return TfGraph(frozen.graph, inputs, frozen.outputs)


class KerasModel(TfModel):
    """A variable that a call assigns to, as a stateful RNN does, becomes an input and an output."""

    def __init__(self, model: Any, call: Callable[..., Any], declared: dict[str, Declared]) -> None:
        super().__init__(call, declared)
        self._own, self._variables = declared, dict[str, Any]()
        for variable in self._assigned(model):
            name = "_".join(variable.path.split("/")[-2:])
            while (name := plain_name(name)) in declared or name in self._variables:
                name += "_"
            self._variables[name] = variable
        self.kept = {name: each.path for name, each in self._variables.items()}
        self.first_state = {name: each.numpy() for name, each in self._variables.items()}
        if self._variables:
            self._declared = declared | declared_by(self.first_state, [])
            self._call = functools.partial(self._call_with_state, call)

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._own

    def carries(self) -> dict[str, str]:
        return {name: NEW_VALUE.format(name) for name in self.kept}

    def _assigned(self, model: Any) -> list[Any]:
        import keras

        changed: dict[int, Any] = {}

        class Watching(keras.StatelessScope):  # type: ignore[misc]
            def add_update(self, update: Any) -> None:
                changed[id(update[0])] = update[0]
                super().add_update(update)

        def watched(*feeds: Any) -> None:
            with Watching():
                self._call(*feeds)

        # Freezing reports a model that cannot be traced. One that is not built has no state yet.
        with suppress(Exception):
            if not model.built:
                self._call(*(tf.ones([n or 2 for n in x.shape], x.dtype) for x in self._specs))
            tf.function(watched, self._specs, autograph=False).get_concrete_function()
        return [*changed.values()]

    def _call_with_state(self, call: Callable[..., Any], *feeds: Any) -> Any:
        import keras

        count, variables = len(self._own), self._variables.values()
        with keras.StatelessScope([*zip(variables, feeds[count:], strict=True)]) as scope:
            result = call(*feeds[:count])
        return result, [tf.identity(scope.get_current_value(each)) for each in variables]

    def _leaves(self, result: Any) -> Iterable[tuple[str, Any]]:
        if not self.kept:
            return leaves(result, "tf")
        return [*leaves(result[0], "tf"), *zip(self.carries().values(), result[1], strict=True)]


class SavedModel(TfModel):
    """Its serving signature, or the one that has the name of a converted file's."""

    def __init__(self, path: str) -> None:
        self._path, self._loaded = path, tf.saved_model.load(path)

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        signatures = self._loaded.signatures
        wanted = [input_plan.converted.signature if input_plan.converted else "", SERVING]
        names = [name for name in wanted if name in signatures][:1] or [*signatures]
        if len(names) != 1:
            raise UsageError(f"{self._path} has no {SERVING} signature: save it with `signatures=`")
        function = signatures[names[0]]
        specs = dict(sorted(function.structured_input_signature[1].items()))
        self._call = lambda *feeds: function(**dict(zip(specs, feeds, strict=True)))
        self._declared = declared_by_specs(specs)
        return self._declared


class FrozenModel(TfModel):
    """A `GraphDef`. Its placeholders are the inputs, and what no op reads is an output."""

    def __init__(self, definition: Any) -> None:
        def imported() -> None:
            tf.graph_util.import_graph_def(definition, name="")

        function = tf.compat.v1.wrap_function(imported, [])
        inputs, outputs = ([*map(function.graph.get_tensor_by_name, x)] for x in ends(definition))
        named = {plain_name(each.op.name): each for each in inputs}
        super().__init__(function.prune(inputs, outputs), declared_by_specs(named))
        self._frozen = TfGraph(function.graph, named, outputs)


def ends(definition: Any) -> tuple[list[str], list[str]]:
    """The names of the input tensors of a `GraphDef`, and of its output tensors."""
    read = {name.partition(":")[0] for node in definition.node for name in node.input}
    ops = [node for node in definition.node if node.op not in ("Const", "NoOp", "Assert")]
    return (
        [f"{node.name}:0" for node in ops if node.op == "Placeholder"],
        [f"{node.name}:0" for node in ops if node.op != "Placeholder" and node.name not in read],
    )


def declared_by_specs(specs: Mapping[str, Any]) -> dict[str, Declared]:
    """From anything that has a shape and a dtype. All inputs share an unknown first size."""
    for name, spec in specs.items():
        if getattr(spec.shape, "rank", 0) is None:
            raise UsageError(f"the input {name!r} has no rank: save the model with its shapes")
    return {
        name: Declared(
            tf.as_dtype(spec.dtype).name,
            [
                n if n is not None else f"{name}_{i}" if i else "batch"
                for i, n in enumerate(spec.shape)
            ],
        )
        for name, spec in specs.items()
    }


def keras_call(model: Any, keys: Sequence[str] | None) -> Callable[..., Any]:
    """A Keras model takes all its inputs as one argument: a tensor, a list or a dict."""

    def call(*feeds: Any) -> Any:
        listed = feeds[0] if len(feeds) == 1 else list(feeds)
        return model(dict(zip(keys, feeds, strict=True)) if keys else listed, training=False)

    return call


def parameters_of(model: Any) -> list[inspect.Parameter]:
    """Those of a Keras model are its inputs, which it takes as one list or dict."""
    if not _is_keras(model):
        return [*inspect.signature(model).parameters.values()]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = [plain_name(each.name) for each in getattr(model, "inputs", None) or ()]
    # With a default, so that a dict is never taken for its first input.
    return [
        inspect.Parameter(x if x.isidentifier() else f"_{x}", kind, default=None) for x in names
    ]


def parameter_names(model: Any) -> list[str]:
    return [each.name for each in parameters_of(model) if each.kind <= each.POSITIONAL_OR_KEYWORD]


def capture(
    model: Any, signature: Signature, input_plan: InputPlan, folder: str
) -> tuple[Captured, Observation]:
    def call(*feeds: Any) -> Any:
        args, keywords = signature.bind(feeds)
        if not _is_keras(model):
            return model(*args, **keywords)
        if not args:
            return keras_call(model, [*keywords])(*keywords.values())
        return model(args[0] if len(args) == 1 else [*args], **{"training": False, **keywords})

    specs = getattr(model, "input_signature", None) or ()
    unknown = [
        Dynamic(name, axis)
        for name, spec in zip(parameter_names(model), specs, strict=False)
        if name in signature.inputs and isinstance(spec, tf.TensorSpec) and spec.shape.rank
        for axis, size in enumerate(spec.shape)
        if size is None
    ]
    declared = declared_by(input_plan.inputs[0], [*unknown, *input_plan.dynamic])
    source = KerasModel(model, call, declared) if _is_keras(model) else TfModel(call, declared)
    observation = Observation(source, source.declared(input_plan), input_plan)
    case = observation.observed.case
    file = source.for_routes(case, folder)
    return Captured({".pb": file}, file, replace(case, runs=case.runs[:1])), observation


def plain_name(name: str) -> str:
    return re.sub(r"\W", "_", name.partition(":")[0])


def _refuse_state(definition: Any) -> None:
    inner = [node for function in definition.library.function for node in function.node_def]
    for node in (*definition.node, *inner):
        if re.fullmatch(r"Assign\w*VariableOp|Resource(Scatter\w+|StridedSliceAssign)", node.op):
            raise UsageError(
                f"the model writes to a variable, in {node.name}, and a frozen graph has none: "
                "pass such state in as an input, and return its new value"
            )


def _is_keras(model: Any) -> bool:
    return hasattr(model, "layers")
