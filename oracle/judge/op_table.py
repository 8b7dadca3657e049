"""What each op is, in any framework. An op goes by the name that `plain_name` gives it."""

import functools
import re


@functools.cache
def plain_name(op: str) -> str:
    """ "aten.add_.Tensor", "Add" and "AddV2" are all "add"."""
    name = op.split(".")[1] if "." in op else re.sub(r"V\d$", "", op)
    return name.replace("_", "").lower()


def _ops(*texts: str) -> frozenset[str]:
    """A `#` stands for each of the ranks 1, 2 and 3."""
    return frozenset(name.replace("#", rank) for name in " ".join(texts).split() for rank in "123")


# What an op does with its inputs. An op may be in several of these sets.
CASTS = _ops("to tocopy cast castlike typeas")
JOINS = _ops("cat concat")
SELECTIONS = _ops("where select maskedfill nantonum")
CLAMPS = _ops("clamp clampmin clampmax clip clipbyvalue minimum maximum min max")
COMPARISONS = _ops(
    "eq ne lt le gt ge equal notequal less greater lessequal lessorequal greaterequal",
    "greaterorequal",
)
LOGIC = _ops("and or all any logicaland logicalor bitwiseand bitwiseor")
ADDITIONS = _ops("add sub rsub")
ROUNDINGS = _ops("round rint floor ceil trunc")
REMAINDERS = _ops("mod fmod floormod truncatemod remainder")
DIVISIONS = REMAINDERS | _ops("div floordiv floordivide truncatediv")
BIT_SHIFTS = _ops("bitshift lshift rshift leftshift rightshift bitwiseleftshift bitwiserightshift")
SHIFTS = BIT_SHIFTS | _ops("pow")
BITWISE = _ops("and or xor invert bitwiseand bitwiseor bitwisexor bitwisenot")
NEEDS_AN_ELEMENT = _ops("max min mean reducemax reducemin reducemean")
FINITE_TESTS = _ops("isnan isinf isfinite nantonum nansum nanmean")
BRANCHES = _ops("cond if statelessif")
# What they do changes at a constant.
DECIDING = COMPARISONS | CLAMPS
# They read their first input, or write to it, at the places that the others hold.
LOOKUPS = _ops("embedding gather gathernd gatherelements index take indexselect takealongdim")
READS = LOOKUPS | _ops("embeddingbag indexadd scatteradd scatterreduce indexfill")
WRITES = _ops("indexput indexcopy scatter scatternd scatterelements tensorscatterupdate")
# They keep the elements in their order.
RESHAPES = _ops("identity clone contiguous squeeze unsqueeze reshape view flatten expanddims")
MOVES = _ops("expand transpose slice stridedslice split stack pack unpack tile repeat pad")
# Their results hold an input's own numbers, or those with an offset.
CARRIES = CASTS | JOINS | SELECTIONS | CLAMPS | RESHAPES | MOVES | _ops("add sub")
# Their results depend on an input's shape, and not on its values.
SHAPED_LIKE = _ops(
    "shape size zeroslike oneslike fulllike emptylike newzeros newones newfull newempty"
)
CONVOLUTIONS = _ops(
    "conv conv#d convolution convolutionmode convtranspose convtranspose#d convtbc deformconv",
    "convinteger qlinearconv causalconvwithstate conv#dbackpropinput depthwiseconv2dnative",
    "depthwiseconv2dnativebackpropinput fusedconv",
)
PRODUCTS = _ops(
    "linear mm bmm addmm addbmm baddbmm gemm matmul batchmatmul linalgmatmul groupedmatmul einsum",
    "matmulinteger qlinearmatmul fusedmatmul fusedgemm",
)
MAX_POOLS = _ops(
    "maxpool maxpool#d maxpool#dwithindices maxpoolwithargmax adaptivemaxpool#d globalmaxpool",
    "fractionalmaxpool fractionalmaxpool#d maxroipool",
)
MEAN_POOLS = _ops(
    "avgpool avgpool#d averagepool adaptiveavgpool#d globalaveragepool lppool globallppool",
    "fractionalavgpool",
)
BATCH_NORMS = _ops(
    "batchnorm batchnormalization fusedbatchnorm nativebatchnorm nativebatchnormlegit",
    "nativebatchnormlegitnotraining nativebatchnormlegitfunctional batchnormnoupdate",
)
GROUP_NORMS = _ops(
    "groupnorm nativegroupnorm groupnormalization instancenorm instancenormalization"
)
# They subtract their input's own mean.
CENTRING = GROUP_NORMS | _ops(
    "layernorm nativelayernorm layernormalization meanvariancenormalization var std varmean stdmean"
)
SLICES = _ops("slice stridedslice")
# Large integers cost these no more than small ones do.
INTEGER_ARITHMETIC = COMPARISONS | DIVISIONS | CLAMPS | CASTS | JOINS | SELECTIONS
INTEGER_ARITHMETIC |= BITWISE | _ops("add sub mul neg abs sum reducesum")
# Ops whose integer output selects from their first input -> the default axis.
RANKINGS = dict.fromkeys(_ops("topk sort argsort kthvalue"), -1)
RANKINGS |= dict.fromkeys(_ops("max min median argmax argmin"), 0)
# The values decide which rows their results have, or in which order.
CHOOSING_ROWS = _ops("topk sort argsort nonzero nonzeronumpy argwhere maskedselect compress unique")
CHOOSING_ROWS |= _ops("nms nonmaxsuppression combinednonmaxsuppression")

