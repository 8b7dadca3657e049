"""The library of rewrites, and applying them to each kind of graph. Runs in a worker."""
