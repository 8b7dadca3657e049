"""`oracle fix` on sets of models that others chose, with no wrapper."""
