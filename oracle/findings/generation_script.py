"""The end of a generative model's `run.py`: its own call, with a cache, and greedy decoding."""

import ast
import pprint
from collections import defaultdict

from oracle.codegen import generation as helpers
from oracle.codegen.source import gather
from oracle.core.calling import Calling
from oracle.core.case import Case
from oracle.core.generation import Generation

OF_A_DECODER = '''def load():
    """The function takes input_ids, and perhaps attention_mask, position_ids and past_key_values.

    It returns the logits, and the past_key_values for the next call.
    """
    return decoder_of(load_step(), CACHE, COUNTS, MOST_HELD)


def generate(model, input_ids, attention_mask=None, *, max_new_tokens=32, ends=ENDS):
    """The likeliest new tokens of each row, up to one of `ends`. Pad a batch on the left."""
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
    return greedy(model, inputs, "input_ids", max_new_tokens, ends)
'''
OF_TWO_PARTS = '''def load():
    """The function takes the encoder's inputs, decoder_input_ids, and perhaps past_key_values.

    It returns the logits, and the past_key_values for the next call.
    """
    folder = os.path.dirname(os.path.abspath(__file__))
    parts = [runpy.run_path(f"{folder}/{each}/run.py") for each in ("encoder", "decoder")]
    names = parts[0]["CALL"]["parameters"]
    return encoder_decoder_of(*(each["load"]() for each in parts), CACHE, names)


def generate(model, *, decoder_input_ids=None, max_new_tokens=32, ends=ENDS, **inputs):
    """The likeliest new tokens of each row, up to one of `ends`. `inputs` are the encoder's."""
    if decoder_input_ids is None:
        decoder_input_ids = np.full((len(next(iter(inputs.values()))), 1), START)
    inputs["decoder_input_ids"] = decoder_input_ids
    return greedy(model, inputs, "decoder_input_ids", max_new_tokens, ends)
'''
HEAD = '''"""Run the encoder and the decoder beside this file as one model. This needs no oracle."""
import os
import runpy
'''


def of_a_decoder(script: str, calling: Calling, case: Case, generation: Generation) -> str:
    """`script` is the `run.py` of one step."""
    start = script.replace("def load():", "def load_step():")
    constants: dict[str, object] = {"CACHE": _shapes(calling, case), "ENDS": generation.ends}
    constants |= {"COUNTS": generation.counts, "MOST_HELD": generation.most_held}
    return _text(start, OF_A_DECODER, constants)


def of_two_parts(calling: Calling, case: Case, generation: Generation) -> str:
    """`calling` and `case` are the decoder's."""
    constants = {
        "CACHE": _shapes(calling, case),
        "ENDS": generation.ends,
        "START": int(generation.prompt["decoder_input_ids"][0, 0]),
    }
    return _text(HEAD, OF_TWO_PARTS, constants)


def _shapes(calling: Calling, case: Case) -> list[dict[str, list[int]]]:
    layers: dict[object, dict[str, list[int]]] = defaultdict(dict)
    for name, path in calling.paths.items():
        if path[0] == "past_key_values" and "encoder" not in path:
            shape = [*case.runs[0][name].shape[1:]]
            if path[-1] in ("key", "value"):
                shape[1] = 0
            layers[path[1]][str(path[-1])] = shape
    (count,) = [length for path, length in calling.lengths if path == ["past_key_values"]]
    return [layers[place] for place in range(count)]


def _text(start: str, functions: str, constants: dict[str, object]) -> str:
    needed: dict[str, str] = {}
    scope = {name: each for name, each in vars(helpers).items() if name != "__file__"}
    for definition in ast.parse(functions).body:
        gather(definition, scope, needed)
    imports = [x for x in needed.values() if x.startswith(("import ", "from "))]
    parts = [each for each in needed.values() if each not in imports]
    lines = [
        f"{name} = {pprint.pformat(x, width=100, compact=True)}" for name, x in constants.items()
    ]
    new = [each for each in imports if each not in start.splitlines()]
    return "\n\n\n".join(["\n".join([start.rstrip(), *new]), *parts, "\n".join(lines), functions])
