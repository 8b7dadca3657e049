"""Forms of common ops that torch allows and few models use, as its OpInfo samples show them."""

from typing import Any

from oracle import Params, Spec, Tensor
from oracle.cases.strategies import distinct

ERRORS = {
    **dict.fromkeys(("softmax", "log_softmax", "normalize", "attention"), "stable"),
    **dict.fromkeys(("avg_pool2d", "adaptive_avg_pool1d", "kept_size"), "average"),
    **dict.fromkeys(("conv2d", "einsum", "output_padding", "scatter_add"), "sum_of_products"),
}


def forms(*names: str, weight: tuple[int, ...] = ()) -> dict[str, Any]:
    """An input `x`, and for a convolution a weight of the shape `weight`."""

    def inputs(p: Params) -> dict[str, Tensor | None]:
        is_convolution = p.form in ("conv2d", "output_padding")
        # Among equal values, the index of the largest is unspecified.
        is_indexed = p.form == "max_pool2d_indices"
        return {
            "x": Tensor((p.batch, 2, 3, p.width), fill=distinct if is_indexed else None),
            "weight": Tensor(weight, weight=True) if is_convolution else None,
        }

    return {
        "params": {"batch": (1, 2, 3), "form": names, "width": range(2, 6)},
        "inputs": inputs,
        "error": lambda p: ERRORS.get(p.form, "exact"),
    }


def rank_zero_torch(torch: Any, p: Params, x: Any) -> Any:
    # It is taken from the input, since Core ML refuses every input of rank 0.
    one = x[0, 0, 0, 0]
    if p.form in ("cumsum", "sum", "amax", "argmax", "softmax", "log_softmax"):
        return getattr(one, p.form)(0)
    if p.form == "max":
        return tuple(one.max(0))
    if p.form == "topk":
        return tuple(one.topk(1))
    if p.form == "normalize":
        return torch.nn.functional.normalize(one, dim=0, eps=0.125)
    return getattr(one, p.form)(0, torch.tensor(0))


def unbatched_torch(torch: Any, p: Params, x: Any, weight: Any = None) -> Any:
    image = x[0]
    if p.form == "conv2d":
        return torch.nn.functional.conv2d(image, weight)
    if p.form == "adaptive_avg_pool1d":
        return torch.nn.functional.adaptive_avg_pool1d(image[0], 1)
    if p.form == "attention":
        # One query for all of the batch's keys and values.
        return torch.nn.functional.scaled_dot_product_attention(image.tanh(), x.tanh(), x)
    return getattr(torch.nn.functional, p.form)(image, 2)


def broadcast_form_torch(torch: Any, p: Params, x: Any) -> Any:
    if p.form == "einsum":
        return torch.einsum("...j,...j->...", x, x[0, 0])
    if p.form == "masked_fill":
        return x[0, 0, 0].masked_fill(x > 0, 2.0)
    if p.form == "clamp":
        return torch.clamp(x, min=torch.tensor([0], dtype=torch.int32))
    if p.form == "tile":
        return x[0, 0].tile((2, 1, 2))
    if p.form == "take_along_dim":
        return x[0].take_along_dim(torch.tensor([[[1, 0]]]), -1)
    return x[:, :1].broadcast_to(x.shape)


def rare_argument_torch(torch: Any, p: Params, x: Any, weight: Any = None) -> Any:
    if p.form == "flip_no_axes":
        return x.flip(())
    if p.form == "squeeze_no_axes":
        return x.squeeze(())
    if p.form == "cat_with_empty":
        return torch.cat([x.new_zeros(0), x], 1)
    if p.form == "kept_size":
        return torch.nn.functional.adaptive_avg_pool2d(x, (None, 1))
    if p.form == "max_pool2d_indices":
        return torch.nn.functional.max_pool2d(x, 2, return_indices=True)
    if p.form == "repeats_by_index":
        return x.repeat_interleave(torch.tensor([1, 2]), 1)
    if p.form == "output_padding":
        # It may reach the stride, if it is less than the dilation.
        return torch.nn.functional.conv_transpose2d(x, weight, output_padding=1, dilation=2)
    return x.scatter(-1, torch.zeros_like(x[..., :1], dtype=torch.int64), x, reduce="add")


rank_zero = Spec(
    "rank_zero",
    **forms(
        *("cumsum", "sum", "amax", "argmax", "max", "topk"),
        *("softmax", "log_softmax", "normalize", "gather", "index_select"),
    ),
    torch=rank_zero_torch,
)
unbatched = Spec(
    "unbatched",
    **forms(
        *("avg_pool2d", "max_pool2d", "adaptive_avg_pool1d", "conv2d", "attention"),
        weight=(3, 2, 2, 2),
    ),
    torch=unbatched_torch,
)
broadcast_form = Spec(
    "broadcast_form",
    **forms("masked_fill", "clamp", "einsum", "tile", "take_along_dim", "broadcast_to"),
    torch=broadcast_form_torch,
)
rare_argument = Spec(
    "rare_argument",
    **forms(
        *("flip_no_axes", "squeeze_no_axes", "cat_with_empty", "kept_size"),
        *("max_pool2d_indices", "repeats_by_index", "output_padding", "scatter_add"),
        weight=(2, 3, 2, 2),
    ),
    torch=rare_argument_torch,
)
