"""`oracle check` and `oracle fix` as functions. They import NumPy only when they are called."""

import inspect
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracle.errors import UsageError, unknown

if TYPE_CHECKING:
    from oracle.runs.fix import FixResult
    from oracle.runs.model_options import ModelOptions


def assert_equivalent(
    model: Any,
    inputs: Any = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    backends: str | Sequence[str] | None = None,
    routes: str | Sequence[str] | None = None,
    dynamic: int | str | Sequence[int | str] = (),
    report: str | os.PathLike[str] | None = None,
    against: Any = None,
    precision: str = "float32",
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    python: Mapping[str, str] | None = None,
    budget: float | None = None,
    trust: bool = False,
    steps: int | None = None,
    carry: Mapping[str | int, str] | None = None,
    metric: str | Callable[..., Any] | None = None,
    max_loss: float | None = None,
) -> None:
    """Raise AssertionError, naming the blockers, unless the model is equivalent on every route.

    `model` and `against` are each a torch module, a Keras model, a `tf.function`, or anything
    that `oracle check` takes. `inputs` is a dict of arrays or the path of an `.npz`, or a list of
    those; for a live model it may also be its argument or a tuple of them, beside `kwargs`.
    `dynamic` lists axes of every input, or "input:axis". `settings` and `python` are by backend.
    `carry` maps outputs to the inputs that they are passed back to, over `steps` calls.
    In a lossy precision, `max_loss` limits `metric(expected, actual)`, or else each relative error.
    A file that may run code is loaded only with `trust`. Bad input raises ValueError.
    """
    __tracebackhide__ = True
    from oracle.report import check_text
    from oracle.runs.check import check

    folder = None if report is None else Path(report)
    with _temporary_folder() as temporary:
        options = _options(
            model, inputs, kwargs, against, backends, routes, dynamic, precision, settings, python
        )
        options = _with_limit(_with_state(options, steps, carry or {}), metric, max_loss)
        budget = options.budget if budget is None else budget
        matrix = check(replace(options, report=folder, budget=budget, trust=trust), temporary)
    if not matrix.complete:
        raise KeyboardInterrupt("\n".join(check_text.lines(matrix, folder)))
    if not check_text.is_equivalent(matrix):
        raise AssertionError("\n".join(check_text.lines(matrix, folder)))


def fix(
    model: Any,
    inputs: Any = None,
    *,
    output: str | os.PathLike[str],
    kwargs: Mapping[str, Any] | None = None,
    backends: str | Sequence[str] | None = None,
    routes: str | Sequence[str] | None = None,
    dynamic: int | str | Sequence[int | str] = (),
    precision: str = "float32",
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    python: Mapping[str, str] | None = None,
    budget: float | None = None,
    rewrites: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    trust: bool = False,
    steps: int | None = None,
    carry: Mapping[str | int, str] | None = None,
    metric: str | Callable[..., Any] | None = None,
    max_loss: float | None = None,
) -> "FixResult":
    """Mend the model, convert it, check the result, and write it all under `output`.

    The result is true if all was verified, and `print` shows it. `rewrites` are files of your own.
    The other arguments are those of `assert_equivalent`. Bad input raises ValueError.
    """
    from oracle.runs import fix as run
    from oracle.runs import plan

    files = [rewrites] if isinstance(rewrites, str | os.PathLike) else rewrites
    with _temporary_folder() as temporary:
        options = _options(
            model, inputs, kwargs, None, backends, routes, dynamic, precision, settings, python
        )
        options = _with_limit(_with_state(options, steps, carry or {}), metric, max_loss)
        options = replace(options, budget=run.BUDGET if budget is None else budget, trust=trust)
        user_rewrites = plan.parse_rewrites([os.fspath(each) for each in files], Path.cwd())
        result = run.fix(options, Path(output).expanduser(), temporary, user_rewrites)
    if not result.complete:
        raise KeyboardInterrupt(str(result))
    return result


@contextmanager
def _temporary_folder() -> Iterator[str]:
    """Within it, bad input raises ValueError."""
    with tempfile.TemporaryDirectory(prefix="oracle-") as temporary:
        try:
            yield temporary
        except UsageError as error:
            raise ValueError(str(error)) from None


