"""The ops that a generated graph may call. A graph is stored data, so it can call nothing else."""

import ast

# Each line has siblings, which take the same arguments. A name that starts with a dot is a method.
_SIBLINGS = (
    "torch.add torch.sub torch.mul torch.div torch.maximum torch.minimum",
    "torch.pow torch.floor_divide torch.remainder torch.fmod",
    "torch.lt torch.le torch.gt torch.ge torch.eq torch.ne",
    "torch.bitwise_and torch.bitwise_or torch.bitwise_xor",
    "torch.logical_and torch.logical_or torch.logical_xor",
    "torch.logical_not torch.bitwise_not",
    "F.relu F.relu6 F.gelu F.silu F.mish F.hardswish F.hardsigmoid F.selu torch.sigmoid torch.tanh",
    "F.leaky_relu F.elu F.celu F.softplus F.hardshrink F.softshrink",
    "F.softsign F.logsigmoid F.tanhshrink torch.erf torch.sin torch.cos torch.atan",
    "torch.neg torch.abs torch.sign torch.square torch.clone",
    "torch.exp torch.expm1 torch.log torch.log1p torch.sqrt torch.rsqrt torch.reciprocal",
    "torch.floor torch.ceil torch.round torch.trunc",
    "torch.clamp F.hardtanh",
    "torch.clamp_min torch.clamp_max",
    "torch.sum torch.mean torch.amax torch.amin torch.prod torch.logsumexp",
    "torch.var torch.std",
    "torch.any torch.all",
    "torch.argmax torch.argmin",
    "F.softmax F.log_softmax torch.cumsum",
    "torch.matmul F.linear",
    "torch.addmm torch.baddbmm torch.addcmul",
    "F.conv1d F.conv_transpose1d",
    "F.conv2d F.conv_transpose2d",
    "F.conv3d F.conv_transpose3d",
    "F.max_pool1d F.avg_pool1d",
    "F.max_pool2d F.avg_pool2d",
    "F.max_pool3d F.avg_pool3d",
    "F.adaptive_avg_pool2d F.adaptive_max_pool2d",
    "F.layer_norm F.rms_norm",
    "F.pixel_shuffle F.pixel_unshuffle",
    ".reshape .view .expand .repeat",
    "torch.squeeze torch.unsqueeze torch.flatten",
    "torch.transpose torch.movedim",
    "torch.cat torch.stack",
    "torch.split torch.chunk",
    "torch.tril torch.triu",
    "torch.zeros_like torch.ones_like",
)
_OTHERS = """
    .contiguous .masked_fill .permute .to F.batch_norm F.dropout F.embedding F.glu F.group_norm
    F.instance_norm F.interpolate F.normalize F.one_hot F.pad F.prelu F.scaled_dot_product_attention
    torch.arange torch.bmm torch.einsum torch.flip torch.full_like torch.gather torch.index_select
    torch.narrow torch.repeat_interleave torch.roll torch.scatter_add torch.slice_scatter
    torch.tensor torch.topk torch.unbind torch.unflatten torch.where
"""
# The op of `x[...]`.
SUBSCRIPT = "getitem"
# An op -> the text before its name.
OWNERS = {
    name.rpartition(".")[2]: name.rpartition(".")[0]
    for name in " ".join([*_SIBLINGS, _OTHERS]).split()
}
FAMILIES = [[name.rpartition(".")[2] for name in line.split()] for line in _SIBLINGS]

OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("sub", "-"),
    ast.Mult: ("mul", "*"),
    ast.Div: ("div", "/"),
    ast.FloorDiv: ("floor_divide", "//"),
    ast.Mod: ("remainder", "%"),
    ast.Pow: ("pow", "**"),
    ast.MatMult: ("matmul", "@"),
    ast.BitAnd: ("bitwise_and", "&"),
    ast.BitOr: ("bitwise_or", "|"),
    ast.BitXor: ("bitwise_xor", "^"),
    ast.Lt: ("lt", "<"),
    ast.LtE: ("le", "<="),
    ast.Gt: ("gt", ">"),
    ast.GtE: ("ge", ">="),
    ast.Eq: ("eq", "=="),
    ast.NotEq: ("ne", "!="),
}
SIGNS = dict(OPERATORS.values())
PREFIXES: dict[type, str] = {ast.USub: "neg", ast.Invert: "bitwise_not"}

DTYPES = ("float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool")
# What a graph may read of `torch`, besides its ops.
CONSTANTS = (*DTYPES, "inf", "channels_last", "contiguous_format")
# Their result among equal values is unspecified.
RANKINGS = ("argmax", "argmin", "topk")
# A number may stand for any of their operands, and a tensor for any of their numbers.
ELEMENTWISE = {*SIGNS, "maximum", "minimum", "fmod", "clamp", "clamp_min", "clamp_max", "where"}
# Each operand after the first is documented as a vector, though torch only counts its elements.
WITH_VECTORS = ("batch_norm", "group_norm", "instance_norm")


def siblings(op: str) -> list[str]:
    return [other for family in FAMILIES if op in family for other in family if other != op]
