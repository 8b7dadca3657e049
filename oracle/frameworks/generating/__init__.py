"""Generate graphs. It needs torch, which says whether a graph is valid."""
