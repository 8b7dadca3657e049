"""Whose fault is an exception, and what kind of fault?"""

import re
import sysconfig
import traceback
from collections.abc import Collection
from pathlib import Path

from oracle.report.records import Kind

OURS = str(Path(__file__).parents[1])
INTERPRETER = str(Path(OURS, "mil"))
# An exception inside these belongs to whoever called them.
NEUTRAL = re.compile(
    rf"[/\\](numpy|scipy)[/\\]|^<|^{re.escape(sysconfig.get_path('stdlib'))}(?!.*-packages)"
)
REFUSAL = re.compile(
    r"not (currently |yet )?(be )?(support|implement)|n't (currently |yet )?support|"
    r"unsupported(?! operand)|unimplemented|not_implemented|only supports?|supports? only|"
    r"no .{0,40}(found|registered)|"
    r"could not find (an implementation|device)|only (available|supported)|available only|"
    r"no available version|can be output from traced functions|"
    r"needs_flex_ops|constraints violated|neither a custom op nor a flex op|NotImplemented",
    re.IGNORECASE,
)
NOISE = re.compile(r"\x1b\[[0-9;]*m|(\S*/)+(?=[\w.]+\.(cc|cpp|h|py))")


def root(error: BaseException) -> BaseException:
    """Exporters wrap the real error in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return error


def is_ours(error: BaseException, files: Collection[str]) -> bool:
    """Whether the oracle, or the spec or stage in one of `files`, raised `error`."""
    error = root(error)
    frames = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    raiser = next((name for name in reversed(frames) if not NEUTRAL.search(name)), "")
    if raiser.startswith(INTERPRETER):
        return True
    # A native kernel has no frame, so its errors seem to come from the line that called it.
    native = isinstance(error, RuntimeError) or type(error).__module__ != "builtins"
    return not native and (raiser.startswith(OURS) or raiser in files)


def kind_of(error: BaseException) -> Kind:
    return "unsupported" if REFUSAL.search(summary(error)) else "error"


def summary(error: BaseException) -> str:
    """The error's own words, without stack traces, colours and build paths."""
    error = root(error)
    lines = [" ".join(line.split()) for line in NOISE.sub("", str(error)).splitlines()]
    telling = [line for line in lines if re.search(r"\berror: (?!loc)", line)]
    text = " ".join((telling or [line for line in lines if line])[:3])
    return f"{type(error).__name__}: {text}"[:400]


def signature(message: str) -> str:
    """The start of a message without what varies between cases of one fault."""
    text = re.sub(r"\[[^\]]*\]|\([^()]*\)|\{[^{}]*\}|<[^<>]*>", " ", message)
    # Words only: names of nodes and tensors have digits, slashes or quotes in them.
    words = [word.strip(".,:;!") for word in text.split()]
    return " ".join([word for word in words if re.fullmatch(r"[A-Za-z]+", word)][:10])


def describe(error: BaseException) -> str:
    """For a test error: the exception, and the frames outside the frameworks."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if "-packages" not in f.filename or f.filename.startswith(OURS)]
    where = "".join(traceback.format_list(own[-3:]))
    return f"{type(error).__name__}: {str(error)[:1000]}\n{where}".rstrip()
