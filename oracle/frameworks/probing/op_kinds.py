"""Kinds of ops, by the names that `plain_name` gives them in any framework."""

CASTS = {"to", "tocopy", "cast", "castlike", "typeas"}
JOINS = {"cat", "concat"}
SELECTIONS = {"where", "select", "maskedfill", "nantonum"}
CLAMPS = {
    "clamp",
    "clampmin",
    "clampmax",
    "clip",
    "clipbyvalue",
    "minimum",
    "maximum",
    "min",
    "max",
}
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "equal", "notequal", "less", "greater"}
COMPARISONS |= {"lessequal", "lessorequal", "greaterequal", "greaterorequal"}
REMAINDERS = {"mod", "fmod", "floormod", "remainder"}
DIVISIONS = REMAINDERS | {"div", "floordiv", "floordivide"}
SHIFTS = {"pow", "bitshift", "lshift", "rshift", "bitwiseleftshift", "bitwiserightshift"}
NEEDS_AN_ELEMENT = {"max", "min", "mean", "reducemax", "reducemin", "reducemean"}
ROUNDINGS = {"round", "rint", "floor", "ceil", "trunc"}
# They look for a missing or an infinite value.
FINITE_TESTS = {"isnan", "isinf", "isfinite", "nantonum", "nansum", "nanmean"}
LOGIC = {"and", "or", "all", "any", "logicaland", "logicalor", "bitwiseand", "bitwiseor"}
# What they do changes at a constant.
DECIDING = COMPARISONS | CLAMPS
BRANCHES = {"cond", "if", "statelessif"}
# They read their first input at the places that the others hold.
READS = {"embedding", "embeddingbag", "gather", "gathernd", "gatherelements", "index", "take"}
READS |= {"indexselect", "takealongdim", "indexadd", "scatteradd", "scatterreduce", "indexfill"}
WRITES = {"indexput", "indexcopy", "scatter", "scatternd", "scatterelements", "tensorscatterupdate"}
# Their results hold an input's own numbers, or those with an offset.
CARRIES = CASTS | JOINS | SELECTIONS | CLAMPS | {"add", "sub", "clone", "contiguous", "identity"}
CARRIES |= {"reshape", "flatten", "squeeze", "unsqueeze", "expand", "expanddims", "transpose"}
CARRIES |= {"slice", "stridedslice", "split", "stack", "pack", "unpack", "tile", "repeat", "pad"}
# Their results depend on an input's shape, and not on its values.
SHAPED_LIKE = {"shape", "size", "zeroslike", "oneslike", "fulllike", "emptylike"}
SHAPED_LIKE |= {"newzeros", "newones", "newfull", "newempty"}
