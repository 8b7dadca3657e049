"""Find what in a model's file may run code or touch other files, without loading the model.

Nothing here imports a framework. docs/model-files.md has the rules.
"""


class Unsafe(Exception):
    """Why a file is loaded only with `--trust`, as a clause such as "it holds pickled code"."""
