"""The op table is held to the frameworks' own lists of ops."""

import itertools

import onnx
import pytest
import torch

from oracle.judge.op_table import ARITHMETIC, arithmetic_of, plain_name

LISTED = set().union(*ARITHMETIC.values())


def core_aten():
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, op = name.partition("::")
        packet, _, overload = op.partition(".")
        if namespace == "aten" and "backward" not in op:
            found = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if torch.Tag.core in found.tags:
                yield found


def test_no_op_has_two_kinds_of_arithmetic():
    assert [a & b for a, b in itertools.combinations(ARITHMETIC.values(), 2) if a & b] == []


def test_it_has_every_op_of_core_aten_and_agrees_on_which_are_random():
    ops = [*core_aten()]
    assert len(ops) > 150 and {plain_name(str(op)) for op in ops} - LISTED == set()
    seeded = {str(op) for op in ops if torch.Tag.nondeterministic_seeded in op.tags}
    # Outside training, a dropout is the identity.
    seeded -= {"aten.native_dropout.default"}
    assert {str(op) for op in ops if arithmetic_of(str(op)) == "random"} == seeded


def test_it_has_every_op_of_onnx_and_agrees_on_which_are_random():
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.domain]
    assert {plain_name(each.name) for each in schemas} - LISTED == set()
    seeded = {each.name for each in schemas if "seed" in each.attributes} - {"Dropout"}
    assert {each.name for each in schemas if arithmetic_of(each.name) == "random"} == seeded


@pytest.mark.parametrize(
    ("op", "arithmetic"),
    [
        ("aten.index_copy_.default", "exact"),
        ("GatherBlockQuantized", "one rounding"),
        ("BatchMatMulV2", "weighted sum"),
        ("mine.my_op.default", "compound"),
    ],
)
def test_an_op_is_not_taken_for_one_with_a_similar_name(op, arithmetic):
    assert arithmetic_of(op) == arithmetic
