"""A served decoder as a source model: its sequences, its names in a file, and its export."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import torch

from oracle.core.calling import steps_of
from oracle.core.case import Case
from oracle.core.model import Arrays, Dynamic, InputPlan
from oracle.frameworks.decoders.modules import Decoder, ZerosWhereNoKeyIsSeen
from oracle.frameworks.decoders.session import Session
from oracle.frameworks.signature import Arguments, Signature
from oracle.frameworks.source_model import Step
from oracle.frameworks.torch_live import LiveModule

# The calls in a sequence, unless the user says. Each has its own cache, so a few show any fault.
STEPS = 4
# The settings that hold a length at which a model starts to compute in another way, or ends.
LENGTHS = ("sliding_window", "attention_chunk_size", "window_size", "index_topk")
ENDS = ("max_position_embeddings", "max_target_positions")
# The most elements of a cache that is run, and the longest window that a prompt is run across.
LARGEST_CACHE, LONGEST_PROMPT = 2**25, 64


class LivePart(LiveModule):
    """An encoder or a decoder, whose cache has the usual names in a file."""

    def export(self, inputs: Arrays, dynamic: Sequence[Dynamic]) -> Any:
        program = super().export(inputs, dynamic)
        # An encoder's call runs the whole decoder, and keeps little of it.
        program.graph.eliminate_dead_code(_has_an_effect)
        program.graph_module.recompile()
        return program

    def annotate(self, case: Case, paths: Sequence[str]) -> None:
        places = [*self._signature.calling.paths.values(), *map(steps_of, paths)]
        names = ["_".join(map(str, each)) for each in places[len(case.runs[0]) :]]
        case.output_names = names
        for name, steps in zip([*case.runs[0], *names], places, strict=True):
            if steps[1:]:
                case.onnx_names[name] = ".".join(map(str, steps))


class LiveDecoder(LivePart):
    takes_any_values = False
    example_label = "step 2 of a sequence, with several new tokens"
    # A trace would hold the length of the cache.
    can_be_traced = False

    def __init__(
        self,
        module: Any,
        signature: Signature,
        input_plan: InputPlan,
        start: Callable[[int], Session],
        prompt: Any,
    ) -> None:
        """`start` gives a new session for a batch of 1 or 2. `prompt` is one row of tokens."""
        super().__init__(module, signature, input_plan)
        self._start, self._prompt = start, prompt

    def export(self, inputs: Arrays, dynamic: Sequence[Dynamic]) -> Any:
        with ZerosWhereNoKeyIsSeen() if self._plan.ships else nullcontext():
            return super().export(inputs, dynamic)

    def annotate(self, case: Case, paths: Sequence[str]) -> None:
        super().annotate(case, paths)
        if self._plan.converted and isinstance(self.module, Decoder):
            case.padded = {
                path: 1 if steps_of(path) == ["logits"] else 2
                for path in paths
                if steps_of(path)[-1] in ("logits", "key", "value")
            }

    def steps(self, count: int) -> Iterator[Step]:
        for name, sessions in self._sequences(count or STEPS):
            # A table of positions may end here.
            with suppress(IndexError, RuntimeError, ValueError):
                for number, session in enumerate(sessions, 1):
                    inputs = Signature(Arguments((), session.arguments)).inputs
                    if self._is_in_range(inputs):
                        yield Step(inputs, self.run(inputs), number, sequence=name)

    def _sequences(self, count: int) -> Iterator[tuple[str, Iterator[Session]]]:
        first = self._start(1).feed(self._prompt)
        yield "a sequence from an empty cache", _decoding(first, count)
        yield "a padded batch", self._padded()
        config = self.module.model.config.get_text_config(decoder=True)
        for length in sorted(_lengths_in(config.to_dict(), LENGTHS)):
            if first.elements_per_token * length <= LARGEST_CACHE:
                yield f"a sequence across position {length}", self._across(first, length)
        for end in sorted(_lengths_in({x: getattr(config, x, 0) for x in ENDS}, ENDS)):
            if first.length < end - 2 and first.elements_per_token * end <= LARGEST_CACHE // 2:
                yield (
                    f"a sequence up to position {end}",
                    _decoding(first.grown(end - 2).decode(), 2),
                )

    def _padded(self) -> Iterator[Session]:
        """A prompt that is padded on the left, a token, and a second turn that is padded too."""
        tokens = torch.cat([self._prompt, self._prompt.flip(1)]).repeat(1, 3)[:, :7]
        mask = torch.ones_like(tokens)
        if isinstance(self.module, Decoder):
            mask[1, :3] = 0
        yield (session := self._start(2).feed(tokens, mask))
        yield (session := session.decode())
        yield session.feed(tokens[:, 2:5], mask[:, 2:5])

    def _across(self, first: Session, length: int) -> Iterator[Session]:
        """Token by token across the length, then several at once, and then a whole prompt."""
        before = first.grown(max(length - 2, 1))
        yield from _decoding(before.decode(), 4)
        tokens = self._prompt.repeat(1, LONGEST_PROMPT + 4)
        yield before.feed(tokens[:, :5])
        if length <= LONGEST_PROMPT:
            yield self._start(1).feed(tokens[:, : length + 3])

    def _is_in_range(self, inputs: Arrays) -> bool:
        return all(
            each.sizes[0] <= inputs[each.input].shape[each.axis] <= each.sizes[1]
            for each in self._plan.dynamic
            if each.sizes and each.input
        )


def _has_an_effect(node: Any) -> bool:
    return bool(node.is_impure()) and "_assert_tensor_metadata" not in str(node.target)


def _decoding(session: Session, count: int) -> Iterator[Session]:
    yield session
    for _ in range(count - 1):
        yield (session := session.decode())


def _lengths_in(settings: dict[str, Any], names: Sequence[str]) -> set[int]:
    """With that beyond which a rotary embedding is scaled."""
    found = {settings.get(name) for name in (*names, "original_max_position_embeddings")}
    found = {each for each in found if isinstance(each, int) and each > 2}
    inner = (each for each in settings.values() if isinstance(each, dict))
    return found.union(*(_lengths_in(each, ()) for each in inner))  # type: ignore[return-value]
