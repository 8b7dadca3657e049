"""A generative model ships with its cache, and a file with a cache is held to its source."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from oracle.findings import generation_script

pytest.importorskip("transformers")
import generative_models

pytestmark = pytest.mark.filterwarnings("ignore")
ROUTE = Path("ship/torch.onnx.ort")


def shipped():
    script = runpy.run_path(str(ROUTE / "run.py"))
    return script["load"](), script["generate"]


def test_a_decoder_ships_with_its_cache_and_generates_as_its_source(check):
    source = generative_models.windowed("tiny.lm")
    assert check("tiny.lm", "-o=ship", backends="ort", command="fix") == 0
    assert "across position 10" in check.out and "their 32 tokens are the same" in check.out
    graph = onnx.load(ROUTE / "model.onnx").graph
    cache = [f"{layer}.{kind}" for layer in range(2) for kind in ("key", "value")]
    inputs = ["input_ids", "attention_mask", "position_ids"]
    assert [x.name for x in graph.input] == [*inputs, *(f"past_key_values.{x}" for x in cache)]
    assert [x.name for x in graph.output] == ["logits", *(f"present.{x}" for x in cache)]

    model, generate = shipped()
    ids, mask = torch.tensor([[0, 0, 7, 9], [5, 4, 3, 2]]), torch.tensor([[0, 0, 1, 1], [1] * 4])
    right = source.generate(ids, attention_mask=mask, max_new_tokens=20, do_sample=False)
    np.testing.assert_array_equal(generate(model, ids, mask, max_new_tokens=20), right[:, 4:])

    # With no mask, the cache itself knows how many tokens it has seen.
    past = model(right[1:, :-1])["past_key_values"]
    assert [each["key"].shape[2] for each in past] == [generative_models.WINDOW - 1, 23]
    logits = model(right[1:, -1:], past_key_values=past)["logits"]
    np.testing.assert_allclose(logits, source(right[1:]).logits[:, -1:].detach(), atol=1e-4)


def test_a_speech_model_generates_from_its_features(check):
    generative_models.whisper("tiny.whisper")
    assert check("tiny.whisper", "-o=ship", backends="ort", command="fix") == 0
    assert "their 32 tokens are the same" in check.out


def test_an_encoder_decoder_ships_as_two_files_with_one_script(check):
    source = generative_models.t5("tiny.t5")
    assert check("tiny.t5", "-o=ship", backends="ort", command="fix") == 0
    assert all((ROUTE / part / "model.onnx").exists() for part in ("encoder", "decoder"))
    model, generate = shipped()
    ids, mask = torch.tensor([[7, 9, 1, 0], [5, 4, 3, 1]]), torch.tensor([[1, 1, 1, 0], [1] * 4])
    tokens = generate(model, input_ids=ids, attention_mask=mask, max_new_tokens=9, ends=[])
    fed = torch.tensor(np.pad(tokens, [(0, 0), (1, 0)]))
    right = source(ids, mask, decoder_input_ids=fed).logits.detach()
    np.testing.assert_array_equal(tokens, right.argmax(-1)[:, :-1])
    result = model(ids, mask, decoder_input_ids=fed)
    np.testing.assert_allclose(result["logits"], right, atol=1e-4)
    past = {"past_key_values": result["past_key_values"], "decoder_attention_mask": fed}
    with pytest.raises(TypeError, match="the files take only"):
        model(ids, mask, decoder_input_ids=fed, **past)


def test_a_script_that_generates_another_text_does_not_ship(check, monkeypatch):
    def with_a_frozen_position(*arguments):
        return right(*arguments).replace("np.cumsum(", "0 * np.cumsum(")

    right = generation_script.of_a_decoder
    monkeypatch.setattr(generation_script, "of_a_decoder", with_a_frozen_position)
    generative_models.opt("tiny.lm")
    assert check("tiny.lm", "-o=ship", backends="ort", command="fix") == 1
    assert "run.py's greedy text parts from the source's at token" in check.out
    assert (ROUTE / "UNVERIFIED").exists() and not (ROUTE / "model.onnx").exists()


def test_a_padded_row_gets_the_positions_that_the_source_would_take(check):
    source = generative_models.opt("tiny.lm")
    assert check("tiny.lm", "-o=ship", backends="ort", command="fix") == 0
    ids, mask = torch.tensor([[1, 1, 7, 9, 4]]), torch.tensor([[0, 0, 1, 1, 1]])
    right, got = source(ids, mask).logits.detach(), shipped()[0](ids, mask)["logits"]
    np.testing.assert_allclose(got[:, 2:], right[:, 2:], atol=1e-4)
