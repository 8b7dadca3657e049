"""A line of a torch module's source that keeps it from being exported."""

from msgspec import Struct

BRANCH = "an `if` on a tensor"
CHECK = "an assertion on data"
NUMBER = "a tensor that is read as a Python number"
NO_ROWS = "a reshape that a trace cannot make of no rows"
LOOP = "a loop whose length depends on data"
DATA = "a decision that depends on data"
FIXED_SIZE = "a guard that fixes a dynamic size"
SIZE_BRANCH = "an `if` on a dynamic size"
OTHER = "code that torch.export cannot follow"


class Refusal(Struct, frozen=True):
    # One of the texts above.
    kind: str
    # The file, the number and the text. Empty if no line of the model's own is involved.
    line: str
    # torch's own words, or how the export differs from the module.
    message: str
    # What mends it, in words. Empty if nothing does.
    remedy: str = ""
