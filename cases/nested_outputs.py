"""A model that returns `List[Dict[str, Tensor]]`, from integer inputs and a Python scalar."""

from typing import Any

from oracle import Call, Params, Spec, Tensor


def detections(framework: Any, p: Params, x: Any, y: Any) -> list[dict[str, Any]]:
    # Every leaf has the same shape, so only its values tell it from the others. The keys are
    # not in sorted order, where torch's and TensorFlow's flattening would agree.
    found = []
    for _ in range(p.entries):
        x = x + y
        found.append({"scores": x * p.scalar, "labels": x})
    return found


nested_outputs = Spec(
    "nested_outputs",
    params={
        "batch": (1, 2, 3),
        "entries": (1, 2),
        "dtype": ("int64", "int32"),
        "scalar": (2, -3, 0.5),
        "length": range(1, 5),
    },
    inputs=lambda p: {name: Tensor((p.batch, p.length), p.dtype) for name in ("x", "y")},
    # Twelve outputs: sorted as text, "output_10" comes before "output_2".
    examples=[{"entries": 6, "length": 4}],
    torch=detections,
    # TensorFlow does not promote an integer tensor to a float.
    tf=Call(detections, only=lambda p: isinstance(p.scalar, int)),
    error="sum_of_products",
)