# How an op computes. Each op is in one of these, and `rounding.py` has the errors of each.
ARITHMETIC = {
    "exact": CASTS | JOINS | SELECTIONS | CLAMPS | COMPARISONS | LOGIC | ROUNDINGS | LOOKUPS
    | RESHAPES | MOVES | SHAPED_LIKE | MAX_POOLS | _ops(
        "abs neg sign relu relu6 hardtanh thresholdedrelu amax amin reducemax reducemin isnan",
        "isinf isfinite nonzero not xor logicalnot logicalxor bitwisenot bitwisexor bitshift",
        "bitcast cond copy alias permute asstrided diagonal identityn liftfreshcopy stopgradient",
        "dropout nativedropout alphadropout featuredropout featurealphadropout broadcastto flip",
        "roll reverse reversesequence repeatinterleave splitv splitwithsizes splitwithsizescopy",
        "slicecopy slicescatter selectscatter diagonalscatter indexcopy indexfill maskedselect",
        "maskedscatter compress unique tril triu trilu constantpadnd mirrorpad reflectionpad#d",
        "replicationpad#d centercroppad maxunpool maxunpool#d upsamplenearest#d im2col onehot",
        "upsamplenearestexact#d resizenearestneighbor pixelshuffle pixelunshuffle depthtospace",
        "spacetodepth batchtospace batchtospacend spacetobatch spacetobatchnd zeros ones full zero",
        "empty emptystrided fill eye eyelike constant constantofshape scalartensor symsize",
        "symnumel symstride symstorageoffset symiscontiguous localscalardense optional",
        "optionalgetelement optionalhaselement sequenceat sequenceconstruct sequenceempty",
        "sequenceerase sequenceinsert sequencelength splittosequence concatfromsequence",
        "tensorlistfromtensor tensorlistreserve tensorlistgetitem tensorlistsetitem",
        "tensorlistgather tensorlistscatter tensorlistpushback tensorlistconcat tensorlistlength",
        "imagedecoder regexfullmatch stringconcat stringnormalizer stringsplit",
    ),
    "ranking": _ops("argmax argmin argsort topk sort kthvalue median"),
    "suppression": _ops("nms nonmaxsuppression combinednonmaxsuppression"),
    "range": _ops("arange range linspace"),
    "one rounding": DIVISIONS | _ops(
        "add biasadd sub rsub mul realdiv truedivide square squareddifference leakyrelu prelu",
        "indexput scatter scatteradd scatterelements scatternd scatterreduce tensorscatter",
        "tensorscatteradd tensorscattersub tensorscattermax tensorscattermin tensorscatterupdate",
        "quantile nanquantile quantize dequantize quantizelinear dequantizelinear dequantizepacked",
        "dynamicquantizelinear gatherblockquantized quantizepertensor quantizeperchannel",
        "dequantizepertensor dequantizeperchannel fakequantizepertensoraffine",
        "fakequantizeperchannelaffine fakequantwithminmaxargs fakequantwithminmaxvars",
    ),
    "sum": _ops("sum reducesum cumsum addn"),
    "weighted sum": CONVOLUTIONS | PRODUCTS | MEAN_POOLS | BATCH_NORMS
    | _ops("mean reducemean nanmean segmentmean stdmean varmean"),
    "power": _ops("exp exp2 sqrt rsqrt reciprocal inv pow"),
    "softmax": _ops("softmax"),
    "log of a sum": _ops("logsoftmax logsumexp reducelogsumexp cumulativelogsumexp"),
    "function near 1": _ops(
        "sigmoid hardsigmoid logsigmoid erf erfc softplus elu selu celu expm1 log log1p log2 log10",
        "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2",
    ),
    "gate": _ops("gelu silu swish hardswish mish fastgelu quickgelu glu"),
    "recurrence": _ops(
        "lstm gru rnn rnnrelu rnntanh lstmcell grucell rnnrelucell rnntanhcell mkldnnrnnlayer",
        "blocklstm lstmblockcell grublockcell loop scan while statelesswhile whileloop if",
        "statelessif sequencemap tensorliststack",
    ),
    "resampling": _ops(
        "resize upsample upsamplelinear1d upsamplebilinear2d upsamplebilinear2daa",
        "upsamplebicubic2d upsamplebicubic2daa upsamplelanczos2daa upsampletrilinear3d resizearea",
        "resizebilinear resizebicubic gridsample gridsampler gridsampler#d affinegrid",
        "affinegridgenerator roialign cropandresize",
    ),
    "fourier": _ops(
        "dft stft fft fft#d ifft ifft#d rfft rfft#d irfft irfft#d fftc2c fftc2r fftr2c fftfft",
        "fftfft2 fftfftn fftifft fftifft2 fftifftn fftrfft fftrfft2 fftrfftn fftirfft fftirfft2",
        "fftirfftn ffthfft fftihfft",
    ),
    "random": _ops(
        "rand randlike randn randnlike randint randintlike randperm random bernoulli multinomial",
        "normal uniform randomnormal randomnormallike randomuniform randomuniformlike randomgamma",
        "randomuniformint randomstandardnormal randomshuffle randompoisson truncatednormal",
        "statelessrandomnormal statelessrandomuniform statelessrandomuniformint",
        "statelessrandomgamma statelessmultinomial statelesstruncatednormal",
    ),
    # Sums of elementary functions. An op that the table lacks is taken to be one of these.
    "compound": GROUP_NORMS | _ops(
        "attention linearattention rotaryembedding layernormalization nativelayernorm lrn var",
        "rmsnormalization lpnormalization meanvariancenormalization prod cumprod reduceprod det",
        "reducel1 reducel2 reducelogsum reducesumsquare logcumsumexp cdistforward pdistforward",
        "embeddingbag col2im geglu swiglu softsign shrink hardmax hannwindow",
        "hammingwindow blackmanwindow melweightmatrix negativeloglikelihoodloss tfidfvectorizer",
        "softmaxcrossentropyloss",
    ),
}  # fmt: skip


@functools.cache
def arithmetic_of(op: str) -> str:
    """A key of `ARITHMETIC`. `op` is the framework's own name."""
    return next((kind for kind, ops in ARITHMETIC.items() if plain_name(op) in ops), "compound")
