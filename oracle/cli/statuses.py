"""Exit statuses besides 0 and 1. They are pytest's."""

INTERRUPTED, INTERNAL_ERROR, USAGE_ERROR = 2, 3, 4
