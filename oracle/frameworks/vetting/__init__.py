"""Find what in a model's file may run code or touch other files, without loading the model.

Nothing here imports torch, TensorFlow or Keras. docs/model-files.md has the rules.
"""


class Unsafe(Exception):
    """Why a file is loaded only with `--trust`, as a clause such as "it holds pickled code"."""


def require_plain(text: str) -> None:
    """For text that torch writes between quotes, unescaped, into Python code that it then runs."""
    if not text.isprintable() or any(mark in text for mark in "\"'\\"):
        raise in_code(text)


def in_code(text: str) -> Unsafe:
    return Unsafe(f"torch would run its text {text[:80]!r} as Python code")
