"""Class an exception: the backend's or ours, a refusal or an error, and its signature."""

import dis
import errno
import os
import re
import signal
import sysconfig
import traceback
from collections.abc import Collection
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

from msgspec.structs import replace

from oracle.core.verdict import Kind, Verdict

OURS = str(Path(__file__).parents[1])
INTERPRETER = str(Path(OURS, "mil"))
# An exception inside these belongs to whoever called them.
NEUTRAL = re.compile(
    rf"[/\\](numpy|scipy)[/\\]|^<|^{re.escape(sysconfig.get_path('stdlib'))}(?!.*-packages)"
)
REFUSAL = re.compile(
    r"not (currently |yet )?(be )?(support(?!ed between instances)|implement)|"
    r"n't (currently |yet )?support|"
    r"unsupported(?! operand)|unimplemented|not_implemented|only supports?|supports? only|"
    r"inputs to be Half, Float or Double|"
    r"\bno (\w+ )?(op|operator|opkernel|kernels?|function|decompositions?|converter|conversion|"
    r"lowering|implementation|translation)\b.{0,30}\b(found|registered)|"
    r"could not find (an implementation|device)|only (available|supported)|available only|"
    r"no available version|can be output from traced functions|^kernel '.*' not found|"
    r"constraints violated|NotImplemented",
    re.IGNORECASE,
)
# How a source framework says that it has no kernel for a dtype, a layout or this device.
MISSING_KERNEL = re.compile(
    r"\b(cpu|device|opkernel|dtypes?|half|b?float(16|32|64)?|double|long|u?int(8|16|32|64)?|"
    r"integral|integers?|bool(ean)?|complex|nchw|nhwc)\b|\bDT_",
    re.IGNORECASE,
)
# How a library says that a signal ended a program that it ran.
EXIT_SIGNAL = re.compile(r"(?<=Error code: -)\d+\b")
# Terminal colours, and the folders before the name of a source file.
NOISE = re.compile(r"\x1b\[[0-9;]*m|\S*/(?=[\w.]+\.(cc|cpp|h|py))")


class ErrorWords(NamedTuple):
    """Patterns for a backend's errors: the text that they all have, and its words for a refusal."""

    boilerplate: str = ""
    refusals: str = ""


def root(error: BaseException) -> BaseException:
    """The innermost cause of `error`, since exporters wrap it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return error


def is_ours(error: BaseException, files: Collection[str]) -> bool:
    """Whether the machine, the oracle, or the spec or stage in one of `files` caused `error`."""
    error = root(error)
    if os.strerror(errno.ENOSPC) in str(error):
        return True
    entries = _entries(error)
    raiser = entries[-1].tb_frame.f_code.co_filename if entries else ""
    if raiser.startswith(INTERPRETER):
        return True
    if not (raiser.startswith(OURS) or raiser in files):
        return False
    if type(error).__module__ != "builtins" or isinstance(error, NotImplementedError):
        # A library's own exception, or a stage's deliberate refusal.
        return False
    # A native kernel has no frame, so its RuntimeError seems to come from the line that called it.
    # One that the line raises itself, or that Python raises in a loop, is the author's.
    last = entries[-1]
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    by_python = instruction in ("RAISE_VARARGS", "FOR_ITER") or last.tb_next is not None
    return type(error) is not RuntimeError or by_python


def _entries(error: BaseException) -> list[TracebackType]:
    """The traceback, outermost first, without NumPy, SciPy and the standard library."""
    entries, entry = [], error.__traceback__
    while entry:
        if not NEUTRAL.search(entry.tb_frame.f_code.co_filename):
            entries.append(entry)
        entry = entry.tb_next
    return entries


def is_missing_kernel(error: BaseException) -> bool:
    """Whether a source framework lacks a kernel. It refuses a misspelt argument in like words."""
    return bool(REFUSAL.search(text := summary(error)) and MISSING_KERNEL.search(text))


def verdict_of(
    error: BaseException, stage: str, run: int, words: ErrorWords | None = None
) -> Verdict:
    boilerplate, refusals = words or ErrorWords()
    text = summary(error, boilerplate)
    entries = _entries(root(error))
    codes = [entry.tb_frame.f_code for entry in entries]
    where = f"{Path(codes[-1].co_filename).name}:{codes[-1].co_name}" if codes else ""
    modules = (entry.tb_frame.f_globals.get("__name__", "") for entry in entries)
    packages = [*dict.fromkeys(module.partition(".")[0] for module in modules)]
    message = EXIT_SIGNAL.sub(lambda found: f"{found[0]} ({signal.strsignal(int(found[0]))})", text)
    if entries and not str(root(error)):
        message += f"no message, from {where}: {traceback.extract_tb(entries[-1])[0].line}"
    is_refused = REFUSAL.search(text) or (refusals and re.search(refusals, text, re.IGNORECASE))
    kind: Kind = "unsupported" if is_refused else "error"
    name = type(root(error)).__name__
    return Verdict(kind, stage, message, signature(text), run, where, name, packages)


def with_logged_reason(failure: Verdict, pattern: str, printed: str) -> Verdict:
    """For a runtime whose exceptions all look alike. The first line that matches is the cause."""
    if not (found := re.search(pattern, printed, re.MULTILINE)):
        return failure
    reason = found[1].strip()[:300]
    return replace(
        failure,
        outcome="unsupported" if REFUSAL.search(reason) else failure.outcome,
        message=f"{failure.message}; it logged: {reason}",
        signature=signature(reason.replace("(", " ").replace(")", " ").replace("_", " ")),
    )


def summary(error: BaseException, boilerplate: str = "") -> str:
    """The error's own words, without stack traces, colours and build paths."""
    error = root(error)
    own = re.sub(boilerplate, "", str(error), flags=re.MULTILINE).strip() or str(error)
    lines = [" ".join(line.split()) for line in NOISE.sub("", own).splitlines()]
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
