"""Choose the part of a generative model that is meant, with an example of its call."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from oracle.core.generation import DECODER, ENCODER, TOKENS, Generation
from oracle.core.model import Dynamic, InputPlan
from oracle.errors import UsageError
from oracle.frameworks.decoders.live import LiveDecoder, LivePart
from oracle.frameworks.decoders.modules import AttendingDecoder, Decoder, Encoder
from oracle.frameworks.decoders.session import Session
from oracle.frameworks.signature import Arguments, Signature
from oracle.frameworks.torch_live import upcast
from oracle.judge.compare import compare
from oracle.judge.exceptions import summary
from oracle.judge.model_bound import expect_roughly

# The example's tokens in the cache and new ones, and the encoder's positions. All differ.
CACHED, NEW, ENCODED = 5, 3, 11
NO_CACHE = "the file has no cache, since the model's own cannot be passed as tensors ({})"
ZEROS = (
    "the export writes out that attention gives zeros for a query that sees no key, as a padded "
    "one does, since converters lose that"
)
# The settings with which the library's own `generate` chooses other tokens than the likeliest.
CHOOSING = (
    *("do_sample", "num_beams", "repetition_penalty", "no_repeat_ngram_size", "min_length"),
    *("forced_bos_token_id", "forced_eos_token_id", "suppress_tokens", "bad_words_ids"),
)
UNREAD = "the outputs at padded positions need only be finite, since nothing reads them"


class Serving(NamedTuple):
    module: Any
    example: dict[str, Any]
    plan: InputPlan
    # In place of `LiveModule`.
    live: Callable[..., Any]
    # Its name if the model has several parts, and those that follow it.
    part: str
    later_parts: list[str]
    notes: list[str]
    generation: Generation | None = None


def is_generative(model: Any, inputs: dict[str, Any], plan: InputPlan) -> bool:
    """Whether it is to be checked as it is served. The user's own inputs are for a single call."""
    theirs = plan.converted.inputs if plan.converted else ["past_key_values"]
    has_cache = any(name.startswith("past_key_values") for name in theirs)
    takes_them = model.config.is_encoder_decoder or "input_ids" in inputs
    return model.can_generate() and takes_them and has_cache and not plan.inputs


def serving(
    model: Any, inputs: dict[str, Any], usual: list[Dynamic], plan: InputPlan
) -> Serving | str:
    """A note in its place, if the model's cache is of a kind that cannot be served."""
    original, model = model, upcast(model)
    try:
        with torch.no_grad():
            if model.config.is_encoder_decoder:
                made = _of_two_parts(model, inputs, usual, plan)
            else:
                made = _of_a_decoder(model, inputs, plan)
    except UsageError:
        raise
    except Exception as error:
        note = NO_CACHE.format(summary(error)[:200])
        if plan.converted:
            raise UsageError(f"--against: {note.partition('since ')[2]}") from None
        return note
    settings = model.generation_config.to_diff_dict() if made.generation else {}
    if ignored := [name for name in CHOOSING if settings.get(name)]:
        made.notes.append(f"`generate` in run.py is plainly greedy, with no {', '.join(ignored)}")
    if model is not original:
        from oracle.frameworks.live import UPCAST

        made.notes.append(UPCAST)
    return made


def _of_a_decoder(model: Any, inputs: dict[str, Any], plan: InputPlan) -> Serving:
    takes_positions = not plan.converted or "position_ids" in plan.converted.inputs
    module, prompt = Decoder(model, takes_positions), inputs["input_ids"][:1, :-2]

    def start(batch: int) -> Session:
        return Session(module, {"takes_positions": takes_positions})

    first = start(1).feed(prompt)
    whole = torch.cat([prompt, first.logits[:, -1:].argmax(-1)], 1)
    _require_the_same(model(input_ids=whole).logits[:, -1], first.decode().logits[:, -1])
    generation = _greedy(first, {"input_ids": prompt}, model, plan)
    if generation:
        generation.counts = _counted_positions(module, prompt)
        generation.most_held = max(module.windows) - 1 if all(module.windows or [0]) else None
    made = _decoder(start, start(2), prompt, plan, generation)
    made.notes.extend([UNREAD] if plan.converted else [ZEROS] if plan.ships else [])
    return made


