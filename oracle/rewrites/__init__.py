"""The library of rewrites, and applying them to each kind of graph. Runs in a worker."""

from oracle.core.rewrite import LIBRARY

# The `order` of rewrites that keep an op, and only part it from its neighbours. They are for nodes
# that are right alone and wrong together, as where an optimiser fuses a pattern that it should not.
PATTERN_BREAKING = LIBRARY + 1
