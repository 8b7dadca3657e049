"""A model that remembers something between calls, and a live model that the user goes on using."""

import pytest
import torch
from checking import MODELS
from slipping_models import Remembers, streams

from oracle import assert_equivalent

pytestmark = pytest.mark.filterwarnings("ignore")
SLIPPING = MODELS.with_name("slipping_models.py")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("streams", "keeps state in last"),
        ("caches", "keeps state in keys"),
        ("writes_to_an_input", "writes to its input input0"),
        ("smooths", "writes to `last`"),
        ("lists", "writes to `seen`"),
        ("holds_its_peak", "peak, and a file of this route has none"),
        ("counts", "writes to `calls`"),
        ("counts_in_a_closure", "writes to `frames`"),
        ("lists_in_a_global", "writes to `FRAMES`"),
    ],
)
def test_state_that_a_file_loses_is_not_verified(check, model, words):
    assert check(f"{SLIPPING}:{model}", backends="ort") == 1
    assert "NOT VERIFIED" in check.out and words in check.out


def test_the_state_of_a_saved_program_is_found(check):
    model, x = streams()
    program = torch.export.export(model, (x,))
    for name, each in (("plain", program), ("functional", program.run_decompositions({}))):
        torch.export.save(each, f"{name}.pt2")
        assert check(f"{name}.pt2", backends="ort,executorch") == 1
        on_ort, on_executorch = check.out.split("torch.executorch,")
        assert "keeps state in last" in on_ort and ": equivalent" in on_executorch


@pytest.mark.parametrize("model", ["streams", "caches"])
def test_a_runtime_that_keeps_state_is_checked_over_several_calls(check, model):
    assert check(f"{SLIPPING}:{model}", backends="executorch") == 0
    assert "a sequence of " in check.out


def test_a_record_that_only_a_similar_call_acts_on_is_state(warm):
    class SkipsFrames(torch.nn.Module):
        frame = result = None

        def forward(self, x):
            if self.frame is None or not 0 < (x - self.frame).abs().mean() < 1e-3:
                self.frame, self.result = x.clone(), x.tanh()
            return self.result

    with pytest.raises(AssertionError, match="writes to `frame`"):
        assert_equivalent(SkipsFrames(), torch.randn(8), backends="ort")


@pytest.mark.parametrize("how", ["caches", "records"])
def test_what_no_later_call_can_see_is_no_state_and_is_put_back(warm, how):
    model = Remembers(how).eval()
    assert_equivalent(model, torch.randn(2, 3), backends="ort", routes="all")
    assert model.last is None


def test_a_live_module_is_left_as_it_was(warm):
    class Changes(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = torch.nn.Embedding(5, 2, max_norm=0.1)
            self.log, self.inner = {"calls": []}, torch.nn.Identity()

        def forward(self, ids):
            self.log["calls"].append(ids)
            self.latest = ids
            return self.embed(ids)

    model = Changes()
    weight, names = model.embed.weight.detach().clone(), {*vars(model)}
    with pytest.raises((AssertionError, ValueError)):
        assert_equivalent(model, torch.tensor([1, 2]), backends="ort", routes="all", budget=0)
    assert torch.equal(model.embed.weight, weight) and model.log == {"calls": []}
    assert {*vars(model)} == names and model.inner.training


def test_a_table_that_makes_its_values_is_left_as_it_was(warm):
    class Makes(dict):
        def __iter__(self):
            return iter(self.keys())

        def __getitem__(self, name):
            return super().__getitem__(name)()

    activations = Makes(relu=torch.nn.ReLU)

    class Model(torch.nn.Module):
        def forward(self, x):
            return activations["relu"](x)

    assert_equivalent(Model(), torch.randn(3), backends="ort")
    assert [*activations.values()] == [torch.nn.ReLU]