def _of_two_parts(
    model: Any, inputs: dict[str, Any], usual: list[Dynamic], plan: InputPlan
) -> Serving:
    encoder = Encoder(model)
    own = {name: each for name, each in inputs.items() if not name.startswith("decoder_")}
    # A session may have a batch of 2.
    pair = {name: torch.cat([each, each.flip(-1)])[:2] for name, each in own.items()}
    encoded = encoder(**pair)
    module = AttendingDecoder(model, encoded["last_hidden_state"].shape[-1])
    mask = own.get("attention_mask") if "input_ids" in own else None

    def start(batch: int, length: int | None = None) -> Session:
        present = [
            {"encoder": {n: x[:batch, :, :length].contiguous() for n, x in each["encoder"].items()}}
            for each in encoded["present"]
        ]
        masks = {} if mask is None else {"encoder_attention_mask": mask[:batch, :length]}
        return Session(module, {"present": present, **masks})

    settings = model.generation_config
    token = next(
        x for x in (settings.decoder_start_token_id, settings.bos_token_id, 0) if x is not None
    )
    prompt, single = torch.tensor([[token]]), {name: each[:1] for name, each in own.items()}
    first = start(1).feed(prompt)
    whole = torch.cat([prompt, first.logits[:, -1:].argmax(-1)], 1)
    right = model(**single, decoder_input_ids=whole).logits[:, -1]
    _require_the_same(right, first.decode().logits[:, -1])
    if plan.part != DECODER and not plan.converted:
        axes = [each for each in (*usual, *plan.dynamic) if each.input in ("", *own)]
        return Serving(encoder, own, replace(plan, dynamic=axes), LivePart, ENCODER, [DECODER], [])
    generation = _greedy(first, single | {"decoder_input_ids": prompt}, model, plan)
    # The user's axes are the encoder's.
    plan = replace(
        plan, dynamic=[each for each in plan.dynamic if each.axis == 0 and not each.input]
    )
    made = _decoder(start, start(2, ENCODED), whole, plan, generation)
    return made._replace(part=DECODER)


def _decoder(
    start: Callable[[int], Session],
    session: Session,
    prompt: Any,
    plan: InputPlan,
    generation: Generation | None,
) -> Serving:
    """`session` is a new one with a batch of 2, for the example."""
    tokens = torch.cat([prompt, prompt.flip(1)]).repeat(1, CACHED + NEW)
    example = (
        session.feed(tokens[:, :CACHED]).feed(tokens[:, CACHED:][:, :NEW].contiguous()).arguments
    )
    names = [*Signature(Arguments((), example)).inputs]
    own = [name for name in names if not name.startswith("past_key_values")]
    axes = [Dynamic(name, 0) for name in names] + [Dynamic(name, 1) for name in own]
    axes += [Dynamic(name, 2) for name in names if re.search("_(key|value)$", name)]
    for each in plan.dynamic:
        # An axis of every input is not one of the cache's, whose second counts heads.
        axes += [replace(each, input=name) for name in ([each.input] if each.input else own)]
    live = functools.partial(LiveDecoder, start=start, prompt=prompt)
    return Serving(
        session.module, example, replace(plan, dynamic=axes), live, "", [], [], generation
    )


def _counted_positions(module: Decoder, prompt: Any) -> str:
    """As `Generation.counts`."""
    mask = (torch.arange(prompt.shape[1]) >= 2).long()[None]
    own = module(prompt, mask)["logits"][:, 2:].numpy()
    choices = {"all": torch.arange(mask.shape[1])[None], "unpadded": (mask.cumsum(1) - 1).clamp(0)}
    for name, positions in choices.items():
        if np.array_equal(module(prompt, mask, positions)["logits"][:, 2:].numpy(), own):
            return name
    return ""


def _require_the_same(right: Any, served: Any) -> None:
    """The model on a whole sequence, with no cache, is what a step must give."""
    if compare([expect_roughly("", right.numpy())], [served.numpy()], {}).failed:
        raise ValueError("its next logits from that cache are not those of the whole sequence")


def _greedy(
    first: Session, inputs: dict[str, Any], model: Any, plan: InputPlan
) -> Generation | None:
    if not plan.ships:
        return None
    session, steps = first, list[Any]()
    while len(steps) < TOKENS:
        steps.append(session.logits[0, -1])
        try:
            session = session.decode()
        except (IndexError, RuntimeError):
            # A table of positions has ended.
            break
    logits, ends = torch.stack(steps).float(), model.generation_config.eos_token_id
    return Generation(
        {name: each.numpy() for name, each in inputs.items()},
        [ends] if isinstance(ends, int) else [*(ends or ())],
        logits.argmax(1).tolist(),
        (logits.amax(1, keepdim=True) - logits).numpy(),
    )
