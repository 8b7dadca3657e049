"""SAME padding with a stride, which depends on the size of the input."""


def paddings_before(span: int, stride: int, is_lower: bool = False) -> list[tuple[int, int]]:
    """Each padding, from the least, with the largest `(size - 1) % stride` that needs as much.

    `span` is the kernel's extent, with its dilation.

    With `span - 1` elements of padding in all, the output has the right size whatever comes first.
    So only the place of the input within the padded tensor is dynamic, and no shape is.
    """
    return sorted({(max(span - 1 - r, 0) + is_lower) // 2: r for r in range(stride)}.items())
