"""What a Core ML file declares about its inputs: their names, ranges and layout, and images."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oracle.backends.sizes import how_to_choose, sizes_run
from oracle.route import Job

# A RangeDim needs an upper bound. It is this one, unless the sizes that are run come near it.
USUAL_MOST = 2**16
# The names that a MIL program takes: plain ones, but for its own words.
FREE_NAME = (
    r"(?!(any|bool|program|func|tensor|list|dict|tuple|true|false|string|state|(bf|fp|u?int)\d+)$)"
    r"[A-Za-z][A-Za-z0-9_]*"
)


def traced_ranges(job: Job) -> dict[str, tuple[int, int, int]]:
    """Each symbol's least, most and default size."""
    ranges = {}
    for place, feed in enumerate(job.feeds):
        for axis, symbol in feed.symbols.items():
            sizes = sizes_run(job, place, axis)
            ours = min(1, *sizes), max(USUAL_MOST, 2 * max(sizes))
            ranges[symbol] = (*job.ranges.get(symbol, ours), sizes[0])
    return ranges


def exported_ranges(job: Job) -> list[dict[int, tuple[int, int | None]]]:
    """For each feed, axis -> its least and most size. The most is None unless the user gave it."""
    return [
        {
            axis: job.ranges.get(symbol, (min(1, *sizes_run(job, place, axis)), None))
            for axis, symbol in feed.symbols.items()
        }
        for place, feed in enumerate(job.feeds)
    ]


def set_ranges(program: Any, asked: Sequence[dict[int, tuple[int, int | None]]]) -> None:
    """The converter copies a program's ranges, and torch.export starts each of them at 2."""
    names, ranges = program.graph_signature.user_inputs, program.range_constraints
    traced = [node.meta["val"] for node in program.graph.nodes if node.name in names]
    # A saved program has no range for a formula of sizes, and the converter needs one.
    for size in (x for tensor in traced for x in getattr(tensor, "shape", ())):
        if not isinstance(size, int) and size.node.expr.free_symbols:
            ranges.setdefault(size.node.expr, next(iter(ranges.values())).unknown_int())
    symbols = {str(symbol): symbol for symbol in ranges}
    for tensor, axes in zip(traced, asked, strict=False):
        for axis, (least, most) in axes.items():
            if (symbol := symbols.get(str(tensor.shape[axis]))) is not None:
                known = ranges[symbol]
                # A higher start is the model's own, but that of a sum only follows from its terms.
                lower = max(least, known.lower) if symbol.is_Symbol and known.lower > 2 else least
                upper = known.upper if most is None else min(most, known.upper)
                ranges[symbol] = type(known)(lower, upper)


def make_contiguous(program: Any) -> None:
    """The converter takes only contiguous inputs, so the file is fed contiguous copies."""
    for node in program.graph.nodes:
        if node.name in program.graph_signature.user_inputs:
            node.meta["val"] = node.meta["val"].contiguous()


def with_names(
    converted: Any, inputs: Sequence[str], outputs: Sequence[str], order: list[str] | None
) -> tuple[Any, list[str] | None]:
    """The model with the user's names, where they are free. `order` has TensorFlow's outputs."""
    import coremltools as ct

    spec = converted.get_spec()
    functions = spec.mlProgram.functions.values()
    ops = [x for f in functions for b in f.block_specializations.values() for x in b.operations]
    # coremltools renames nothing inside a block, and reads no custom op back.
    if not ops or any(op.blocks or op.type == "custom_layer" for op in ops):
        return converted, order
    fed, given = (
        [x.name for x in each] for each in (spec.description.input, spec.description.output)
    )
    taken = {*fed, *(each.name for op in ops for each in op.outputs)}
    pairs = [*zip(fed, inputs, strict=True)] if order is None and len(fed) == len(inputs) else []
    if len({*given}) == len(outputs) and {*(order or given)} == {*given}:
        pairs += zip(order or given, outputs, strict=True)
    new = {old: name for old, name in pairs if name not in taken and re.fullmatch(FREE_NAME, name)}
    if not new:
        return converted, order
    for old, name in new.items():
        ct.utils.rename_feature(spec, old, name)
    named = ct.models.MLModel(spec, weights_dir=converted.weights_dir, skip_model_load=True)
    return named, order and [new.get(each, each) for each in order]


def as_images(description: Any, feeds: dict[str, np.ndarray]) -> dict[str, Any]:
    """`predict` takes an image input only as a PIL image, and puts its channels in order itself."""
    fed: dict[str, Any] = dict(feeds)
    for each in description.input:
        if each.type.HasField("imageType"):
            from PIL import Image

            kind, planes = each.type.imageType, feeds[each.name]
            planes = planes.reshape(planes.shape[-3:])
            if kind.colorSpace == kind.GRAYSCALE_FLOAT16:
                pixels = planes[0].astype("float32")
            elif kind.colorSpace == kind.GRAYSCALE:
                pixels = planes[0].astype("uint8")
            else:
                rgb = planes[::-1] if kind.colorSpace == kind.BGR else planes
                pixels = rgb.transpose(1, 2, 0).astype("uint8")
            fed[each.name] = Image.fromarray(pixels)
    return fed


def limits(description: Any, fed_as: Sequence[str], job: Job) -> Iterator[str]:
    """`fed_as` has the file's name for each feed."""
    declared = {each.name: each.type.multiArrayType.shapeRange for each in description.input}
    for name, feed in zip(fed_as, job.feeds, strict=False):
        for axis, allowed in enumerate(declared[name].sizeRanges if name in declared else ()):
            least, most, symbol = allowed.lowerBound, allowed.upperBound, feed.symbols.get(axis)
            # A bound of -1 is none.
            sizes = f"from {least} to {most}" if most >= 0 else f"from {least} up"
            takes = f"the file takes sizes {sizes} on axis {axis} of {feed.name}"
            if symbol is not None and symbol not in job.ranges:
                yield f"{takes}: {how_to_choose(feed.name, axis)}"
            elif symbol is not None and job.ranges[symbol] != (least, most):
                yield f"{takes}, which is not the range that was given"
    if description.state:
        yield (
            f"the file keeps {', '.join(each.name for each in description.state)} in the state "
            "that predict is given: to start afresh, pass a new one from make_state()"
        )