def _options(
    model: Any,
    inputs: Any,
    kwargs: Mapping[str, Any] | None,
    against: Any,
    backends: str | Sequence[str] | None,
    routes: str | Sequence[str] | None,
    dynamic: int | str | Sequence[int | str],
    precision: str,
    settings: Mapping[str, Mapping[str, Any]] | None,
    python: Mapping[str, str] | None,
) -> "ModelOptions":
    from oracle.core.model import InputPlan
    from oracle.runs import check_options, plan
    from oracle.runs.model_options import ModelOptions

    if precision not in check_options.PRECISIONS:
        raise UsageError(unknown("precision", precision, check_options.PRECISIONS))
    source, sets = _source(model if against is None else against, inputs, kwargs)
    commands = [f"{name}={command}" for name, command in (python or {}).items()]
    return ModelOptions(
        source if against is None else _converted(model),
        None if backends is None else _listed(backends),
        None if routes is None else _listed(routes),
        InputPlan(sets, check_options.parse_dynamic([_listed(dynamic)]), precision),
        against=None if against is None else source,
        settings=check_options.parse_settings(*_setting_texts(settings or {})),
        commands=plan.parse_commands("python", commands, Path.cwd()),
    )


def _with_state(
    options: "ModelOptions", steps: int | None, carry: Mapping[str | int, str]
) -> "ModelOptions":
    from oracle.runs import check_options

    options.input_plan.steps = check_options.checked_steps(steps)
    options.input_plan.carry = check_options.parse_carry([f"{x}={y}" for x, y in carry.items()])
    return options


def _with_limit(
    options: "ModelOptions", metric: str | Callable[..., Any] | None, max_loss: float | None
) -> "ModelOptions":
    from oracle.runs.check_options import checked_max_loss, parse_metric

    return replace(options, metric=parse_metric(metric), max_loss=checked_max_loss(max_loss))


def _source(model: Any, inputs: Any, kwargs: Mapping[str, Any] | None) -> tuple[Any, list[Any]]:
    """The model as `ModelOptions` takes it, and its sets of inputs by name."""
    from oracle.frameworks import live
    from oracle.frameworks.signature import Arguments, Signature
    from oracle.generate import model_inputs
    from oracle.runs.model_options import LiveModel

    inputs = live.with_keywords(inputs, kwargs)
    listed = inputs if isinstance(inputs, list) else [] if inputs is None else [inputs]
    are_sets = all(isinstance(each, Mapping | str | os.PathLike) for each in listed)
    is_file = isinstance(model, str | os.PathLike)
    if is_file and not are_sets:
        raise UsageError("the inputs of a model's file are a dict, by their names")
    if not (is_file or (live.framework_of(model) and listed)):
        raise UsageError(f"pass {live.KINDS} with its inputs, or the path of a model")
    if not are_sets:
        return LiveModel(model, inputs), []

    def arrays(each: Any) -> Any:
        if not isinstance(each, Mapping):
            return model_inputs.read(Path(each))
        return (
            Signature(Arguments((), each)) if is_file else live.signature_of(model, each)
        ).inputs

    sets = [*map(arrays, listed)]
    if is_file:
        return os.fspath(model), sets
    example = listed[0] if isinstance(listed[0], Mapping) else model_inputs.as_example(sets[0])
    return LiveModel(model, example), sets


def _converted(model: Any) -> str:
    if not isinstance(model, str | os.PathLike):
        raise UsageError("with `against`, the model is the path of a converted file")
    return os.fspath(model)


def _setting_texts(settings: Mapping[str, Mapping[str, Any]]) -> tuple[list[str], list[str]]:
    """As the command's `--set` and `--setup` take them."""
    texts, setups = [], []
    for backend, values in settings.items():
        for name, value in values.items():
            if name == "setup" and inspect.isfunction(value) and value.__qualname__.isidentifier():
                value = f"{inspect.getfile(value)}:{value.__name__}"
            if callable(value):
                raise UsageError(
                    f"{backend}.{name}: only `setup` may be a function, a top-level one"
                )
            if name == "setup":
                setups.append(f"{backend}={value}")
            else:
                texts.append(f"{backend}.{name}={value}")
    return texts, setups


def _listed(value: Any) -> str:
    return ",".join(map(str, [value] if isinstance(value, str | int) else value))
