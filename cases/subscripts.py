"""Reading and assigning through Python's subscripts: `x[:, 1:3]`, `x[mask] = y`, `x[i] += y`."""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .fills import unique_indices

# Of an input of (batch, 4, width). `index` holds two integers, and the other names are masks.
BASIC = ("0", ":, -1", ":, 1:3", ":, ::2", "..., 1:", "-1, :-1, 0", ":", "None, ..., 0")
INDEXED = (":, index", "..., index", "0, index", ":, index, index")
MASKED = ("mask", "rows", "rows, 1", ":, columns")


def key(subscript: str, tensor: Any = None) -> tuple[Any, ...]:
    """What Python makes of `subscript`, with `tensor` for the name in it."""

    def part(text: str) -> Any:
        if text in ("...", "None"):
            return ... if text == "..." else None
        if ":" in text:
            return slice(*(int(each) if each else None for each in text.split(":")))
        return tensor if text.isalpha() else int(text)

    return tuple(map(part, subscript.split(", ")))


def indexed_by(p: Params) -> str:
    return "mask" if p.subscript in MASKED else "index" if p.subscript in INDEXED else "constants"


def subscripted(p: Params) -> dict[str, Tensor | None]:
    x, selector = Tensor((p.batch, 4, p.width), p.dtype), None
    if p.subscript in INDEXED:
        selector = Tensor((2,), "int64", weight=True, fill=unique_indices(3, p.negative))
    elif p.subscript in MASKED:
        sizes = {"mask": x.shape, ":, columns": (4,)}.get(p.subscript, (p.batch,))
        selector = Tensor(sizes, "bool", weight=True)
    return {"x": x, "selector": selector}


def assigned(p: Params) -> dict[str, Tensor | None]:
    inputs = subscripted(p)
    others = {"broadcast": Tensor((1,), p.dtype, weight=True), "same subscript": inputs["x"]}
    return inputs | {"other": others.get(p.value)}


def setitem_torch(torch: Any, p: Params, x: Any, selector: Any = None, other: Any = None) -> Any:
    y, at = x.clone(), key(p.subscript, selector)
    value = 3 if p.value == "scalar" else other if p.value == "broadcast" else other[at]
    if p.operator == "=":
        y[at] = value
    elif p.operator == "+=":
        y[at] += value
    else:
        y[at] *= value
    return y


def fields(**options: Any) -> dict[str, Any]:
    params = {
        "batch": (1, 2, 3),
        "subscript": (*BASIC, *INDEXED, *MASKED),
        "negative": lambda p: (False, True) if p.subscript in INDEXED else (False,),
        **options,
        "dtype": ("float", "int64"),
        "width": range(3, 7),
    }
    return {"params": params, "dynamic": ("width",), "traits": {"indexed_by": indexed_by}}


getitem = Spec(
    "getitem",
    **fields(),
    inputs=subscripted,
    torch=lambda torch, p, x, selector=None: x[key(p.subscript, selector)],
    tf=Call(
        lambda tf, p, x, selector=None: x[selector if p.subscript in MASKED else key(p.subscript)],
        only=lambda p: p.subscript in (*BASIC, "mask", "rows"),
    ),
    error="exact",
)

setitem = Spec(
    "setitem",
    **fields(operator=("=", "+=", "*="), value=("scalar", "broadcast", "same subscript")),
    inputs=assigned,
    torch=setitem_torch,
    error=lambda p: "exact" if p.operator == "=" else "formula",
)
