"""The catalogue against torch's own list of ops, and against each op's signature."""

import operator
import random
import tomllib
from collections import defaultdict
from importlib.resources import files

import pytest

from oracle.discovery.catalogue import built_in
from oracle.discovery.names import catalogue_names, specs_of
from oracle.generate.build import build
from oracle.generate.space import Space

torch = pytest.importorskip("torch")
# torch has no public way to see a call as its dispatcher does.
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LEFT_OUT = tomllib.loads((files("oracle.cases") / "left_out.toml").read_text("utf-8"))
NAMED = {name[5:] for each in catalogue_names().values() for name in each if name[:5] == "aten."}
CASES = 40


class Calls(TorchDispatchMode):
    """Notes each op's optional arguments, and those that got something else than the default."""

    def __init__(self):
        super().__init__()
        self.optional, self.varied = defaultdict(set), defaultdict(set)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name, declared = op.overloadpacket.__name__, op._schema.arguments
        passed = dict(zip((each.name for each in declared), args, strict=False)) | (kwargs or {})
        for each in (each for each in declared if each.has_default_value()):
            self.optional[name].add(each.name)
            if each.name in passed and repr(passed[each.name]) != repr(each.default_value):
                self.varied[name].add(each.name)
        return op(*args, **(kwargs or {}))


def unvaried(spec):
    """Of the ops that the spec is named for and calls, the arguments that no case sets."""
    space, rng, calls = Space(spec, "torch"), random.Random(0), Calls()
    fixed = {"precision": "float32", "dynamic": "static"}
    for _ in range(CASES):
        point = space.walk(lambda name, choices: fixed.get(name) or rng.choice(choices))
        if space.covers(point):
            case = build(space, point)
            inputs = {name: torch.tensor(array) for name, array in case.inputs(0).items()}
            # In inference mode an op arrives whole, and not as the ops that it is composed of.
            with torch.inference_mode(), calls:
                spec.call("torch").function(torch, case.p, **inputs)
    own = [op for op in calls.optional if f"aten.{op}" in catalogue_names()[spec.name]]
    return {name for op in own for name in calls.optional[op] - calls.varied[op]}


def test_an_argument_that_a_spec_never_sets_has_a_stated_reason():
    named = {name for name, each in catalogue_names().items() if "aten." in " ".join(each)}
    specs = [each.spec for each in built_in() if each.spec.torch and each.spec.name in named]
    found = {spec.name: unvaried(spec) - set(LEFT_OUT["everywhere"]) for spec in specs}
    stated = {name: set(reasons) for name, reasons in LEFT_OUT["arguments"].items()}
    assert {name: each for name, each in found.items() if each} == stated


def core_ops():
    names = {name[6:] for name in torch._C._dispatch_get_all_op_names() if name[:6] == "aten::"}
    overloads = (name.partition(".")[::2] for name in names)
    return {
        op
        for op, overload in overloads
        if torch.Tag.core in getattr(getattr(torch.ops.aten, op), overload or "default").tags
    }


def test_every_core_aten_op_has_a_spec_or_a_stated_reason():
    assert core_ops() - NAMED == set(LEFT_OUT["core_aten"])


def test_every_aten_name_is_an_op():
    for name in NAMED:
        assert callable(operator.attrgetter(name)(torch.ops.aten))


def test_an_overload_may_have_a_spec_of_its_own():
    firsts = [specs_of(f"aten.view.{x}", "torch", built_in())[0] for x in ("dtype", "default")]
    assert [each.spec.name for each in firsts] == ["view_dtype", "reshape"]
